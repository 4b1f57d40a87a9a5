import json

import pytest

from forge import ConfigError, Environment
from forge.environment import TaskList
from tests.scripting import call, done, results_of, scripted


async def test_the_model_adds_updates_and_lists_tasks():
    tasks = TaskList()
    agent, _ = scripted(
        call("add_task", title="Build")
        + call("add_task", title="Tidy", optional=True, parent_id=1),
        call("update_task", id=1, status="completed"),
        call("list_tasks"),
        done(),
        environment=Environment(tasks=tasks),
    )
    assert (await agent.run("go")).reason == "task_completion"
    listing = "1. [completed] Build\n2. [pending] Tidy (optional) (part of 1)"
    assert results_of(agent)[3].content == listing
    first, _ = tasks
    assert first.updated_at > first.created_at


async def test_given_tasks_are_in_a_system_prompt_that_progress_does_not_change():
    agent, provider = scripted(
        call("add_task", title="Extra", optional=True),
        call("update_task", id=1, status="completed", title="Renamed"),
        done(),
        environment=Environment(tasks=TaskList(["Paint the shed"])),
    )
    await agent.run("go")
    [system] = {request.messages[0].content for request in provider.requests}
    assert "1. [pending] Paint the shed" in system


async def test_open_required_tasks_turn_back_a_bounded_number_of_finishes_for_each_prompt():
    tasks = TaskList(["Must", {"title": "May", "optional": True}], reminders=1)
    agent, _ = scripted(*[done()] * 4, environment=Environment(tasks=tasks))
    assert [(await agent.run("go")).iterations for _ in range(2)] == [2, 2]
    assert results_of(agent)[0].content.endswith("finish.\n1. [pending] Must")


@pytest.mark.parametrize("status", ["completed", "blocked", "cancelled"])
async def test_a_settled_task_does_not_hold_back(status):
    environment = Environment(tasks=TaskList([{"title": "A", "status": status}]))
    agent, _ = scripted(done(), environment=environment)
    assert (await agent.run("go")).iterations == 1
    assert environment.open_work().split("\n")[-1] == "1. [blocked] A" * (status == "blocked")


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        (
            "update_task",
            {"id": 7, "status": "completed"},
            "There is no task 7. The ids are 1 to 1.",
        ),
        ("add_task", {"title": "B", "parent_id": 7}, "There is no task 7."),
        ("add_task", {"title": " "}, "A task's title"),
    ],
)
async def test_mistakes_are_explained(name, arguments, advice):
    tasks = TaskList(["A"])
    result = await Environment(tasks=tasks).call(name, arguments)
    assert result.is_error
    assert result.content.startswith(advice)
    assert len(tasks) == 1


@pytest.mark.parametrize(
    "task",
    ["", 3, {"name": "A"}, {"title": "A", "status": "done"}, {"title": "A", "optional": "no"}],
)
def test_a_bad_given_task_is_refused(task):
    with pytest.raises(ConfigError):
        TaskList([task])


def test_tasks_survive_as_json_with_the_same_instructions():
    before, after = (Environment(tasks=TaskList(["A", "B"])) for _ in range(2))
    before.tasks.update(1, status="completed", title="Renamed")
    after.restore(json.loads(json.dumps(before.snapshot())))
    assert list(after.tasks) == list(before.tasks)
    assert after.instructions() == before.instructions()
    assert after.open_work() == "Open tasks on your task list:\n2. [pending] B"


def test_a_run_without_a_task_list_keeps_the_stored_one():
    stored, plain = Environment(tasks=TaskList(["A"])).snapshot(), Environment()
    plain.restore(stored)
    assert plain.snapshot() == stored


async def test_new_tasks_join_a_continued_conversation_once(tmp_path):
    async def run(given, *replies):
        environment = Environment(tasks=TaskList(given, reminders=0))
        stored = {"history": tmp_path / "history.db", "conversation_id": "c"}
        async with scripted(*replies, done(), environment=environment, **stored)[0] as agent:
            await agent.run("go")
        return str(environment.tasks).splitlines()

    await run(["Old"], call("add_task", title="Own"))
    more = ["Old", "New", "New", {"title": "Part", "parent_id": 2}]
    await run(more, call("update_task", id=3, status="completed", title="Renamed"))
    assert await run(more) == [
        "1. [pending] Old",
        "2. [pending] Own",
        "3. [completed] Renamed",
        "4. [pending] New",
        "5. [pending] Part (part of 3)",
    ]
