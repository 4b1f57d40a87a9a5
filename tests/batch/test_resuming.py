import asyncio
import threading

import pytest

from forge.batch import Task
from forge.batch.resuming import resume_or_start
from forge.errors import ConversationBusyError
from forge.memory import History
from tests.scripting import call, done, scripted

TASK = Task(1, "Pay once.", "conversation")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.service)])
def worker(request, tmp_path):
    """Makes a worker's agent for the task, and gives its prompt."""
    shared = request.param == "postgres"
    location = request.getfixturevalue("postgres_url") if shared else tmp_path / "history.db"

    async def worker(tool, *replies):
        connection = History(location, take_over=True)
        request.addfinalizer(connection.close)
        history, prompt = await resume_or_start(TASK, connection)
        options = {"tools": [tool], "history": history, "conversation_id": TASK.conversation_id}
        return scripted(*replies, **options)[0], prompt

    return worker


async def test_a_worker_that_wakes_before_its_first_step_does_not_start_the_task_again(worker):
    paid = []

    async def pay() -> None:
        """Pay."""
        paid.append(1)

    late, late_prompt = await worker(pay, call("pay"), done("late"))
    successor, prompt = await worker(pay, call("pay"), done("paid"))
    await successor.run(prompt)
    with pytest.raises(ConversationBusyError):
        await late.run(late_prompt)
    reader, prompt = await worker(pay)
    assert (await reader.run(prompt)).text == "paid" and paid == [1]


async def test_a_worker_that_wakes_in_a_call_can_neither_write_nor_act_again(worker):
    entered, wake, calls = asyncio.Event(), asyncio.Event(), []

    async def pay() -> str:
        """Pay."""
        calls.append(1)
        entered.set()
        await wake.wait()
        return "the late receipt"

    late, prompt = await worker(pay, call("pay"), call("pay"), done("late"))
    frozen = asyncio.create_task(late.run(prompt))
    await entered.wait()
    successor, prompt = await worker(pay, done("checked"))
    assert prompt is None and (await successor.run()).text == "checked"
    wake.set()
    with pytest.raises(ConversationBusyError):
        await frozen
    reader, _ = await worker(pay)
    assert (await reader.run()).text == "checked" and calls == [1]
    assert "the late receipt" not in [message.content for message in reader.memory.all()]


async def test_a_worker_that_wakes_between_two_turns_does_not_begin_the_second(worker):
    def idle() -> None:
        """Do nothing."""

    late, prompt = await worker(idle, done("one"), done("two"), done("late"))
    await late.run(prompt)
    await late.run("Step two.")
    successor, _ = await worker(idle, done("three"))
    await successor.run("Step three.")
    with pytest.raises(ConversationBusyError):
        await late.run("Step three.")
    reader, _ = await worker(idle)
    assert (await reader.run()).text == "three"


async def test_a_task_reads_its_conversation_off_the_event_loop(tmp_path, monkeypatch):
    """A worker that waited for the database there would also miss its heartbeats."""
    readers = []
    with History(tmp_path / "history.db") as shared:
        options = {"conversation_id": TASK.conversation_id}
        await scripted(done("paid"), history=shared, **options)[0].run(TASK.prompt)
        read = shared.store.read

        def watched(conversation_id):
            readers.append(threading.current_thread())
            return read(conversation_id)

        monkeypatch.setattr(shared.store, "read", watched)
        history, prompt = await resume_or_start(TASK, shared)
        agent, _ = scripted(history=history, **options)
        assert (await agent.run(prompt)).text == "paid"
    assert readers
    assert threading.current_thread() not in readers
