"""Rules for the package as a whole, which import-linter's layers cannot hold."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import grimp

import forge

PACKAGE = Path(forge.__file__).parent


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                places[node.name.lstrip("_")].append(f"{path.relative_to(PACKAGE)}:{node.lineno}")

    assert {name: found for name, found in places.items() if len(found) > 1} == {}


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside a function or under `TYPE_CHECKING` count too."""
    graph = grimp.build_graph("forge", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    graphlib.TopologicalSorter(imports).prepare()  # Its `CycleError` lists the circle.
