"""Limits on what agents may spend in all."""

from __future__ import annotations

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Iterable, Iterator

from attrs import astuple, evolve, frozen

from forge._support.logs import log
from forge.errors import ConfigError, require_positive
from forge.events import LimitReached
from forge.messages import Usage


@frozen
class Prices:
    """The prices of a million tokens, in any currency.

    Cached input costs the same as `input` unless `cached` is set.
    """

    input: float
    output: float
    cached: float | None = None

    def __attrs_post_init__(self) -> None:
        for price in (self.input, self.output, self.cached or 0):
            if not (isinstance(price, int | float) and price >= 0):
                raise ConfigError(f"A price must be a number from 0 up, not {price!r}.")

    def cost_of(self, usage: Usage) -> float:
        cached = self.input if self.cached is None else self.cached
        prompt = (usage.input_tokens - usage.cached_tokens) * self.input
        return (prompt + usage.cached_tokens * cached + usage.output_tokens * self.output) / 1e6


@frozen
class Spent:
    turns: int = 0
    tokens: int = 0
    seconds: float = 0.0
    cost: float = 0.0


class Budget:
    """Limits on the model calls, tokens, time and money that agents may spend.

    The limits are totals, over every run of every agent that has this budget, and of their
    subagents.

    `turns` counts model calls. `seconds` pass while at least one of those agents is running.
    """

    def __init__(
        self,
        *,
        turns: int | None = None,
        tokens: int | None = None,
        seconds: float | None = None,
        cost: float | None = None,
        prices: Prices | None = None,
    ) -> None:
        self._limits = {"turns": turns, "tokens": tokens, "seconds": seconds, "cost": cost}
        require_positive(**self._limits)
        if not isinstance(prices, Prices) and (cost is not None or prices is not None):
            raise ConfigError(
                "A cost budget needs prices=Prices(input, output), the prices of a million tokens."
            )
        self._prices = prices or Prices(0, 0)
        self._lock = threading.RLock()
        self._spent = Spent()
        self._running = 0
        self._since = 0.0

    @property
    def spent(self) -> Spent:
        with self._lock:
            self._add()
            return self._spent

    def reset(self) -> None:
        """Start again from nothing spent."""
        with self._lock:
            self._spent = Spent()
            self._since = time.monotonic()

    def _add(self, *, turns: int = 0, usage: Usage | None = None, running: int = 0) -> None:
        with self._lock:
            old = self._spent
            now = time.monotonic()
            usage = usage or Usage()
            self._spent = Spent(
                old.turns + turns,
                old.tokens + usage.total_tokens,
                old.seconds + (now - self._since if self._running else 0),
                old.cost + self._prices.cost_of(usage),
            )
            self._running += running
            self._since = now

    def _claim(self, turns: int) -> LimitReached | None:
        """Check and count in one step, so that agents running at once cannot overspend turns."""
        with self._lock:
            spent = evolve(self.spent, turns=self._spent.turns + turns - 1)
            for (name, limit), used in zip(self._limits.items(), astuple(spent), strict=True):
                if limit is not None and used >= limit:
                    return self._reached(name)
            self._add(turns=turns)
            return None

    def _reached(self, name: str) -> LimitReached:
        advice = "Raise it, or call reset() on it, to go on."
        return LimitReached(name, f"The {name} budget ({self._limits[name]:,}) is spent. {advice}")


class BudgetSpentError(Exception):
    """Ends a turn from wherever it is. The agent makes a result of it, so no caller sees it."""

    def __init__(self, event: LimitReached) -> None:
        super().__init__(event.message)
        self.event = event


class Meter:
    """Charges one agent's work to its budgets: its own, and those of the agents above it."""

    def __init__(self, budgets: Iterable[Budget]) -> None:
        self.budgets = tuple(dict.fromkeys(budgets))
        self._claimed = False

    def claim(self) -> None:
        """Count the next model call, or raise `BudgetSpentError` if a limit forbids it."""
        turns = 0 if self._claimed else 1
        for index, budget in enumerate(self.budgets):
            if reached := budget._claim(turns):
                for charged in self.budgets[:index]:
                    charged._add(turns=-turns)
                raise _spent(reached)
        self._claimed = True

    def charge(self, usage: Usage) -> None:
        """Add a model call's cost, and count the call itself unless it had been claimed."""
        for budget in self.budgets:
            budget._add(turns=0 if self._claimed else 1, usage=usage)
        self._claimed = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """The budgets' seconds pass while this block runs."""
        self._claimed = False
        for budget in self.budgets:
            budget._add(running=1)
        try:
            yield
        finally:
            for budget in self.budgets:
                budget._add(running=-1)

    @contextlib.asynccontextmanager
    async def time_limit(self) -> AsyncIterator[None]:
        """Cut the block short with `BudgetSpentError` when a budget of seconds runs out."""
        left = {
            budget: limit - budget.spent.seconds
            for budget in self.budgets
            if (limit := budget._limits["seconds"]) is not None
        }
        if not left:
            yield
            return
        first = min(left, key=left.__getitem__)
        try:
            async with asyncio.timeout(left[first]) as timeout:
                yield
        except TimeoutError:
            if not timeout.expired():
                raise
            raise _spent(first._reached("seconds")) from None


def _spent(reached: LimitReached) -> BudgetSpentError:
    log("policy", decision="budget", limit=reached.limit)
    return BudgetSpentError(reached)
