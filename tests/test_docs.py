"""The code of the README, the manual and the examples runs."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("[a-z]*.py"))
FILE_NAME = re.compile(r"# (\w+\.py)\n")
PUBLISHED_FILES = {"heart.py": "SAheart.csv", "rainfall.py": "daily_HKO_RF_ALL.csv"}


def code_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", [*filter(code_blocks, PAGES)], ids=lambda p: p.name)
def test_code_runs(page):
    namespace = {"__name__": "__main__"}
    for block in code_blocks(page):
        if not FILE_NAME.match(block):
            exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize(
    "block",
    [*filter(FILE_NAME.match, code_blocks(ROOT / "docs" / "extending.md"))],
    ids=lambda block: FILE_NAME.match(block)[1],
)
def test_an_extension_runs_as_a_file_of_its_own(block, tmp_path):
    (tmp_path / "extension.py").write_text(block, encoding="utf-8")
    subprocess.run([sys.executable, "-W", "error", "extension.py"], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda script: script.name)
def test_example_reports_a_result(script, data_file, monkeypatch, capsys, tmp_path):
    needed = PUBLISHED_FILES.get(script.name)
    arguments = [str(data_file(needed))] if needed else []
    monkeypatch.setattr(sys, "argv", [str(script), *arguments])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.glob("*.png"))
