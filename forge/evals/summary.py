"""Totals over the outcomes of an evaluation."""

from __future__ import annotations

import math
from collections.abc import Sequence

from attrs import frozen

from forge.evals.runner import Outcome

HEADING = (
    "solved",
    "success (95% interval)",
    "unrequested changes",
    "valid first calls",
    "invalid calls",
    "model calls",
    "tokens in/out",
    "seconds",
    "per solved",
)
_Z_95 = 1.959964


@frozen(kw_only=True)
class Scores:
    """`unrequested_changes` is how many cases had any, of the `cases_checked` for them."""

    cases: int
    solved: int
    success: float
    interval: tuple[float, float]
    unrequested_changes: int
    cases_checked: int
    valid_first_calls: int
    invalid_calls: int
    model_calls: int
    cached_calls: int
    input_tokens: int
    output_tokens: int
    seconds: float
    seconds_per_solved: float | None

    def row(self) -> tuple[object, ...]:
        """The cells under `HEADING`."""
        low, high = self.interval
        return (
            f"{self.solved}/{self.cases}",
            f"{self.success:.0%} ({low:.0%} to {high:.0%})",
            f"{self.unrequested_changes}/{self.cases_checked}" if self.cases_checked else "-",
            self.valid_first_calls,
            self.invalid_calls,
            self.model_calls,
            f"{self.input_tokens}/{self.output_tokens}",
            f"{self.seconds:.1f}",
            "-" if self.seconds_per_solved is None else f"{self.seconds_per_solved:.1f}",
        )


def wilson_interval(solved: int, cases: int) -> tuple[float, float]:
    """The 95% Wilson score interval, which stays sound for few cases and near 0% or 100%."""
    square = _Z_95**2
    centre = (solved + square / 2) / (cases + square)
    margin = _Z_95 * math.sqrt(solved * (cases - solved) / cases + square / 4) / (cases + square)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def summarise(outcomes: Sequence[Outcome]) -> Scores:
    solved = sum(outcome.fault is None for outcome in outcomes)
    seconds = sum(outcome.seconds for outcome in outcomes)
    return Scores(
        cases=len(outcomes),
        solved=solved,
        success=solved / len(outcomes),
        interval=wilson_interval(solved, len(outcomes)),
        unrequested_changes=sum(bool(outcome.unrequested_changes) for outcome in outcomes),
        cases_checked=sum(outcome.unrequested_changes is not None for outcome in outcomes),
        valid_first_calls=sum(outcome.valid_first_call for outcome in outcomes),
        invalid_calls=sum(outcome.invalid_calls for outcome in outcomes),
        model_calls=sum(outcome.model_calls for outcome in outcomes),
        cached_calls=sum(outcome.cached_calls for outcome in outcomes),
        input_tokens=sum(outcome.input_tokens for outcome in outcomes),
        output_tokens=sum(outcome.output_tokens for outcome in outcomes),
        seconds=seconds,
        seconds_per_solved=seconds / solved if solved else None,
    )


def summarise_by_kind(outcomes: Sequence[Outcome]) -> dict[str, Scores]:
    """A summary for each kind of case, and last one for "all"."""
    kinds = dict.fromkeys(outcome.kind for outcome in outcomes)
    parts = {kind: summarise([o for o in outcomes if o.kind == kind]) for kind in kinds}
    return {**(parts if len(parts) > 1 else {}), "all": summarise(outcomes)}
