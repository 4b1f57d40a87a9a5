"""Ready-made tools. `Tool` and `@tool` are exported by `forge` itself."""

__all__: list[str] = []
