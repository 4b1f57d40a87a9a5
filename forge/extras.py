"""Optional dependencies."""

from importlib.util import find_spec

from forge.errors import ConfigError


def require_extra(extra: str, *modules: str) -> None:
    """Fail with the install command unless these top-level modules can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise ConfigError(
                f"This needs Forge's '{extra}' extra ({module} is not installed). "
                f'In a clone of Forge, run: pip install ".[{extra}]"'
            )
