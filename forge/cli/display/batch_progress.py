"""What `forge batch` and `forge worker` show while they work. All of it goes to standard error."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.text import Text

from forge.batch import Summary
from forge.batch.ledger import Ledger
from forge.batch.results import ResultRow
from forge.cli.display.progress import error_console
from forge.cli.display.questions import Choice
from forge.cli.display.terminal import one_line, printable

_SECONDS_BETWEEN_LINES = 10
_FAILURES_SHOWN = 20


class Unattended:
    """A `Prompter` for runs that nobody watches. It asks nothing, and repeats no notice."""

    can_answer = False

    def __init__(self) -> None:
        self.console = error_console()
        self._told: deque[str] = deque(maxlen=50)

    async def ask(self, question: Choice) -> str:
        return ""

    def tell(self, text: str) -> None:
        gist = text.partition("(")[0]  # Refusals of one tool differ only in their arguments.
        if gist not in self._told:
            self._told.append(gist)
            self.say(text)

    def say(self, text: str) -> None:
        self.console.print(Text(printable(text)))


@contextmanager
def showing(ledger: Ledger, prompter: Unattended) -> Iterator[None]:
    """A bar on a terminal, and elsewhere a line now and then."""
    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeRemainingColumn()
    animated = prompter.console.is_terminal
    bar = bars.Progress(*columns, console=prompter.console, transient=True, disable=not animated)
    start = ledger.summary
    row = bar.add_task(_counts(start), total=start.tasks, completed=start.kept)
    last_line = time.monotonic()

    def show(record: ResultRow) -> None:
        nonlocal last_line
        now = ledger.summary
        if record.error and now.failed - start.failed <= _FAILURES_SHOWN:
            prompter.say(one_line(f"Task {record.id} failed: {record.error}", 300))
        if animated:
            bar.update(row, advance=1, description=_counts(now))
        elif time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            prompter.say(_counts(now))

    ledger.on_record = show
    if not animated:  # A disabled bar still prints an empty line as it stops.
        yield
        return
    with bar:
        yield


def summary_line(summary: Summary, seconds: float) -> str:
    parts = [f"{summary.succeeded:,} succeeded", f"{summary.failed:,} failed"]
    if summary.missing:
        parts.append(f"{summary.missing:,} not done")
    if summary.bad_rows:
        parts.append(counted(len(summary.bad_rows), "bad row"))
    done = summary.tasks - summary.missing - summary.kept
    usage = summary.usage
    return (
        f"{counted(summary.tasks, 'task')}: {', '.join(parts)}. This run did {done:,} in "
        f"{seconds:,.1f} s, with {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out."
    )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _counts(summary: Summary) -> str:
    failed = f", {summary.failed:,} failed" if summary.failed else ""
    return f"{summary.tasks - summary.missing:,} of {summary.tasks:,} done{failed}"
