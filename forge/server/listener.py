"""Running the app on a port."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
from collections.abc import Callable, Iterable
from typing import Any

import uvicorn

from forge.errors import ConfigError
from forge.providers.provider import Provider
from forge.server.app import create_app
from forge.server.guard import is_loopback

_SHUTDOWN_SECONDS = 5


def serve(
    provider: Provider | str,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    api_key: str | None = None,
    allowed_hosts: Iterable[str] = (),
    on_ready: Callable[[str], object] | None = None,
    **options: Any,
) -> None:
    """Serve a model until Ctrl-C. `options` go to `create_app`.

    `on_ready` gets the base URL for clients, once the model has been found. Port 0 is any free one.
    """
    if not api_key and not is_loopback(host):
        raise ConfigError(
            f"Listening on {host!r} would let other machines use the model. "
            "Set an API key, or listen on 127.0.0.1."
        )
    hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
    app = create_app(provider, api_key=api_key, allowed_hosts=[host, *hosts], **options)
    config = uvicorn.Config(
        app,
        log_level="critical",  # Failures go to the client, and to Forge's own log.
        ws="none",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )

    async def run() -> None:
        # A wrong model or address fails here, not in the first client. Nothing listens yet: vLLM's
        # port is also our default, and with vLLM down we would wait for our own answer.
        await app.state.card()
        with _listen(host, port) as listener:
            if on_ready:
                name = f"[{host}]" if ":" in host else host
                on_ready(f"http://{name}:{listener.getsockname()[1]}/v1")
            await uvicorn.Server(config).serve([listener])

    _listen(host, port).close()  # A taken port is told before the wait for a model.
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run())


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise ConfigError(f"The port must be from 0 to 65535, not {port}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise ConfigError(
            f"Cannot listen on {host} port {port}: {cause}. Choose another port or host."
        ) from None
    # Connections inherit this. Without it, each small chunk can wait 40 ms for the one before.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
