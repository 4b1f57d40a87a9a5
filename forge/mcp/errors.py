"""The exception of this package."""

from forge.errors import ForgeError


class McpError(ForgeError):
    """An MCP server could not be started or reached."""
