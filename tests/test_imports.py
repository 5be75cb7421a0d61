"""Imports run one way. Those inside functions count too; those only for type checking do not."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
# Each package, and the others that it may import.
BELOW = {
    "kinematics": set(),
    "encoders": {"kinematics"},
    "networks": set(),
    "bioskel": {"kinematics", "encoders", "networks"},
}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in BELOW
    for path in (ROOT / package).rglob("[!.]*.py")
}


def imported_by(node):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "imports are absolute"
        for alias in node.names:
            submodule = f"{node.module}.{alias.name}"
            yield submodule if submodule in MODULES else node.module
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported_by(child)


@pytest.fixture(scope="module")
def imports():
    return {
        name: set(imported_by(ast.parse(path.read_bytes()))) & MODULES.keys()
        for name, path in MODULES.items()
    }


def within(module, package):
    return f"{module}.".startswith(f"{package}.")


def test_no_module_imports_itself_through_others(imports):
    assert "bioskel.viewer" in imports["bioskel.api"]  # which is imported inside a function
    TopologicalSorter(imports).prepare()


@pytest.mark.parametrize("package", BELOW)
def test_a_package_imports_only_those_below_it(imports, package):
    used = {x.split(".")[0] for name in imports if within(name, package) for x in imports[name]}
    assert used <= {package, *BELOW[package]}


def test_the_folders_of_bioskel_import_one_way(imports):
    folders = {}
    for name, used in imports.items():
        if name.startswith("bioskel."):
            own = name.split(".")[1]
            others = {x.split(".")[1] for x in used if x.startswith("bioskel.")} - {own}
            folders.setdefault(own, set()).update(others)
    TopologicalSorter(folders).prepare()
