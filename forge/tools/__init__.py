"""Ready-made tools. `Tool` and `@tool` are exported by `forge` itself."""

from typing import TYPE_CHECKING

from forge.exports import lazy

if TYPE_CHECKING:
    from forge.tools.coding import coding_tools
    from forge.tools.effect import Effect

__all__ = ["Effect", "coding_tools"]

__getattr__ = lazy(__name__, Effect="effect", coding_tools="coding")
