"""Which failed requests are sent again, and when."""

from __future__ import annotations

import asyncio
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

from attrs import field, frozen

from forge._support.logs import log
from forge.errors import ConfigError, ProviderError
from forge.events import Emit, RetryEvent

T = TypeVar("T")

# A server that asks for a longer wait is out of quota, not busy.
_LONGEST_WAIT_ASKED = 120.0


@frozen
class Retry:
    """Exponential backoff with jitter. A server's `Retry-After` replaces the computed delay."""

    max_retries: int = 3
    statuses: frozenset[int] = field(
        default=frozenset({408, 409, 429, 500, 502, 503, 504, 529}),
        converter=frozenset,
        kw_only=True,
    )
    base_delay: float = field(default=0.5, kw_only=True)
    max_delay: float = field(default=30.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        for name in ("max_retries", "base_delay", "max_delay"):
            value = getattr(self, name)
            if not (isinstance(value, int | float) and value >= 0):
                raise ConfigError(f"{name} must be a number, 0 or more, not {value!r}.")

    def delay(self, error: ProviderError, attempt: int) -> float | None:
        """Seconds to wait before retry number `attempt`, or None to give up."""
        worth_it = error.status in self.statuses if error.retryable is None else error.retryable
        if not worth_it or attempt > self.max_retries:
            return None
        if error.retry_after is not None:
            return error.retry_after if error.retry_after <= _LONGEST_WAIT_ASKED else None
        ceiling = min(self.base_delay * 2.0 ** min(attempt - 1, 32), self.max_delay)
        return ceiling * random.uniform(0.75, 1.0)

    async def run(self, request: Callable[[], Awaitable[T]], emit: Emit) -> T:
        attempt = 0
        while True:
            try:
                return await request()
            except ProviderError as error:
                attempt += 1
                if (delay := self.delay(error, attempt)) is None:
                    raise
                log("retry", attempt=attempt, delay=delay, status=error.status)
                emit(RetryEvent(attempt, delay, str(error)))
            await asyncio.sleep(delay)
