import asyncio
import subprocess
import sys
import threading
from queue import SimpleQueue

import pytest

from forge._support.threads import call_off_loop, in_thread, in_thread_uninterrupted


async def test_errors_that_a_future_cannot_carry_still_arrive():
    with pytest.raises(RuntimeError, match="StopIteration"):
        await in_thread(next, iter(()))


async def test_a_sync_function_may_return_an_awaitable():
    assert await call_off_loop(lambda: asyncio.sleep(0, "late")) == "late"


async def test_a_call_that_outlives_its_cancel_is_left_on_a_daemon_thread():
    release, threads = threading.Event(), SimpleQueue()

    def hang():
        threads.put(threading.current_thread())
        release.wait()

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(in_thread(hang), 0.01)
    stuck = threads.get()
    assert stuck.daemon
    assert await in_thread(threading.current_thread) is not stuck
    release.set()


async def test_calls_share_threads_which_end_when_left_idle():
    threads = {await in_thread(threading.current_thread) for _ in range(50)}
    assert len(threads) < 50
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()


async def test_no_call_waits_for_another_to_finish():
    everyone = threading.Barrier(40, timeout=60)
    for _ in range(2):
        places = await asyncio.gather(*(in_thread(everyone.wait) for _ in range(40)))
        assert sorted(places) == list(range(40))


def test_a_forked_child_does_not_count_on_its_parents_threads():
    program = """
import asyncio, os, time
from forge._support.threads import in_thread
asyncio.run(in_thread(int))
time.sleep(0.05)
if os.fork():
    os.wait()
else:
    print(asyncio.run(asyncio.wait_for(in_thread(str, "ran"), 30)))
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"ran\n"


async def test_a_call_that_must_happen_does_when_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    monkeypatch.setattr("forge._support.threads._idle", [])
    monkeypatch.setattr(threading.Thread, "start", refuse)
    released = []
    await in_thread_uninterrupted(released.append, "claim")
    assert released == ["claim"]
