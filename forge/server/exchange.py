"""Answering one chat request, for as long as its client is there."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from forge.messages import Chunk, Reply
from forge.server.chat import Chat
from forge.server.completer import Completer
from forge.server.completion import Completion
from forge.server.errors import ApiError

_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def json_response(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """A response in ASCII: a model can write half a surrogate pair, which UTF-8 cannot carry."""
    return Response(json.dumps(body), status, headers, media_type="application/json")


def error_response(error: Exception) -> Response:
    failure = ApiError.of(error)
    return json_response(failure.body, failure.status, failure.headers)


class Exchange(Response):
    """One request and its response.

    A stream's status is sent with its first piece, so that an early failure gets its own.
    """

    def __init__(self, completer: Completer, chat: Chat, model: str, keep_alive: float) -> None:
        self._completer = completer
        self._chat = chat
        self._completion = Completion(model)
        self._keep_alive = keep_alive
        self._pieces: asyncio.Queue[Chunk | None] = asyncio.Queue()
        self._streaming = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        work = asyncio.create_task(self._completer.complete(self._chat, self._pieces.put_nowait))
        work.add_done_callback(lambda _: self._pieces.put_nowait(None))
        watch = asyncio.create_task(_cancel_on_disconnect(receive, work))
        try:
            shown = await self._relay(send)
            if not work.cancelled():
                await self._finish(work, shown, scope, receive, send)
        finally:
            watch.cancel()
            work.cancel()
            await asyncio.gather(work, watch, return_exceptions=True)

    async def _relay(self, send: Send) -> bool:
        """Pass pieces on until the work is over. Returns whether there were any."""
        shown = False
        while True:
            try:
                async with asyncio.timeout(self._keep_alive if self._chat.stream else None):
                    piece = await self._pieces.get()
            except TimeoutError:  # A slow model must not look like a dead connection.
                await self._write(send, ": keep-alive\n\n")
                continue
            if piece is None:
                return shown
            shown = True
            await self._write(send, _event(self._completion.piece(piece)))

    async def _finish(
        self, work: asyncio.Task[Reply], shown: bool, scope: Scope, receive: Receive, send: Send
    ) -> None:
        try:
            reply = work.result()
        except Exception as error:
            if self._streaming:
                await self._write(send, _event(ApiError.of(error).body), last=True)
            else:
                await error_response(error)(scope, receive, send)
            return
        if not self._chat.stream:
            await json_response(self._completion.whole(reply))(scope, receive, send)
            return
        chunks = list(self._completion.closing(reply, with_usage=self._chat.include_usage))
        if not shown and (reply.text or reply.reasoning):
            chunks.insert(0, self._completion.piece(Chunk(reply.text, reasoning=reply.reasoning)))
        await self._write(send, "".join(map(_event, chunks)) + "data: [DONE]\n\n", last=True)

    async def _write(self, send: Send, text: str, *, last: bool = False) -> None:
        if not self._streaming:
            self._streaming = True
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            text = _event(self._completion.opening()) + text
        await send({"type": "http.response.body", "body": text.encode(), "more_body": not last})


def _event(body: Any) -> str:
    return f"data: {json.dumps(body)}\n\n"


async def _cancel_on_disconnect(receive: Receive, work: asyncio.Task[Reply]) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    work.cancel()
