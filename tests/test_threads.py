import asyncio
import threading

import pytest

from forge.threads import call_off_loop, in_thread


async def test_errors_that_a_future_cannot_carry_still_arrive():
    with pytest.raises(RuntimeError, match="StopIteration"):
        await in_thread(next, iter(()))


async def test_a_sync_function_may_return_an_awaitable():
    assert await call_off_loop(lambda: asyncio.sleep(0, "late")) == "late"


async def test_a_call_that_outlives_its_cancel_is_left_on_a_daemon_thread():
    release, before = threading.Event(), set(threading.enumerate())
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(in_thread(release.wait), 0.01)
    (thread,) = (t for t in set(threading.enumerate()) - before if t.name == "forge-worker")
    assert thread.daemon
    release.set()
    thread.join()
