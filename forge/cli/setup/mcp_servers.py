"""The MCP servers that the user has added, in mcp.json."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from forge._support.home import config_dir
from forge._support.suggestions import choices
from forge._support.user_files import read_json, write_atomically
from forge.errors import ConfigError
from forge.mcp import McpServer, read_servers


def servers_path() -> Path:
    return config_dir() / "mcp.json"


def known_servers(files: Iterable[Path] = (), *, stored: bool = True) -> dict[str, McpServer]:
    """The user's stored servers and those in `files`, which win. None is started."""
    paths = [servers_path(), *files] if stored and servers_path().exists() else files
    return {name: server for path in paths for name, server in read_servers(path).items()}


def pick_server(name: str, servers: dict[str, McpServer]) -> McpServer:
    if name not in servers:
        raise _unknown(name, servers)
    return servers[name]


def save_server(name: str, settings: dict[str, Any] | None, *, replace: bool = False) -> None:
    """Store a server, or with None remove it. What else the file holds is kept."""
    path = servers_path()
    document = dict[str, Any]()
    if path.exists():
        document = {key: entry.value for key, entry in read_json(path).fields().items()}
    section = "servers" if "servers" in document and "mcpServers" not in document else "mcpServers"
    servers = document.get(section) or {}
    if not isinstance(servers, dict):
        raise ConfigError(f"{path}: {section} must be a mapping of names to servers.")
    if settings is None:
        if name not in servers:
            raise _unknown(name, servers)
        del servers[name]
    elif name in servers and not replace:
        raise ConfigError(f"There is already an MCP server {name!r}. Pass --force to replace it.")
    else:
        servers[name] = settings
    write_atomically(path, json.dumps(document | {section: servers}, indent=2) + "\n")


def _unknown(name: str, known: Iterable[str]) -> ConfigError:
    return ConfigError(f"There is no MCP server {name!r}. {choices(name, known)}")
