"""What the import linter does not check."""

import ast
import collections
from pathlib import Path

import skerry

ROOT = Path(skerry.__file__).parent
TREES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.rglob("*.py")
}


def test_no_two_classes_share_a_name():
    names = [
        node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    ]
    assert [
        name for name, count in collections.Counter(name.lstrip("_") for name in names).items() if count > 1
    ] == []


def imports_of(node):
    """Those for type checkers alone are never run."""
    if isinstance(node, ast.ImportFrom):
        names = [f"{node.module}.{each.name}" for each in node.names]
        return {name if name in TREES else node.module for name in names}
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return set()
    return set().union(*map(imports_of, ast.iter_child_nodes(node)))


def test_no_two_files_import_each_other():
    imports = {module: imports_of(tree) for module, tree in TREES.items()}
    assert [
        (first, second) for first in imports for second in imports[first] if first in imports.get(second, ())
    ] == []
