"""Optional dependencies."""

import re
from importlib.util import find_spec

from forge.errors import ConfigError


def require_extra(extra: str, *modules: str) -> None:
    """Fail with the install command unless these top-level modules can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise ConfigError(
                f"This needs Forge's '{extra}' extra ({module} is not installed). "
                f"{how_to_install(extra)}"
            )


def how_to_install(extra: str) -> str:
    """Names the extra's own packages: Forge is on no index, and its source may be gone."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        lines = requires("forge-loop") or []
    except PackageNotFoundError:
        lines = []
    found = (re.fullmatch(rf"(.+?) *; extra == ['\"]{extra}['\"]", line) for line in lines)
    if packages := " ".join(f'"{match[1]}"' for match in found if match):
        return f"Run: pip install {packages}"
    return f'In a clone of Forge, run: pip install ".[{extra}]"'
