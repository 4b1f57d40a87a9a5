"""Running a batch's tasks in this process."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterator
from itertools import takewhile
from pathlib import Path

from forge.batch.ledger import Ledger, Summary, open_ledger
from forge.batch.results import failure
from forge.batch.tasks import Task, TaskForm
from forge.errors import (
    AuthenticationError,
    ConfigError,
    ForgeError,
    HistoryError,
    ModelNotFoundError,
    ProviderError,
    require_count,
)
from forge.messages import Result

RunTask = Callable[[Task], Awaitable[Result]]

DEFAULT_CONCURRENCY = 4
_MAX_SETUP_FAILURES = 10
_NOT_ABOUT_THE_REQUEST = (402, 404, 405, 407, 408, 429)


async def run_batch(
    tasks: str | os.PathLike[str],
    output: str | os.PathLike[str],
    run: RunTask,
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    retry_failed: bool = False,
    prompt: str | None = None,
) -> Summary:
    """Await `run(task)` for each row or file of `tasks` that has no result in `output` yet.

    `prompt` is a template that builds each task's prompt from its columns.
    If `run` raises an exception, that is recorded as the task's error.
    """
    require_count(concurrency=concurrency)
    form = TaskForm(prompt=prompt)
    with open_ledger(Path(tasks), Path(output), form, retry_failed=retry_failed) as ledger:
        await run_in_process(ledger, run, concurrency)
    return ledger.summary


class BatchStoppedError(ForgeError):
    """Ends a batch once its running tasks have. A task that raises it stays without a result."""


async def run_in_process(ledger: Ledger, run: RunTask, concurrency: int) -> None:
    """Run the missing tasks. Stop when task after task fails for the setup, as all would."""
    in_a_row = 0
    stop: ForgeError | None = None

    async def do(task: Task) -> None:
        nonlocal in_a_row, stop
        try:
            result = await run(task)
            in_a_row = 0
        except BatchStoppedError as error:
            stop = error
            return
        except (Exception, asyncio.CancelledError) as error:
            # A task that awaited something cancelled has failed. The batch itself goes on.
            if (worker := asyncio.current_task()) and worker.cancelling():
                raise
            result = failure(error)
            in_a_row = in_a_row + 1 if is_setup_fault(error) else 0
        ledger.record(task, result)
        if in_a_row == _MAX_SETUP_FAILURES:
            stop = ForgeError(
                f"Stopped after {_MAX_SETUP_FAILURES} tasks in a row failed: {result.text}"
            )

    await for_each(takewhile(lambda _: stop is None, ledger.to_do()), do, concurrency)
    if stop and ledger.summary.missing:
        raise stop


def is_setup_fault(error: BaseException) -> bool:
    """Whether a task failed for something of this machine's, such as its key or its server."""
    if isinstance(error, AuthenticationError | ModelNotFoundError | HistoryError | ConfigError):
        return True
    if isinstance(error, ProviderError):
        return error.unreachable or _is_servers_fault(error)
    # An error that reports another, as a `StepError` does, is judged by that one.
    cause = error.__cause__
    return isinstance(error, ForgeError) and cause is not None and is_setup_fault(cause)


def _is_servers_fault(error: ProviderError) -> bool:
    """It is failing, busy or out of credit, or no model's server at all, whatever it is asked."""
    if error.status is None:
        return bool(error.retryable)  # Silence, or a reply that broke off.
    return (
        error.status in _NOT_ABOUT_THE_REQUEST or 300 <= error.status < 400 or error.status >= 500
    )


async def for_each(
    tasks: Iterator[Task], do: Callable[[Task], Awaitable[None]], at_once: int
) -> None:
    """Await `do` for each task, `at_once` at a time.

    A task is read only when there is room for it. The first exception cancels the others.
    """

    async def worker() -> None:
        for task in tasks:
            await do(task)
            await asyncio.sleep(0)  # Tasks that never wait would otherwise shut out Ctrl-C.

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(at_once):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
