"""Imports point one way, have no cycles, and reach only scikit-learn's public parts."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import skwic

# A module may import from its own package and from later lines.
LAYERS = [
    ["__init__"],
    ["search", "plotting"],
    ["adapters"],
    ["splines"],
    ["quantile", "tables"],
    ["linear", "likelihood"],
    ["criteria", "solvers"],
    ["families"],
    ["fit"],
    ["dependence"],
    ["weights", "_summary"],
    ["_validation", "_threads"],
    ["_dates"],
    ["_axes", "_blocks", "_typing", "_warn", "exceptions"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ROOT, TESTS = Path(skwic.__file__).parent, Path(__file__).parent
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): path
    for path in sorted(ROOT.rglob("*.py"))
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def module_of(names):
    """Return the module that holds an imported name."""
    options = names, [*names, "__init__"], names[:-1], [*names[:-1], "__init__"]
    return next(name for name in map(".".join, options) if name in MODULES)


@pytest.mark.parametrize("module", MODULES)
def test_imports_point_down(module):
    own = module.split(".")[1]
    for package, *names in imports(MODULES[module]):
        if package == "skwic" and names[0] != own:
            assert DEPTH[names[0]] > DEPTH[own], f"{module} imports {names[0]}"
        if package == "sklearn":
            assert all(n == "_safe_indexing" or n[0] != "_" for n in names), names


def test_no_modules_import_each_other():
    graph = {
        module: {module_of(names) for names in imports(path) if names[0] == "skwic"}
        for module, path in MODULES.items()
    }
    # This raises on a cycle, and names it.
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_tests_mirror_the_package():
    for path in TESTS.rglob("*.py"):
        assert (ROOT / path.parent.relative_to(TESTS)).is_dir(), path
        uses_benchmarks = any(names[0] == "benchmarks" for names in imports(path))
        assert uses_benchmarks == (path.name == "test_benchmarks.py"), path
    folders = {path.parent.name for path in ROOT.glob("*/__init__.py")}
    assert folders == {path.parent.name for path in TESTS.glob("*/test_*.py")}
