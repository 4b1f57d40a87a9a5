import asyncio
import shutil
import socket
from pathlib import Path

import pytest
from attrs import frozen

from forge import ConfigError, DefaultAgent, ForgeError, ProviderError
from forge.batch import Summary, run_batch
from forge.messages import Reason, Result, Usage
from forge.providers import create_provider
from tests.batch.driving import read_results, write_tasks
from tests.scripting import call, done, scripted


class Runner:
    """Answers with the prompt, except where `special` has a result or an exception for the id."""

    def __init__(self, special=()):
        self.tasks, self.special = [], dict(special)

    @property
    def ids(self):
        return [task.id for task in self.tasks]

    async def __call__(self, task):
        self.tasks.append(task)
        outcome = self.special.get(task.id, Result(task.prompt, Reason.TEXT, 1, Usage(5, 0, 2)))
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome


async def interrupt(tasks, output, at, **options):
    """Run a batch until it reaches the task with this id. Gives that task."""
    reached = asyncio.get_running_loop().create_future()

    async def run(task):
        if task.id == at:
            reached.set_result(task)
            await asyncio.Event().wait()
        return await Runner()(task)

    batch = asyncio.create_task(run_batch(tasks, output, run, concurrency=1, **options))
    await reached
    batch.cancel()
    await asyncio.wait([batch])
    return reached.result()


async def test_each_task_gets_one_result_and_failures_stay_apart(tasks, output):
    limit = Result("so far", Reason.MAX_ITERATIONS)
    summary = await run_batch(write_tasks(tasks, 4), output, Runner({1: KeyError("k"), 2: limit}))
    assert summary == Summary(tasks=4, succeeded=2, failed=2, usage=Usage(10, 0, 4))
    assert [(r["id"], r["text"], r["reason"], r["error"]) for r in read_results(output)] == [
        (0, "Do job-0.", "text", None),
        (1, "", "error", "KeyError: 'k'"),
        (2, "so far", "max_iterations", "The agent reached its limit of iterations."),
        (3, "Do job-3.", "text", None),
    ]
    assert sorted(path.name for path in output.parent.iterdir()) == [output.name, tasks.name]


async def test_typed_output_is_stored_and_a_failed_turn_keeps_its_usage(tasks, output):
    @frozen
    class Count:
        n: int

    async def run(task):
        reply = call("unknown") if task.id else done({"n": 3})
        return await scripted(reply, output_type=Count)[0].run(task.prompt)

    await run_batch(write_tasks(tasks, 2), output, run)
    typed, failed = read_results(output)
    assert typed["output"] == {"n": 3}
    assert failed["reason"] == "error" and failed["usage"]["input_tokens"] > 0


async def test_concurrency_is_reached_and_never_passed_and_the_file_ends_in_order(tasks, output):
    running, counts = set(), []

    async def run(task):
        running.add(task.id)
        counts.append(len(running))
        for _ in range(50 - task.id * 5):
            await asyncio.sleep(0)
        running.remove(task.id)
        return Result("", Reason.TEXT)

    await run_batch(write_tasks(tasks, 9), output, run, concurrency=3)
    assert max(counts) == 3 and [r["id"] for r in read_results(output)] == [*range(9)]


async def test_a_second_run_does_what_is_missing_and_retries_only_when_asked(tasks, output):
    await run_batch(write_tasks(tasks, 3), output, Runner({1: ValueError()}))
    summary = await run_batch(write_tasks(tasks, 4), output, second := Runner())
    assert second.ids == [3] and (summary.kept, summary.failed) == (3, 1)
    summary = await run_batch(tasks, output, third := Runner(), retry_failed=True)
    assert third.ids == [1] and (summary.succeeded, summary.failed) == (4, 0)
    assert [(r["id"], r["error"]) for r in read_results(output)] == [(n, None) for n in range(4)]


async def test_a_task_keeps_its_conversation_until_it_has_a_result(tasks, output):
    first = await interrupt(write_tasks(tasks, 3), output, at=1)
    assert await interrupt(tasks, output, at=1) == first
    output.unlink()
    assert await interrupt(tasks, output, at=1) != first


async def test_an_interrupted_retry_keeps_the_failure_and_its_own_conversation(tasks, output):
    await run_batch(write_tasks(tasks, 2), output, first := Runner({1: ValueError("old")}))
    retry = await interrupt(tasks, output, at=1, retry_failed=True)
    assert retry != first.tasks[1] and read_results(output)[1]["error"] == "ValueError: old"
    assert await interrupt(tasks, output, at=1, retry_failed=True) == retry


async def test_a_file_that_is_cut_anywhere_in_its_last_line_is_completed(tasks, output):
    await run_batch(write_tasks(tasks, 2), output, Runner())
    whole = output.read_bytes()
    start = whole.index(b"\n") + 1
    for end in (*range(start, start + 10), start + 100, len(whole) - 2, len(whole) - 1):
        output.write_bytes(whole[:end] + b"\0" * (end % 2))
        await run_batch(tasks, output, again := Runner())
        assert again.ids == ([] if end == len(whole) - 1 else [1])
        assert [r["id"] for r in read_results(output)] == [0, 1]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_format_1_opens_and_what_is_unknown_in_it_is_kept(tasks, output, encoding):
    stored = Path(__file__).with_name("format-1.jsonl").read_text(encoding="utf-8")
    output.write_text(stored.replace("}\n", ', "mine": "é"}\r\n'), encoding=encoding)
    summary = await run_batch(write_tasks(tasks, 4), output, run := Runner())
    assert run.ids == [3] and (summary.succeeded, summary.failed, summary.bad_rows) == (3, 1, ())
    results = read_results(output)
    assert [r["id"] for r in results] == [0, 1, 2, 3, "no longer a task"]
    assert (results[2]["text"], results[2]["mine"]) == ("on the second try", "é")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("my notes", "results.jsonl:1: this line is not"),
        ('{"id": 0, "prompt": "p"}', "results.jsonl:1: this line is not"),
        ('\n{"id": 0, "te\n', "results.jsonl:2: this line is not"),
        ('{"format": 2}\n', "format 2"),
    ],
)
async def test_a_file_that_is_not_ours_is_left_alone(tasks, output, text, fault):
    output.write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=fault):
        await run_batch(write_tasks(tasks, 1), output, Runner())
    assert output.read_text(encoding="utf-8") == text and len([*output.parent.iterdir()]) == 2


