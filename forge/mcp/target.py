"""Where a server is: its settings as they stand at a start, with the variables read."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from attrs import frozen
from mcp import StdioServerParameters

from forge.errors import ConfigError
from forge.providers.http.address import Address

if TYPE_CHECKING:
    from forge.mcp.server import McpServer

_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")
_PROMPT = re.compile(r"\$\{input:[^}]*\}")


@frozen(repr=False)
class Endpoint:
    url: str
    headers: dict[str, str]
    is_loopback: bool


def target_of(server: McpServer) -> Endpoint | StdioServerParameters:
    """No error quotes a value, as the HTTP client's own would: it may hold a key."""
    try:
        return _endpoint(server) if server.url else _program(server)
    except ConfigError as error:
        raise ConfigError(f"MCP server {server.name!r}: {error}") from None


def _endpoint(server: McpServer) -> Endpoint:
    url = _expand(server.url or "").strip()
    try:
        parts = urlsplit(url)
        origin = Address.parse(f"{parts.scheme}://{parts.netloc}")
    except (ValueError, ConfigError):
        raise ConfigError(
            "its url is not valid. Write it like https://host/mcp, with any password "
            "percent-encoded."
        ) from None
    headers = {name: _expand(text).strip() for name, text in server.headers.items()}
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):
            raise ConfigError(f"its header {name!r} is not one line of ASCII. Copy it again.")
    return Endpoint(url, headers, origin.is_loopback)


def _program(server: McpServer) -> StdioServerParameters:
    cwd = os.path.expanduser(_expand(server.cwd or "")) or None
    if cwd and not os.path.isdir(cwd):
        raise ConfigError(f"there is no folder {cwd!r}. Correct its cwd.")
    return StdioServerParameters(
        command=os.path.expanduser(_expand(server.command or "")),
        args=[_expand(text) for text in server.args],
        env={name: _expand(text) for name, text in server.env.items()},
        cwd=cwd,
    )


def _expand(text: object) -> str:
    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if name not in os.environ and default is None:
            raise ConfigError(f"it needs ${{{name}}}. Set that variable.")
        return os.environ.get(name) or default or ""

    if prompt := _PROMPT.search(str(text)):
        raise ConfigError(f"only VS Code asks for {prompt[0]!r}. Use a variable, as ${{NAME}}.")
    return _VARIABLE.sub(value, str(text))
