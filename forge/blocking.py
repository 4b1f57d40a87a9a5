"""Running coroutines from synchronous code."""

import asyncio
import contextvars
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

from forge.errors import AgentStateError

T = TypeVar("T")

BUSY = "This agent is already running. Wait for it, steer() it, or use one agent for each task."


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
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                self._shut_down = weakref.finalize(self, _shut_down, self._loop)
            return _complete(self._loop, start())
        finally:
            self._lock.release()

    def close(self) -> None:
        """Waits for a call that is under way on another thread."""
        with self._lock:
            self._shut_down()
            self._loop = None


def _complete(loop: asyncio.AbstractEventLoop, coroutine: Coroutine[Any, Any, T]) -> T:
    """Drive the loop from a helper thread.

    The caller's thread may run a loop of its own, as in Jupyter, and it is where Ctrl-C lands:
    that cancels the coroutine, which is left to clean up before the interrupt goes on.
    """
    task = loop.create_task(coroutine, context=contextvars.copy_context())
    finished: Future[None] = Future()
    task.add_done_callback(lambda _: loop.stop())

    def drive() -> None:
        try:
            loop.run_forever()
        except BaseException as error:
            finished.set_exception(error)
        else:
            finished.set_result(None)

    try:
        threading.Thread(target=drive, name="forge-loop", daemon=True).start()
    except RuntimeError:  # The interpreter is exiting and starts no more threads.
        drive()
    try:
        finished.result()
    except KeyboardInterrupt:
        loop.call_soon_threadsafe(task.cancel)
        finished.result()
        raise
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
