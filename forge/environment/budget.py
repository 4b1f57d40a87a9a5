"""Limits on what agents may spend in all."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable

from attrs import astuple, evolve, frozen

from forge.errors import ConfigError, require_positive
from forge.events import Event, LimitReached, TurnEnd, TurnStart, UsageEvent
from forge.messages import Usage


@frozen
class Prices:
    """For a million tokens, in any currency. Cached input costs `input` unless `cached` is set."""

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
    """Totals for every run of every agent that is given this budget, and of their subagents.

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
            raise ConfigError("Cost needs prices=Prices(input, output), for a million tokens.")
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
            self._spent, self._since = Spent(), time.monotonic()

    def _add(self, *, turns: int = 0, usage: Usage | None = None, running: int = 0) -> None:
        with self._lock:
            old, now, usage = self._spent, time.monotonic(), usage or Usage()
            self._spent = Spent(
                old.turns + turns,
                old.tokens + usage.total_tokens,
                old.seconds + (now - self._since if self._running else 0),
                old.cost + self._prices.cost_of(usage),
            )
            self._running, self._since = self._running + running, now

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


class Meter:
    """Charges one agent's work to its budgets: its own, and those of the agents above it."""

    def __init__(self, budgets: Iterable[Budget]) -> None:
        self.budgets = tuple(dict.fromkeys(budgets))
        self._claimed = False

    def claim(self) -> LimitReached | None:
        """Count the next model call, or say which limit forbids it."""
        turns = 0 if self._claimed else 1
        for index, budget in enumerate(self.budgets):
            if reached := budget._claim(turns):
                for charged in self.budgets[:index]:
                    charged._add(turns=-turns)
                return reached
        self._claimed = True
        return None

    def observe(self, event: Event) -> None:
        if not self.budgets or event.agent is not None:  # A subagent has its own meter.
            return
        if isinstance(event, UsageEvent):
            for budget in self.budgets:
                budget._add(turns=0 if self._claimed else 1, usage=event.usage)
            self._claimed = False
        elif isinstance(event, TurnStart | TurnEnd):
            for budget in self.budgets:
                budget._add(running=1 if isinstance(event, TurnStart) else -1)
            self._claimed = False

    def deadline(self) -> tuple[float, LimitReached] | None:
        """The seconds that are left, and what to report when they have passed."""
        timed = [
            (limit - budget.spent.seconds, budget._reached("seconds"))
            for budget in self.budgets
            if (limit := budget._limits["seconds"]) is not None
        ]
        return min(timed, key=lambda pair: pair[0], default=None)
