"""A history that someone else has locked holds up only the agents that write to it."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from forge import Environment, Reason
from forge.memory import History
from tests.scripting import call, done, scripted


@pytest.mark.parametrize("moment", ["turn_start", "user_input", "usage", "tool_call_start"])
async def test_other_agents_go_on(tmp_path, moment):
    """The lock is released from this event loop, which an agent that stalled it would prevent."""
    path = tmp_path / "history.db"
    locked = asyncio.Event()
    with History(path) as history, closing(sqlite3.connect(path, isolation_level=None)) as holder:

        def lock(event):
            if event.type == moment and not locked.is_set():
                holder.execute("BEGIN IMMEDIATE")
                locked.set()

        def look() -> str:
            return "seen"

        environment = Environment([look], on_event=lock)
        waiting, _ = scripted(call("look"), done(), history=history, environment=environment)
        turn = asyncio.create_task(waiting.run("Look."))
        await locked.wait()

        other, _ = scripted(call("look"), done("other"), tools=[look])
        assert (await other.run("Look.")).text == "other"
        scripted(history=history)  # It reads the history.
        assert not turn.done()

        holder.execute("ROLLBACK")
        assert (await turn).reason is Reason.TASK_COMPLETION
        assert history.get(waiting.conversation_id).messages == waiting.memory.all()


async def test_a_cancel_during_the_wait_leaves_the_conversation_free(tmp_path):
    path = tmp_path / "history.db"
    agent, _ = scripted(done(), history=path)
    with closing(sqlite3.connect(path, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        turn = asyncio.create_task(agent.run("Look."))
        await asyncio.sleep(0.05)
        agent.cancel()
        await asyncio.sleep(0.01)
    assert (await turn).reason is Reason.CANCELLED
    successor, _ = scripted(done("taken"), history=path, conversation_id=agent.conversation_id)
    assert (await successor.run("Look.")).text == "taken"


async def test_a_cancel_during_the_wait_loses_nothing_that_another_agent_wrote(tmp_path):
    path = tmp_path / "history.db"
    agent, _ = scripted(history=path, conversation_id="c")
    other, _ = scripted(done(), history=path, conversation_id="c")
    await other.run("Look.")
    with closing(sqlite3.connect(path, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        turn = asyncio.create_task(agent.run("Look again."))
        await asyncio.sleep(0.05)
        agent.cancel()
        await asyncio.sleep(0.01)
    assert (await turn).reason is Reason.CANCELLED
    reader, _ = scripted(history=path, conversation_id="c")
    assert reader.memory.all() == agent.memory.all() == other.memory.all()
