"""The `mcpServers` JSON that most MCP hosts share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from forge._support.suggestions import close_matches
from forge._support.user_files import Entry, read_json
from forge.errors import ConfigError
from forge.mcp.server import McpServer

_SWITCHES = {"disabled": True, "enabled": False}


def read_servers(path: str | Path) -> dict[str, McpServer]:
    """A file's servers by name, none of them started. Other hosts' own fields are ignored."""
    document = read_json(Path(path).expanduser(), comments=True)
    sections = document.fields()
    listed = sections.get("mcpServers") or sections.get("servers")  # The second is VS Code's.
    if listed is None:
        if sections:
            raise document.fault('there is no "mcpServers". Put the servers under that name.')
        return {}
    servers = {}
    for name, entry in listed.fields().items():
        given = _given(entry)
        if any(key in given and given[key].expect(bool) is off for key, off in _SWITCHES.items()):
            continue
        settings = _settings(given)
        try:
            servers[name] = McpServer(name, **settings)
        except ConfigError as error:
            raise entry.fault(str(error)) from None
    return servers


def _given(entry: Entry) -> dict[str, Entry]:
    return {key: field for key, field in entry.fields().items() if field.value is not None}


def _settings(given: dict[str, Entry]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, entry in given.items():
        if key in ("command", "cwd", "url"):
            settings[key] = entry.expect(str)
        elif key in ("serverUrl", "httpUrl"):
            settings["url"] = entry.expect(str)
        elif key in ("args", "safelist"):
            settings[key] = [_text(item) for item in entry.elements()]
        elif key in ("env", "headers"):
            settings[key] = {name: _text(item) for name, item in _given(entry).items()}
        elif key == "timeout":
            settings[key] = entry.expect(int, float)
        elif close_matches(key.lower(), ["safelist"], cutoff=0.8):
            # Ignored like another host's field, it would offer every tool.
            raise entry.fault(f"unknown name {key!r}. Did you mean safelist?")
    return settings


def _text(entry: Entry) -> str:
    """Ports and switches are often written without their quotes."""
    value = entry.expect(str, int, float, bool)
    return str(value).lower() if isinstance(value, bool) else str(value)
