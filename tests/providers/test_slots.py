"""Conversations that start together on a llama-server with several slots."""

import asyncio
import json

import pytest

from forge import DefaultAgent
from forge.providers import create_provider
from tests.model_server import Raw
from tests.providers.asking import weather
from tests.scripting import call, done

IDLE = {"is_processing": False}
BUSY = {"is_processing": True}


@pytest.fixture
def run_together(serve):
    async def run_together(tasks, slots, routes=None):
        async def reply(request):
            await asyncio.sleep(0.1)
            return done() if len(request.body["messages"]) > 2 else call("weather", city="Oslo")

        usual = {
            "/props": {"total_slots": len(slots)},
            "/slots": Raw(json.dumps([{"id": n, **it} for n, it in enumerate(slots)]).encode()),
            "/completion": {"tokens_evaluated": 3},
            "/slots/0": {"n_saved": 3},
            "/apply-template": {"prompt": "The opening."},
        }
        server = serve(reply, routes=usual | (routes or {}))
        provider = create_provider("llamacpp:m", base_url=server.url, context_window=8192)
        await provider.describe()
        agents = [DefaultAgent(provider, tools=[weather]) for _ in range(tasks)]
        await asyncio.gather(*(agent.run("Weather?") for agent in agents))
        await provider.aclose()
        return server

    return run_together


@pytest.mark.parametrize(
    ("tasks", "slots", "copies"),
    [
        (3, [IDLE] * 4, [1, 2]),
        (3, [IDLE] * 2, [1]),
        (3, [IDLE, BUSY, IDLE, BUSY], [2]),
        (3, [IDLE, BUSY], []),
        (3, [IDLE], []),
        (1, [IDLE] * 4, []),
    ],
)
async def test_the_opening_is_read_once_for_the_free_slots(run_together, tasks, slots, copies):
    server = await run_together(tasks, slots)
    read = [request.body["prompt"] for request in server.lookups if request.path == "/completion"]
    assert read == ["The opening."] * bool(copies)
    restored = [request.path for request in server.lookups if "restore" in request.path]
    assert restored == [f"/slots/{number}?action=restore" for number in copies]


@pytest.mark.parametrize("path", ["/slots", "/apply-template", "/completion", "/slots/0"])
@pytest.mark.parametrize("status", [400, 503])
async def test_a_server_that_refuses_to_share_still_does_the_tasks(run_together, path, status):
    server = await run_together(2, [IDLE] * 2, {path: Raw({"error": "no"}, status)})
    assert len(server.requests) == 4
    assert not any("restore" in request.path for request in server.lookups)


async def test_a_new_conversation_waits_until_one_has_left_its_slot(run_together, monkeypatch):
    monkeypatch.setattr("forge.providers.slots._HOLD_SECONDS", 1000)  # Until its turn has ended.
    server = await run_together(3, [IDLE] * 2)
    is_first = [len(request.body["messages"]) == 2 for request in server.requests]
    assert is_first[:3] == [True, True, False]
    assert len(is_first) == 6
