"""Imports point one way, and only at public parts of scikit-learn."""

import ast
from pathlib import Path

import pytest

import skwic

# A module may import from its own package and from later lines.
LAYERS = [
    ["__init__"],
    ["search"],
    ["batch", "plotting"],
    ["models", "adapters"],
    ["paths"],
    ["criteria"],
    ["solvers"],
    ["bases"],
    ["losses"],
    ["fit"],
    ["parts"],
    ["lags", "divergences"],
    ["row_weight"],
    ["weights"],
    ["_validation", "_threads", "_quadrature"],
    ["_dates"],
    ["_typing", "_warn", "exceptions"],
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
ROOT = Path(skwic.__file__).parent
MODULES = sorted(str(path.relative_to(ROOT)) for path in ROOT.rglob("*.py"))


def imports(module):
    for node in ast.walk(ast.parse((ROOT / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", MODULES)
def test_imports(module):
    own = Path(module).parts[0].removesuffix(".py")
    for package, *names in imports(module):
        if package == "skwic" and names[0] != own:
            assert DEPTH[names[0]] > DEPTH[own], f"{module} imports {names[0]}"
        if package == "sklearn":
            assert all(n == "_safe_indexing" or n[0] != "_" for n in names), names
