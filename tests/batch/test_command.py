"""`forge batch` on one machine."""

import asyncio
import signal
import threading

import pytest

from forge.cli import main
from tests.batch.driving import effects, place_of, read_results, stepping, write_tasks
from tests.model_server import Fault, ModelServer
from tests.scripting import done


@pytest.fixture
def batch(tasks, output, capsys, monkeypatch):
    """Runs the command on a model that replies so. Gives the exit code and standard error."""
    monkeypatch.chdir(tasks.parent)

    def batch(reply, *flags):
        with ModelServer(reply) as server, pytest.raises(SystemExit) as ended:
            model = ["-m", "compat:m", "--base-url", server.url]
            main(["batch", *flags, tasks.name, "--output", output.name, *model])
        out, err = capsys.readouterr()
        assert not out
        return ended.value.code, err

    return batch


def answer(request):
    return done(f"did {place_of(request)[0]}")


def test_failures_and_bad_rows_are_told_and_then_mended(batch, tasks, output):
    def flaky(request):
        broken = Fault("status", status=400, message="no \x1b[2J")
        return broken if place_of(request)[0] == 1 else answer(request)

    with write_tasks(tasks, 3).open("a", encoding="utf-8") as file:
        file.write("oops\n")
    code, said = batch(flaky)
    assert code == 1 and "tasks.jsonl:4: not valid JSON" in said and "\x1b" not in said
    assert "Task 1 failed" in said and "3 tasks: 2 succeeded, 1 failed, 1 bad row." in said
    write_tasks(tasks, 4)
    code, said = batch(answer, "--retry-failed")
    assert code == 0 and "4 tasks: 4 succeeded, 0 failed. This run did 2 " in said
    assert [r["text"] for r in read_results(output)] == [f"did {n}" for n in range(4)]


def test_a_refused_key_stops_a_batch_of_a_step_agent_after_ten(batch, tasks, output, tmp_path):
    steps = "<!-- forge:step name=draft -->\nDraft.\n<!-- forge:step name=polish -->\nPolish.\n"
    (tmp_path / "writer.md").write_text(f"---\nname: writer\n---\n{steps}", encoding="utf-8")
    write_tasks(tasks, 30)

    def refuse(request):
        return Fault("status", status=401, message="Invalid API key")

    code, said = batch(refuse, "+writer.md", "--concurrency", "1")

    assert code == 1
    assert "Stopped after 10 tasks in a row failed: Step 'draft'" in said
    assert len(read_results(output)) == 10


def test_a_schema_gives_typed_output_or_a_failure(batch, tasks, output):
    schema = '{"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}'
    tasks.with_name("schema.json").write_text(schema, encoding="utf-8")
    write_tasks(tasks, 2)
    batch(lambda r: "Four." if place_of(r)[0] else done({"n": 4}), "--output-schema", "schema.json")
    typed, plain = read_results(output)
    assert typed["output"] == {"n": 4} and "no answer that fits the schema" in plain["error"]


def test_a_call_that_needs_approval_is_refused_and_told_once(batch, tasks, tmp_path):
    write_tasks(tasks, 3)
    _, said = batch(stepping, "--no-history")
    assert effects(tmp_path) == [] and said.count("--allow shell") == 1


def test_a_spent_budget_leaves_the_rest_to_the_next_run(batch, tasks, output, tmp_path):
    write_tasks(tasks, 3)
    code, said = batch(stepping, "--yes", "--budget-turns", "4", "--concurrency", "1")
    assert code == 3 and "1 succeeded, 0 failed, 2 not done" in said
    assert batch(stepping, "--yes", "--concurrency", "1")[0] == 0
    assert effects(tmp_path) == ["0.0", "0.1", "1.0", "1.1", "2.0", "2.1"]


@pytest.mark.parametrize(
    ("flags", "fault"),
    [(["--deny", "shel"], "Did you mean shell?"), (["--cancel"], "need --temporal")],
)
def test_a_wrong_flag_costs_no_task(batch, tasks, output, flags, fault):
    write_tasks(tasks, 3)
    code, said = batch([], *flags)
    assert code == 2 and fault in said and not (output.exists() and read_results(output))


@pytest.mark.slow
@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_batch_goes_on_from_each_tasks_last_step(start, tasks, output, how, code):
    held, asked = threading.Semaphore(0), []

    async def model(request):
        job, step = place_of(request)
        if job >= 10 and step == 1 and len(asked) < 4:
            asked.append(job)
            held.release()
            await asyncio.Event().wait()
        return stepping(request)

    with ModelServer(model) as server:
        command = ["batch", write_tasks(tasks, 20), "-o", output, "-m", "compat:m", "--yes"]
        first = start(*command, "--base-url", server.url)
        assert all(held.acquire(timeout=100) for _ in range(4)), first.said
        first.send_signal(how)
        assert first.wait() == code and len(read_results(output)) == 10
        second = start(*command, "--base-url", server.url)
        assert second.wait() == 0 and "This run did 10 " in second.said
    assert [r["text"] for r in read_results(output)] == [f"did {n}" for n in range(20)]
    assert sorted(effects(tasks.parent)) == sorted(f"{n}.{s}" for n in range(20) for s in (0, 1))
    assert "Traceback" not in first.said


def test_an_agents_finished_steps_are_not_repeated_by_the_next_run(batch, tasks, output):
    steps = "<!-- forge:step name=a assign=a -->\n{{ user_prompt }}\n<!-- forge:step name=b -->\n"
    agent = f"---\nname: two\n---\n{steps}Check {{{{ a }}}}"
    tasks.with_name("two.md").write_text(agent, encoding="utf-8")
    tasks.write_text('{"prompt": "{{ 7 * 7 }} @two.md"}', encoding="utf-8")
    asked = []

    def model(request):
        asked.append(request.body["messages"][-1]["content"])
        return done(f"answer {len(asked)}")

    assert batch(model, "+two", "--budget-turns", "1")[0] == 3
    assert batch(model, "+two")[0] == 0
    assert asked == ["{{ 7 * 7 }} @two.md", "Check answer 1"]
    assert read_results(output)[0]["text"] == "answer 2"
