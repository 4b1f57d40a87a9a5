"""The flags that bound a run."""

from typing import Annotated

from attrs import astuple, frozen
from typer import Option

from forge.environment import Budget, Prices
from forge.errors import ConfigError


@frozen(kw_only=True)
class BudgetFlags:
    budget_turns: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after this many model calls in all.")
    ] = None
    budget_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after this many tokens, in and out.")
    ] = None
    budget_seconds: Annotated[
        float | None, Option(metavar="S", help="Stop after working this long.")
    ] = None
    budget_cost: Annotated[
        float | None, Option(metavar="AMOUNT", help="Stop at this cost. Needs --prices.")
    ] = None
    prices: Annotated[
        str | None, Option(metavar="IN,OUT[,CACHED]", help="The prices of a million tokens.")
    ] = None

    def budget(self) -> Budget | None:
        if all(value is None for value in astuple(self)):
            return None
        if self.budget_cost is not None and self.prices is None:
            raise ConfigError("--budget-cost needs the model's prices, as in: --prices 3,15")
        return Budget(
            turns=self.budget_turns,
            tokens=self.budget_tokens,
            seconds=self.budget_seconds,
            cost=self.budget_cost,
            prices=self.read_prices(),
        )

    def read_prices(self) -> Prices | None:
        try:
            return None if self.prices is None else Prices(*map(float, self.prices.split(",")))
        except (TypeError, ValueError):
            raise ConfigError(
                f"--prices takes two or three numbers, as in 3,15 or 3,15,0.3, not {self.prices!r}."
            ) from None
