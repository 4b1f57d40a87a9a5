"""Who may use the server.

A web page can send requests to loopback, which the `Origin` header reveals. It can also point its
own domain name at loopback (DNS rebinding), which the `Host` header reveals.
"""

from __future__ import annotations

import hmac
import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from attrs import field, frozen
from starlette.requests import Request

from forge.server.errors import ApiError


@frozen
class Guard:
    api_key: str | None = field(repr=False)
    allowed_hosts: frozenset[str]

    def check(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        origin = request.headers.get("origin")
        name = host_name(host)
        reached = _address((request.scope.get("server") or ("",))[0])
        is_own_address = reached is not None and _address(name) == reached
        if not (is_loopback(name) or is_own_address or name in self.allowed_hosts):
            message = (
                f"The Host {name!r} is not a known name of this server. "
                "To allow it, pass --allowed-host, or allowed_hosts in Python."
            )
            raise ApiError(message, status=403, code="foreign_host")
        if origin is not None and origin.lower().partition("://")[2] != host:
            message = f"Requests from web pages are refused, and this one is from {origin!r}."
            raise ApiError(message, status=403, code="foreign_origin")
        if self.api_key:
            scheme, _, key = request.headers.get("authorization", "").partition(" ")
            matches = hmac.compare_digest(key.strip().encode("latin-1"), self.api_key.encode())
            if scheme.lower() != "bearer" or not matches:
                message = "The API key is missing or wrong. Send 'Authorization: Bearer KEY'."
                raise ApiError(message, status=401, code="invalid_api_key")
        elif reached is not None and not reached.is_loopback:  # Someone else's server runs the app.
            message = (
                "This server has no API key, so it answers only on a loopback address. "
                "Set an API key to serve other addresses."
            )
            raise ApiError(message, status=403, code="api_key_required")


def host_name(host: str) -> str:
    """A `Host` header without its port and brackets."""
    return (host if _address(host) else re.sub(r":\d*$", "", host).strip("[]")).lower()


def is_loopback(name: str) -> bool:
    address = _address(name)
    return name.lower() == "localhost" if address is None else address.is_loopback


def _address(name: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(name)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