async def test_wrong_paths_and_empty_files_are_named(tasks, output):
    with pytest.raises(ConfigError, match=r"Cannot read .*tasks"):
        await run_batch(tasks, output, Runner())
    with pytest.raises(ConfigError, match="has no tasks"):
        await run_batch(write_tasks(tasks, 0), output, Runner())
    for wrong, fault in ((tasks, "holds the tasks"), (tasks.parent, "not a file")):
        with pytest.raises(ConfigError, match=fault):
            await run_batch(tasks, wrong, Runner())
    assert [*output.parent.iterdir()] == [tasks]


async def test_a_repeated_id_and_a_changed_prompt_are_bad_rows(tasks, output):
    await run_batch(write_tasks(tasks, 3), output, Runner({1: ValueError()}))
    table = tasks.with_suffix(".csv")
    table.write_text("id,prompt\n0,New\n1,Mended\n2,Do job-2.\n2,Twin\n", encoding="utf-8")
    summary = await run_batch(table, output, run := Runner())
    changed, twin = summary.bad_rows
    assert run.ids == ["1"] and len(read_results(output)) == 3
    assert changed.startswith(f"{table}:2: ") and "a different prompt" in changed
    assert twin == f"{table}:5: the id '2' is also on line 4. Give each row its own."


async def test_any_text_survives(tasks, output):
    tasks.write_text('{"id": "\\ud800\\n", "prompt": "\\u0000\\udfff\u2028"}', encoding="utf-8")
    await run_batch(tasks, output, Runner())
    assert (await run_batch(tasks, output, Runner())).kept == 1
    assert [(r["id"], r["text"]) for r in read_results(output)] == [("\ud800", "\0\udfff\u2028")]


async def test_two_runs_cannot_share_a_results_file(tasks, output):
    await run_batch(write_tasks(tasks, 1), output, lambda _: run_batch(tasks, output, Runner()))
    assert "Another batch is writing" in read_results(output)[0]["error"]


async def test_a_results_file_that_cannot_be_written_stops_the_batch(tasks, tmp_path):
    async def run(task):
        shutil.rmtree(tmp_path / "out")
        return Result("", Reason.TEXT)

    with pytest.raises(ForgeError, match=r"Cannot write .* run again"):
        await run_batch(write_tasks(tasks, 3), tmp_path / "out" / "r.jsonl", run, concurrency=1)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("t.jsonl", "-", "JSON Lines"),
        ("t.jsonl", "out.XLSX", "JSON Lines"),
        ("t.jsonl", "t.jsonl/out", "Cannot make the folder"),
        ("t.xlsx", "out", "Save its sheet as CSV"),
    ],
)
async def test_a_name_that_cannot_work_is_refused(tmp_path, monkeypatch, source, target, message):
    monkeypatch.chdir(tmp_path)
    write_tasks(tmp_path / source, 1)
    with pytest.raises(ConfigError, match=message):
        await run_batch(source, target, Runner())
    assert [path.name for path in tmp_path.iterdir()] == [source]


async def test_a_new_results_file_has_the_mode_of_any_other(tasks, output):
    await run_batch(write_tasks(tasks, 1), output, Runner())
    assert output.stat().st_mode == tasks.stat().st_mode


async def test_a_task_that_awaits_something_cancelled_fails_alone(tasks, output):
    async def run(task):
        if task.id == 0:
            (future := asyncio.Future()).cancel()
            await future
        return Result("", Reason.TEXT)

    await run_batch(write_tasks(tasks, 3), output, run, concurrency=1)
    assert [result["error"] for result in read_results(output)] == ["CancelledError", None, None]


async def test_the_wording_of_an_error_does_not_stop_the_batch(tasks, output):
    error = ProviderError("Cannot connect these two ideas.")
    summary = await run_batch(
        write_tasks(tasks, 12), output, Runner(dict.fromkeys(range(12), error))
    )
    assert summary.failed == 12


async def test_a_server_that_is_gone_stops_the_batch_and_failing_tasks_do_not(tasks, output):
    async def run(task):
        async with DefaultAgent(provider) as agent:
            return await agent.run(task.prompt)

    with socket.socket() as closed, pytest.raises(ForgeError, match=r"10 tasks in a row.*connect"):
        closed.bind(("127.0.0.1", 0))
        provider = create_provider("compat:m", base_url=f"127.0.0.1:{closed.getsockname()[1]}")
        await run_batch(write_tasks(tasks, 30), output, run, concurrency=1)
    assert len(read_results(output)) == 10
    summary = await run_batch(tasks, output, Runner(dict.fromkeys(range(30), ForgeError("no"))))
    assert summary.failed == 30
