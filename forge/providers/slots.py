"""Starting conversations on a llama-server that has several slots.

A slot remembers only the last prompt that it read. So conversations that start together would
each read the same opening, and those that outnumber the slots would keep displacing each other.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any
from urllib.parse import quote

from forge.messages import Request
from forge.providers.http.wire import Json, count, objects_in

ShareOpening = Callable[[Sequence[Request]], Awaitable[None]]
"""Has the server read what these requests open with once, and copy it to a slot for each."""

Ask = Callable[[str, Json | None], Awaitable[Any]]
"""Sends a body to a path of the server. Gives its answer, or None if it refuses."""

_OPENING_FILE = "forge-opening.bin"
_POLL_SECONDS = 0.05
# A turn keeps its slot for this long after a reply, which is enough for a quick tool.
_HOLD_SECONDS = 0.25


class SlotQueue:
    """A turn's first request waits for a free slot, for at most `patience` seconds.

    Its later requests never wait. They are known by the asyncio task that the turn runs in. The
    queue polls, as a provider may serve several threads and event loops.
    """

    def __init__(self, slots: int, share_opening: ShareOpening, patience: float) -> None:
        self._slots = slots
        self._share_opening = share_opening
        self._patience = patience
        self._has_started = False
        self._waiting: list[tuple[object, Request]] = []
        self._held_until: dict[object, float] = {}

    @contextlib.asynccontextmanager
    async def slot_for(self, request: Request) -> AsyncIterator[None]:
        turn = asyncio.current_task()
        if turn is not None and turn not in self._held_until:
            await self._wait(turn, request)
            turn.add_done_callback(lambda ended: self._held_until.pop(ended, None))
        self._held_until[turn] = math.inf
        try:
            yield
        finally:
            if turn in self._held_until:  # A stream may be closed after its task has ended.
                self._held_until[turn] = time.monotonic() + _HOLD_SECONDS

    async def _wait(self, turn: object, request: Request) -> None:
        self._waiting.append((turn, request))
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._patience):
                    while self._waiting[0][0] is not turn or self._is_full:
                        await asyncio.sleep(_POLL_SECONDS)
                    if not self._has_started:
                        await self._start()
        finally:
            self._waiting.remove((turn, request))

    async def _start(self) -> None:
        self._has_started = True
        await asyncio.sleep(_POLL_SECONDS)  # For those that start at the same time.
        together = [request for _, request in self._waiting[: self._slots] if request.opening]
        if len(together) > 1:
            await self._share_opening(together)

    @property
    def _is_full(self) -> bool:
        now = time.monotonic()
        return sum(until > now for until in list(self._held_until.values())) >= self._slots


async def copy_opening(ask: Ask, model: str, prompts: list[str]) -> None:
    """Have one free slot read what the prompts open with, and the others take it from that one.

    It goes through a saved state, which llama-server allows with --slot-save-path. Asking for
    several completions would not work, as the server clears the copies that it makes.
    """
    slots = objects_in(await ask(f"/slots?model={quote(model)}", None))
    free = [count(slot, "id") for slot in slots if not slot.get("is_processing")]
    opening = os.path.commonprefix(prompts)  # noqa: RUF071 (They are not paths.)
    if len(free) < 2 or not opening:
        return
    first, *others = free[: len(prompts)]
    reading = {"model": model, "prompt": opening, "id_slot": first, "n_predict": 0}
    state = {"model": model, "filename": _OPENING_FILE}
    if await ask("/completion", reading) and await ask(f"/slots/{first}?action=save", state):
        for other in others:
            await ask(f"/slots/{other}?action=restore", state)
