"""The routes."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from forge._support.threads import in_thread
from forge.errors import ConfigError, require_positive
from forge.model.model import Model
from forge.providers.provider import Provider
from forge.providers.retry import Retry
from forge.server.chat import read_chat
from forge.server.completer import Completer
from forge.server.errors import ApiError
from forge.server.exchange import Exchange, error_response, json_response
from forge.server.guard import Guard, host_name
from forge.server.upstream import Upstream
from forge.settings import ProtocolName, Settings

Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(
    provider: Provider | str,
    *,
    api_key: str | None = None,
    allowed_hosts: Iterable[str] = (),
    protocol: ProtocolName = "auto",
    constrain: bool | str = "auto",
    coach: bool | None = None,
    retry: Retry | None = None,
    call_retries: int = 2,
    max_body_bytes: int = 8 * 1024 * 1024,
    keep_alive: float = 15.0,
    settings: Settings | None = None,
) -> Starlette:
    """An ASGI app that serves one model. `docs/guides/serve.md` describes the arguments.

    `settings` lets the `forge` command pass its options as one value. Keywords override it.
    """
    require_positive(max_body_bytes=max_body_bytes, keep_alive=keep_alive)
    if not isinstance(call_retries, int) or call_retries < 0:
        raise ConfigError(f"call_retries must be 0 or more, not {call_retries!r}.")
    if api_key is not None and not api_key.strip():
        raise ConfigError("The API key is empty. Give a key, or none at all.")
    keywords = Settings.from_keywords(
        protocol=None if protocol == "auto" else protocol,
        constrain=constrain,
        coach=coach,
        retry=retry,
    )
    settings = keywords.over(settings or Settings())
    owner = Model(provider)  # It closes a provider that it made from a string.
    upstream = Upstream(owner.provider)
    started = int(time.time())
    completer = Completer(upstream=upstream, settings=settings, call_retries=call_retries)
    hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts
    guard = Guard(api_key and api_key.strip(), frozenset(map(host_name, hosts)))

    async def card() -> dict[str, Any]:
        info = await (retry or Retry()).run(upstream.describe, lambda event: None)
        return {
            "id": info.name or "forge",
            "object": "model",
            "created": started,
            "owned_by": info.provider or "forge",
            "max_model_len": info.context_window,  # vLLM's name, which clients look for.
        }

    async def models(request: Request) -> Response:
        return json_response({"object": "list", "data": [await card()]})

    async def model(request: Request) -> Response:
        return json_response(await card())

    async def completions(request: Request) -> Response:
        # Checking large schemas takes seconds, which other clients must not wait for.
        chat = await in_thread(read_chat, await _body(request, max_body_bytes))
        return Exchange(completer, chat, (await card())["id"], keep_alive)

    def guarded(endpoint: Endpoint) -> Endpoint:
        async def answer(request: Request) -> Response:
            try:
                guard.check(request)
                return await endpoint(request)
            except Exception as error:
                return error_response(error)

        return answer

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        yield
        await owner.aclose()

    app = Starlette(
        routes=[
            Route("/v1/chat/completions", guarded(completions), methods=["POST"]),
            Route("/v1/models", guarded(models)),
            Route("/v1/models/{name:path}", guarded(model)),
        ],
        exception_handlers={HTTPException: _no_route},
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False  # A redirect would repeat a `Host` that nobody checked.
    app.state.card = card
    return app


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for part in request.stream():
        body += part
        if len(body) > limit:
            message = f"The body is over this server's limit of {limit} bytes. Send less."
            raise ApiError(message, status=413, code="request_too_large")
    return bytes(body)


async def _no_route(request: Request, error: Any) -> Response:
    message = (
        f"There is no {request.method} {request.scope['path']!r}. "
        "This server has POST /v1/chat/completions and GET /v1/models."
    )
    return error_response(ApiError(message, status=error.status_code, code="unknown_url"))
