"""Package exports that are imported on first use, which keeps `import forge` quick."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy(package: str, **modules: str) -> Callable[[str], Any]:
    """A module `__getattr__` that finds each name in the given submodule of `package`.

    A module elsewhere is given by its full name.
    """

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = modules[name]
        path = module if module.startswith("forge.") else f"{package}.{module}"
        return getattr(import_module(path), name)

    return find
