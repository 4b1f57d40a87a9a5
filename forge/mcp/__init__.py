"""Tools from Model Context Protocol servers. Connecting needs the `mcp` extra."""

from forge.mcp.config import read_servers
from forge.mcp.errors import McpError
from forge.mcp.server import McpServer

__all__ = ["McpError", "McpServer", "read_servers"]
