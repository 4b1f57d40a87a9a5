"""Calling code that may block, without blocking the event loop."""

import asyncio
import contextlib
import contextvars
import inspect
import os
import threading
from collections.abc import Callable
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
_Jobs = SimpleQueue[Callable[[], None]]

# Starting a thread costs more than most calls, so one that has finished waits a little for more.
_IDLE_SECONDS = 1.0
_idle: list[_Jobs] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Like `asyncio.to_thread`, but a call that never returns cannot hold up the program's exit."""
    value, error = await _submit(partial(function, *args, **kwargs))
    if error is not None:
        raise error
    return value  # type: ignore[no-any-return]


async def in_thread_uninterrupted(function: Callable[..., None], /, *args: Any) -> None:
    """Like `in_thread`, but a cancel takes effect only once the call has returned."""
    try:
        future = _submit(partial(function, *args))
    except RuntimeError:  # The interpreter is exiting and starts no more threads.
        function(*args)
        return
    cancel: asyncio.CancelledError | None = None
    while not future.done():
        try:
            await asyncio.shield(future)
        except asyncio.CancelledError as raised:
            cancel = raised
    if error := cancel or future.result()[1]:
        raise error


def _submit(function: Callable[[], Any]) -> asyncio.Future[tuple[Any, BaseException | None]]:
    """The future gets what the function returned, and what it raised."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()
    context = contextvars.copy_context()

    def settle(value: Any, error: BaseException | None) -> None:
        if not future.done():
            future.set_result((value, error))

    def work() -> None:
        value = None
        error = None
        try:
            value = context.run(function)
        except BaseException as raised:
            error = raised
        with contextlib.suppress(RuntimeError):  # The loop closed while the call ran.
            loop.call_soon_threadsafe(settle, value, error)

    _worker().put(work)
    return future


async def call_off_loop(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a sync one on a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await in_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value


def _worker() -> _Jobs:
    """The queue of a thread that is free, and will run one job from it."""
    try:
        return _idle.pop()
    except IndexError:
        jobs = _Jobs()
        threading.Thread(target=_serve, args=(jobs,), name="forge-worker", daemon=True).start()
        return jobs


def _serve(jobs: _Jobs) -> None:
    while True:
        try:
            jobs.get(timeout=_IDLE_SECONDS)()
            _idle.append(jobs)
        except Empty:
            with contextlib.suppress(ValueError):  # Someone has taken it, so a job is on its way.
                _idle.remove(jobs)
                return
