"""An MCP server's connection settings, with their variables filled in when it starts.

Unlike the HTTP client's errors, those here never quote a value, because it may hold a key.
"""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

from attrs import frozen
from mcp import StdioServerParameters

from forge._support.extras import require_extra
from forge._support.user_files import read_text
from forge.errors import ConfigError
from forge.mcp.variables import expand
from forge.providers.http.address import Address


@frozen(repr=False)
class Endpoint:
    url: str
    headers: dict[str, str]
    is_loopback: bool


Target = Endpoint | StdioServerParameters


def http_target(url: str, headers: Mapping[str, str], project: Path | None) -> Endpoint:
    url = expand(url, project).strip()
    try:
        parts = urlsplit(url)
        origin = Address.parse(f"{parts.scheme}://{parts.netloc}")
    except (ValueError, ConfigError):
        raise ConfigError(
            "its url is not valid. Write it like https://host/mcp, with any password "
            "percent-encoded."
        ) from None
    headers = {name: expand(text, project).strip() for name, text in headers.items()}
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):
            raise ConfigError(f"its header {name!r} is not one line of ASCII. Copy it again.")
    return Endpoint(url, headers, origin.is_loopback)


def stdio_target(
    command: str,
    args: Sequence[str],
    env: Mapping[str, str],
    cwd: str | None,
    env_file: str | None,
    project: Path | None,
) -> StdioServerParameters:
    def path(text: str) -> str:
        return os.path.expanduser(expand(text, project))

    cwd = path(cwd or "") or None
    if cwd and not os.path.isdir(cwd):
        raise ConfigError(f"there is no folder {cwd!r}. Correct its cwd.")
    from_file = _read_env_file(Path(project or ".", path(env_file))) if env_file else {}
    return StdioServerParameters(
        command=path(command),
        args=[expand(text, project) for text in args],
        env=from_file | {name: expand(text, project) for name, text in env.items()},
        cwd=cwd,
    )


def _read_env_file(path: Path) -> dict[str, str]:
    require_extra("mcp", "dotenv")
    from dotenv import dotenv_values

    found = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in found.items() if value is not None}
