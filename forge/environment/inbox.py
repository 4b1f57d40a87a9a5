"""Input that arrives while a turn runs. Every method is safe from any thread."""

from __future__ import annotations

import asyncio
import contextlib
from collections import deque
from collections.abc import Iterator

from forge.errors import ConfigError
from forge.messages import Reason, Result

_ANSWERED = (Reason.TASK_COMPLETION, Reason.CONVERSE, Reason.TEXT)
_PAUSE_POLL_SECONDS = 0.02


class Inbox:
    def __init__(self, parent: Inbox | None = None) -> None:
        self._parent = parent
        self._steering: deque[str] = deque()
        self._follow_ups: deque[str] = deque()
        self._paused = False
        self._holds_follow_ups = False

    def steer(self, text: str) -> None:
        self._steering.append(_checked(text))

    def follow_up(self, text: str) -> None:
        self._follow_ups.append(_checked(text))

    def pause(self) -> None:
        self._paused = True

    def resume(self) -> None:
        self._paused = False

    @property
    def paused(self) -> bool:
        """A subagent is also paused while its parent is."""
        return self._paused or (self._parent is not None and self._parent.paused)

    async def wait_out_pause(self) -> None:
        await asyncio.sleep(0)  # A provider that never waits must not starve the event reader.
        while self.paused:
            await asyncio.sleep(_PAUSE_POLL_SECONDS)

    def take_steering(self) -> list[str]:
        return [self._steering.popleft() for _ in range(len(self._steering))]

    def overtakes(self, ending: Result) -> bool:
        """Whether the model answered without having seen steering that is waiting."""
        return ending.reason in _ANSWERED and bool(self._steering)

    def next_task(self, ending: Result) -> str | None:
        """The next follow-up. After a question, a limit or a stop it stays queued."""
        if ending.reason in _ANSWERED and self._follow_ups and not self._holds_follow_ups:
            return self._follow_ups.popleft()
        return None

    @contextlib.contextmanager
    def holding_follow_ups(self) -> Iterator[None]:
        """For work that takes several tasks, such as a file's steps: none comes between them."""
        self._holds_follow_ups = True
        try:
            yield
        finally:
            self._holds_follow_ups = False


def _checked(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise ConfigError(f"A message must be text that is not empty, not {text!r}.")
    return text
