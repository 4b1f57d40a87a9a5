"""Where a server is, with the secrets of its URL kept apart."""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from attrs import field, frozen

from forge.errors import ConfigError

_LOOPBACK = re.compile(r"(.+\.)?localhost\.?|127(\.\d+){3}|0\.0\.0\.0|::1?")


@frozen
class Address:
    """`origin` and `path` are safe to show."""

    origin: str
    path: str
    query: str = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Address:
        """A bare `host:port` is taken as http."""
        try:
            url = url.strip()
            parts = urlsplit(url if "://" in url else f"http://{url}")
            host = parts.netloc.rpartition("@")[2]
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            # A password with a bare / ? or # in it would be read, and shown, as a host or a path.
            valid = valid and "@" not in parts.path + parts.query + parts.fragment
        except (AttributeError, ValueError):
            valid = False
        if not valid or not url.isprintable() or " " in host:
            raise ConfigError(
                "base_url is not an http or https URL. Write it like http://localhost:8000/v1, "
                "with any password percent-encoded."
            )
        login = (unquote(parts.username or ""), unquote(parts.password or ""))
        origin = f"{parts.scheme}://{host}"
        return cls(origin, parts.path.rstrip("/"), parts.query, login if any(login) else None)

    @property
    def is_loopback(self) -> bool:
        return _LOOPBACK.fullmatch(urlsplit(self.origin).hostname or "") is not None

    @property
    def secrets(self) -> list[str]:
        user, password = self.login or ("", "")
        return [password or user, *(value for _, value in parse_qsl(self.query))]

    def url(self, path: str) -> str:
        if not self.query:
            return self.origin + path
        return f"{self.origin}{path}{'&' if '?' in path else '?'}{self.query}"

    def __str__(self) -> str:
        return self.origin + self.path
