"""Running coroutines from synchronous code."""

import asyncio
import contextvars
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from forge.errors import BUSY, AgentStateError

T = TypeVar("T")


class BlockingRunner:
    """One event loop kept between calls, so that connections and async tools' state stay valid."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._shut_down: Callable[[], object] = lambda: None

    def run(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if not self._lock.acquire(blocking=False):
            raise AgentStateError(BUSY)
        try:
            return self._run(start)
        finally:
            self._lock.release()

    def close(self, last: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """Run `last` and close the loop, after any call that is under way on another thread."""
        with self._lock:
            try:
                self._run(last)
            finally:
                self._shut_down()
                self._loop = None

    def close_if_idle(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                self._shut_down()
                self._loop = None
            finally:
                self._lock.release()

    def _run(self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._shut_down = weakref.finalize(self, _shut_down, self._loop)
        if self._loop.is_running():  # A second Ctrl-C left the last call to clean up alone.
            raise AgentStateError(BUSY)
        return _complete(self._loop, start())


def _complete(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    """Drive the loop from a helper thread.

    The caller's thread may run a loop of its own, as in Jupyter, and it is where Ctrl-C lands:
    that cancels the coroutine, which is left to clean up before the interrupt goes on.
    """
    task = loop.create_task(coroutine, context=contextvars.copy_context())
    task.add_done_callback(lambda _: loop.stop())
    finished = threading.Event()
    exits: list[BaseException] = []

    def drive() -> None:
        while not task.done():
            try:
                loop.run_forever()
            except BaseException as error:  # asyncio lets SystemExit out of any task.
                exits.append(error)
                task.cancel()
        finished.set()

    thread = threading.Thread(target=drive, name="forge-loop", daemon=True)
    try:
        try:
            thread.start()
        except RuntimeError:  # The interpreter is exiting and starts no more threads.
            drive()
        # In slices, as Windows does not interrupt a wait, and a signal may land on another thread.
        while not finished.wait(0.2):
            pass
    except BaseException:
        loop.call_soon_threadsafe(task.cancel)
        while not finished.wait(0.2) and thread.is_alive():
            pass
        raise
    finally:
        if finished.is_set() and thread.is_alive():
            thread.join()
    if exits:
        raise exits[0]
    return task.result()


def _shut_down(loop: asyncio.AbstractEventLoop) -> None:
    async def wind_up() -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await loop.shutdown_asyncgens()

    if not loop.is_running():
        _complete(loop, wind_up())
        loop.close()
