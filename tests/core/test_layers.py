"""Imports point down the list of layers, and no modules import each other."""

import ast
import graphlib
from pathlib import Path

import reads2de

LAYERS = [
    {"__main__", "cli"},
    {"api"},
    {"workflow"},
    {"report"},
    {"study"},
    {"analysis"},
    {"genesets"},
    {"quantification"},
    {"counting"},
    {"archives"},
    {"stats"},
    {"simulate"},
    {"inputs", "annotation", "config"},
    {"core", "layout"},
]
PACKAGE = Path(reads2de.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"
}


def list_imports(path):
    """Return the package's modules that a file imports, lazily or within a function too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                if node.module == "reads2de" and alias.name in ("analyze", "Results"):
                    submodule = "reads2de.api"
                names.append(submodule if submodule.partition(".")[2] in MODULES else node.module)
    return {name.partition(".")[2] for name in names if name.startswith("reads2de.")}


def get_layer(module):
    (index,) = (index for index, layer in enumerate(LAYERS) if module.partition(".")[0] in layer)
    return index


def test_imports_follow_the_layers_without_cycles():
    graph = {module: list_imports(path) for module, path in MODULES.items()}
    upward_imports = [
        (module, target)
        for module, targets in graph.items()
        for target in targets
        if get_layer(target) < get_layer(module)
    ]
    assert upward_imports == []
    graphlib.TopologicalSorter(graph).prepare()  # raises CycleError
