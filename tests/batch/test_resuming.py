import asyncio

import pytest

from forge.batch import Task
from forge.batch.resuming import take_up
from forge.errors import ConversationBusyError
from forge.memory import History
from tests.scripting import call, done, scripted

TASK = Task(1, "Pay once.", "conversation")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.service)])
def worker(request, tmp_path):
    """Makes a worker's agent for the task, and gives its prompt."""
    shared = request.param == "postgres"
    location = request.getfixturevalue("postgres_url") if shared else tmp_path / "history.db"

    def worker(tool, *replies):
        connection = History(location, take_over=True)
        request.addfinalizer(connection.close)
        history, prompt = take_up(TASK, connection)
        options = {"tools": [tool], "history": history, "conversation_id": TASK.conversation_id}
        return scripted(*replies, **options)[0], prompt

    return worker


async def test_a_worker_that_wakes_before_its_first_step_does_not_start_the_task_again(worker):
    paid = []

    async def pay() -> None:
        """Pay."""
        paid.append(1)

    late, late_prompt = worker(pay, call("pay"), done("late"))
    successor, prompt = worker(pay, call("pay"), done("paid"))
    await successor.run(prompt)
    with pytest.raises(ConversationBusyError):
        await late.run(late_prompt)
    reader, prompt = worker(pay)
    assert (await reader.run(prompt)).text == "paid" and paid == [1]


async def test_a_worker_that_wakes_in_a_call_can_neither_write_nor_act_again(worker):
    entered, wake, calls = asyncio.Event(), asyncio.Event(), []

    async def pay() -> str:
        """Pay."""
        calls.append(1)
        entered.set()
        await wake.wait()
        return "the late receipt"

    late, prompt = worker(pay, call("pay"), call("pay"), done("late"))
    frozen = asyncio.create_task(late.run(prompt))
    await entered.wait()
    successor, prompt = worker(pay, done("checked"))
    assert prompt is None and (await successor.run()).text == "checked"
    wake.set()
    with pytest.raises(ConversationBusyError):
        await frozen
    reader, _ = worker(pay)
    assert (await reader.run()).text == "checked" and calls == [1]
    assert "the late receipt" not in [message.content for message in reader.memory.all()]


async def test_a_worker_that_wakes_between_two_turns_does_not_begin_the_second(worker):
    def idle() -> None:
        """Do nothing."""

    late, prompt = worker(idle, done("one"), done("two"), done("late"))
    await late.run(prompt)
    await late.run("Step two.")
    await worker(idle, done("three"))[0].run("Step three.")
    with pytest.raises(ConversationBusyError):
        await late.run("Step three.")
    assert (await worker(idle)[0].run()).text == "three"
