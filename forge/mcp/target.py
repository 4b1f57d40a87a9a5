"""Where a server is: its settings as they stand at a start, with the variables read.

No error here quotes a value, as the HTTP client's own would: it may hold a key.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from attrs import frozen
from mcp import StdioServerParameters

from forge.errors import ConfigError
from forge.providers.http.address import Address

_VARIABLE = re.compile(r"\$\{(?:env:)?([A-Za-z_]\w*)(?::-([^}]*))?\}")
_PROMPT = re.compile(r"\$\{input:[^}]*\}")


@frozen(repr=False)
class Endpoint:
    url: str
    headers: dict[str, str]
    is_loopback: bool


Target = Endpoint | StdioServerParameters


def http_target(url: str, headers: Mapping[str, str]) -> Endpoint:
    url = _expand(url).strip()
    try:
        parts = urlsplit(url)
        origin = Address.parse(f"{parts.scheme}://{parts.netloc}")
    except (ValueError, ConfigError):
        raise ConfigError(
            "its url is not valid. Write it like https://host/mcp, with any password "
            "percent-encoded."
        ) from None
    headers = {name: _expand(text).strip() for name, text in headers.items()}
    for name, text in headers.items():
        if not (text.isascii() and text.isprintable()):
            raise ConfigError(f"its header {name!r} is not one line of ASCII. Copy it again.")
    return Endpoint(url, headers, origin.is_loopback)


def stdio_target(
    command: str, args: Sequence[str], env: Mapping[str, str], cwd: str | None
) -> StdioServerParameters:
    cwd = os.path.expanduser(_expand(cwd or "")) or None
    if cwd and not os.path.isdir(cwd):
        raise ConfigError(f"there is no folder {cwd!r}. Correct its cwd.")
    return StdioServerParameters(
        command=os.path.expanduser(_expand(command)),
        args=[_expand(text) for text in args],
        env={name: _expand(text) for name, text in env.items()},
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
