"""`forge batch --temporal` and `forge worker`, on a real Temporal server and PostgreSQL."""

import asyncio
import json
import os
import signal
import socket
import threading
from collections import Counter, defaultdict

import pytest
from temporalio.client import Client

from forge.memory import History
from tests.batch.driving import effects, place_of, read_results, stepping, wait_until, write_tasks
from tests.model_server import Answer, Fault, ModelServer
from tests.scripting import done

pytestmark = [pytest.mark.service, pytest.mark.timeout(600)]


@pytest.fixture
def place(temporal):
    return ["--temporal", temporal, "--queue", os.urandom(4).hex()]


@pytest.fixture
def batch(start, place, tasks, output):
    def batch(*flags, **variables):
        return start("batch", *flags, tasks, "-o", output, "-m", "compat:m", *place, **variables)

    return batch


@pytest.fixture
def worker(start, place, postgres_url):
    def worker(server, key, *flags):
        """The model knows a worker by its key."""
        own = ["--history", postgres_url, "--base-url", server.url, "--yes"]
        return start("worker", *place, *own, *flags, FORGE_API_KEY=key)

    return worker


def key_of(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def histories(address, results):
    async def fetch():
        client = await Client.connect(address)
        handles = (client.get_workflow_handle(f"forge-{r['conversation_id']}") for r in results)
        return [(await handle.fetch_history()).events for handle in handles]

    return asyncio.run(fetch())


def test_300_tasks_on_three_workers_of_which_one_is_killed(batch, worker, temporal, tasks, output):
    keys, held = defaultdict(list), []

    async def model(request):
        job, step = place_of(request)
        keys[job].append((key_of(request), step))
        if job >= 100 and step == 2 and key_of(request) == "secret-0" and not held:
            held.append(job)
            await asyncio.Event().wait()
        return stepping(request, steps=3)

    write_tasks(tasks, 300)
    with ModelServer(model, record=False) as server:
        workers = [worker(server, f"secret-{number}") for number in range(3)]
        for each in workers:
            each.wait_to_say("Working")
        client = batch("--worker-timeout", 15, FORGE_API_KEY="secret-of-the-client")
        wait_until(lambda: held or client.poll() is not None, 500)
        workers[0].kill()
        assert client.wait() == 0, client.said

    results = read_results(output)
    assert [(r["id"], r["text"]) for r in results] == [(n, f"did {n}") for n in range(300)]
    counts = Counter(effects(tasks.parent))
    # A call that the kill cut short is reported to the model, and not run again.
    assert max(counts.values()) == 1 and len(counts) >= 900 - 4
    moved = keys[held[0]]
    assert [step for _, step in moved] == [0, 1, 2, 2, 3] and moved[3][0] != "secret-0"
    assert results[held[0]]["iterations"] == 4
    assert len({key for steps in keys.values() for key, _ in steps}) == 3
    for events in histories(temporal, results):
        stored = b"".join(event.SerializeToString() for event in events)
        assert len(events) < 30 and b"job-" in stored
        assert b"secret" not in stored and b"postgresql" not in stored


def test_a_frozen_worker_cannot_write_over_its_successor(
    batch, worker, tasks, output, postgres_url
):
    reached, go_on = threading.Event(), threading.Event()

    async def model(request):
        if key_of(request) == "late" and place_of(request)[1] == 1:
            reached.set()
            while not go_on.is_set():
                await asyncio.sleep(0.02)
        return stepping(request)

    write_tasks(tasks, 1)
    with ModelServer(model) as server, History(postgres_url) as history:
        late, client = worker(server, "late", "--concurrency", 1), batch("--worker-timeout", 5)
        assert reached.wait(200), late.said
        late.send_signal(signal.SIGSTOP)
        go_on.set()
        worker(server, "successor")
        assert client.wait() == 0, client.said
        (result,) = read_results(output)
        entries = history.store.read(result["conversation_id"])
        late.send_signal(signal.SIGCONT)
        late.wait_to_say("Task 0: ")
        assert history.store.read(result["conversation_id"]) == entries
    assert effects(tasks.parent) == ["0.0", "0.1"] and result["text"] == "did 0"


def test_a_worker_that_is_stopped_hands_its_task_on(batch, worker, tasks):
    def model(request):
        stuck = key_of(request) == "leaving" and place_of(request)[1] == 1
        return Fault("stall") if stuck else stepping(request)

    write_tasks(tasks, 1)
    with ModelServer(model) as server:
        leaving, client = worker(server, "leaving"), batch("--worker-timeout", 3600)
        wait_until(lambda: len(server.requests) == 2)
        leaving.terminate()
        worker(server, "staying")
        assert (leaving.wait(), client.wait()) == (0, 0), leaving.said + client.said
    assert effects(tasks.parent) == ["0.0", "0.1"] and "Traceback" not in leaving.said


def test_the_client_may_leave_and_attach_again(batch, worker, tasks, output):
    write_tasks(tasks, 12)
    first = batch()
    first.wait_to_say("All tasks are queued")
    first.send_signal(signal.SIGINT)
    assert first.wait() == 130 and "No worker" in first.said and "to collect" in first.said
    with ModelServer(lambda request: stepping(request, steps=0)) as server:
        alone = worker(server, "key")
        wait_until(lambda: alone.said.count("task_completion") == 12)
        second = batch()
        assert second.wait() == 0 and "already queued 12 " in second.said
        alone.terminate()
        assert alone.wait() == 0 and len(server.requests) == 12
    assert [r["text"] for r in read_results(output)] == [f"did {n}" for n in range(12)]


def test_cancelled_tasks_stop_and_can_go_on_later(batch, worker, tasks, output):
    stalling = True

    def model(request):
        return Fault("stall") if stalling and place_of(request)[1] == 1 else stepping(request)

    write_tasks(tasks, 3)
    with ModelServer(model) as server:
        worker(server, "key", "--concurrency", 1)
        client = batch()
        client.wait_to_say("All tasks are queued")
        wait_until(lambda: len(server.requests) == 2)
        client.kill()
        client.wait()
        cancel = batch("--cancel")
        assert cancel.wait() == 0 and "Stopped 3 tasks" in cancel.said
        wait_until(lambda: not server.open_connections)
        assert len(server.requests) == 2 and read_results(output) == []
        stalling = False
        assert batch("--concurrency", 2).wait() == 0
    assert sorted(effects(tasks.parent)) == [f"{n}.{step}" for n in range(3) for step in (0, 1)]


def test_failures_and_payloads_over_the_limit_cost_only_their_task(batch, worker, tasks, output):
    refused = []

    def model(request):
        match place_of(request)[0]:
            case 0 if not refused:  # This worker's fault, so Temporal tries again.
                refused.append(request)
                return Fault("status", status=401)
            case 1 if len(refused) < 2:
                return Fault("status", status=400, message="not this one")
            case 2:
                return Answer(done("é" * 310_000))
        return done()

    with write_tasks(tasks, 3).open("a", encoding="utf-8") as file:
        print(json.dumps({"id": 3, "prompt": "x" * 2_000_000}), file=file)
    with ModelServer(model, chunk_size=100_000, context_window=10**7) as server:
        working = worker(server, "key")
        assert batch().wait() == 1
        retried, failed, long_answer, long_prompt = (r["error"] for r in read_results(output))
        assert retried is None and "not this one" in failed
        assert "answer is over" in long_answer and "task is over" in long_prompt
        refused.append(None)
        assert batch("--retry-failed").wait() == 1 and read_results(output)[1]["error"] is None
    assert "Traceback" not in working.said


def test_a_worker_runs_its_copy_of_the_agent_and_sees_it_change(batch, worker, tasks, output):
    agent = "---\nname: two\n---\n<!-- forge:step name=a assign=a -->\n{{ user_prompt }}\n"
    agent += "<!-- forge:step name=b -->\nWORD {{ a }}\n"

    def model(request):
        return done(request.body["messages"][-1]["content"])

    write_tasks(tasks, 1)
    with ModelServer(model) as server:
        worker(server, "key")
        for word in ("Check", "Shorten"):
            tasks.with_name("two.md").write_text(agent.replace("WORD", word), encoding="utf-8")
            output.unlink(missing_ok=True)
            client = batch("+two")
            assert client.wait() == 0, client.said
            assert read_results(output)[0]["text"] == f"{word} Do job-0."


def test_a_wrong_address_or_namespace_is_one_line(start, batch, worker, place, tasks):
    write_tasks(tasks, 1)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = ["--temporal", f"127.0.0.1:{closed.getsockname()[1]}"]
        runs = [
            (start("worker", *nowhere), "Cannot connect to Temporal"),
            (start("worker", *place, TEMPORAL_NAMESPACE="none"), "amespace none"),
            (batch(TEMPORAL_NAMESPACE="none"), "amespace none"),
        ]
        for run, fault in runs:
            assert run.wait() == 1 and "Traceback" not in run.said
            assert run.said.splitlines()[-1].startswith("Error: ") and fault in run.said
