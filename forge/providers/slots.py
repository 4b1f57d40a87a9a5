"""Starting conversations on a llama-server that has several slots.

A slot remembers only the last prompt that it read. So conversations that start together would
each read the same opening, and those that outnumber the slots would keep displacing each other.
"""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from forge.messages import Request

ShareOpening = Callable[[Sequence[Request]], Awaitable[None]]
"""Has the server read what these requests open with once, and copy it to a slot for each."""

_POLL_SECONDS = 0.05
# A conversation keeps its slot for this long after a reply, which is enough for a quick tool.
_HOLD_SECONDS = 0.25


class SlotQueue:
    """A conversation's first request waits for a free slot, for at most `patience` seconds.

    Later requests never wait. It polls, as a provider may serve several threads and event loops.
    """

    def __init__(self, slots: int, share_opening: ShareOpening, patience: float) -> None:
        self._slots = slots
        self._share_opening = share_opening
        self._patience = patience
        self._has_started = False
        self._waiting: list[tuple[object, Request]] = []
        self._running: set[object] = set()
        self._ended: deque[float] = deque(maxlen=slots)

    @contextlib.asynccontextmanager
    async def slot_for(self, request: Request) -> AsyncIterator[None]:
        ticket = object()
        if len(request.messages) == len(request.opening):
            await self._wait(ticket, request)
        else:
            with contextlib.suppress(IndexError):
                self._ended.pop()  # It takes back the slot that was held for it.
        self._running.add(ticket)
        try:
            yield
        finally:
            self._ended.append(time.monotonic())
            self._running.discard(ticket)

    async def _wait(self, ticket: object, request: Request) -> None:
        self._waiting.append((ticket, request))
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._patience):
                    while self._waiting[0][0] is not ticket or self._is_full:
                        await asyncio.sleep(_POLL_SECONDS)
                    if not self._has_started:
                        await self._start()
        finally:
            self._waiting.remove((ticket, request))

    async def _start(self) -> None:
        self._has_started = True
        await asyncio.sleep(_POLL_SECONDS)  # For those that start at the same time.
        together = [request for _, request in self._waiting[: self._slots]]
        if len(together) > 1:
            await self._share_opening(together)

    @property
    def _is_full(self) -> bool:
        since = time.monotonic() - _HOLD_SECONDS
        held = sum(ended > since for ended in list(self._ended))
        return len(self._running) + held >= self._slots
