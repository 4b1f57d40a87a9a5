"""Thinking models on the real llama-server and Ollama, played by a scripted model."""

import os
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

from benchmarks.ollama_server import free_port
from forge import DefaultAgent
from forge.evals.doctor import run_checks
from forge.providers import create_provider
from forge.providers.thinking import ZeroUnlessThinking
from forge.settings import Settings
from tests.live.toy_model import ANSWER, KINDS, THOUGHTS, write_toy_model
from tests.programs import program, serving
from tests.scripting import events_of

pytestmark = pytest.mark.service

TEMPLATES = Path(__file__).with_name("templates")
WINDOW = 4096
# Ollama chooses the parser for gpt-oss's channels, and Forge the levels, by a model's family.
OLLAMA_NAMES = {"always": "always", "hybrid": "hybrid", "harmony": "gpt-oss"}


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    for kind in KINDS:
        write_toy_model(folder / f"{kind}.gguf", kind)
    return folder


@pytest.fixture(scope="module")
def on_llama_server(toys):
    server = program("llama-server")

    @cache
    def start(kind):
        port = free_port()
        command = [server, "-m", toys / f"{kind}.gguf", "--alias", "toy", "--jinja"]
        command += ["--chat-template-file", TEMPLATES / f"{kind}.jinja"]
        command += f"--host 127.0.0.1 --port {port} -c {WINDOW} -np 1 -t 1 -fa off".split()
        url = f"http://127.0.0.1:{port}"
        servers.enter_context(serving(command, f"{url}/health", toys / f"{kind}.log"))
        return url

    with ExitStack() as servers:
        yield lambda kind, **settings: create_provider(
            "llamacpp:toy", base_url=start(kind), temperature=ZeroUnlessThinking(), **settings
        )


@pytest.fixture(scope="module")
def on_ollama(toys):
    ollama = program("ollama")
    address = f"127.0.0.1:{free_port()}"
    env = os.environ | {
        "HOME": str(toys),
        "OLLAMA_HOST": address,
        "OLLAMA_MODELS": str(toys / "models"),
        "OLLAMA_NO_CLOUD": "1",
    }
    with serving([ollama, "serve"], f"http://{address}/api/version", toys / "ollama.log", env):
        for kind, name in OLLAMA_NAMES.items():
            template = (TEMPLATES / f"{kind}.gotmpl").read_text(encoding="utf-8")
            lines = [f"FROM ./{kind}.gguf", f'TEMPLATE """{template}"""', "PARAMETER num_thread 1"]
            lines += ["PARSER harmony"] * (kind == "harmony")
            (toys / "Modelfile").write_text("\n".join(lines), encoding="utf-8")
            subprocess.run([ollama, "create", name], env=env, cwd=toys, check=True)
        yield lambda kind, **settings: create_provider(
            f"ollama:{OLLAMA_NAMES[kind]}",
            base_url=address,
            context_window=WINDOW,
            temperature=ZeroUnlessThinking(),
            **settings,
        )


@pytest.fixture(params=["on_llama_server", "on_ollama"])
def toy(request):
    return request.getfixturevalue(request.param)


async def turn(provider, **settings):
    """The events of a turn that must end with the answer, at its first step and with no warning."""
    events = await events_of(DefaultAgent(provider, coach=False, **settings), "Finish.")
    await provider.aclose()
    result = events[-1].result
    assert (result.reason, result.text, result.iterations) == ("task_completion", ANSWER, 1)
    assert [event.message for event in events if event.type == "warning"] == []
    return events


def thoughts_in(events):
    reasoning = "".join(event.text for event in events if event.type == "reasoning_delta")
    return sum(map(reasoning.count, THOUGHTS))


@pytest.mark.parametrize("kind", ["always", "harmony"])
async def test_a_model_that_must_think_does_so_and_then_calls(toy, kind):
    events = await turn(toy(kind))
    assert thoughts_in(events) == len(THOUGHTS)
    assert "retry" not in [event.type for event in events]


@pytest.mark.parametrize("kind", KINDS)
async def test_an_effort_has_it_think(toy, kind):
    assert thoughts_in(await turn(toy(kind), reasoning_effort="high")) == len(THOUGHTS)


async def test_the_providers_own_effort_has_it_think_too(toy):
    assert thoughts_in(await turn(toy("hybrid", reasoning_effort="high"))) == len(THOUGHTS)


async def test_no_effort_has_a_hybrid_call_at_once(toy):
    assert thoughts_in(await turn(toy("hybrid"), reasoning_effort="none")) == 0


async def test_llama_server_keeps_a_hybrid_from_thinking_unless_asked(on_llama_server):
    assert thoughts_in(await turn(on_llama_server("hybrid"))) == 0


@pytest.mark.parametrize("kind", KINDS)
async def test_it_calls_once_its_budget_is_spent(toy, kind):
    events = await turn(toy(kind), reasoning_effort="high", thinking_budget=20)
    # Older llama-server builds keep no budget for gpt-oss, and Forge steps in at three times it.
    assert 10 <= thoughts_in(events) <= (65 if kind == "harmony" else 25)


@pytest.mark.parametrize("kind", KINDS)
async def test_thinking_is_counted_as_output(toy, kind):
    usage = (await turn(toy(kind), reasoning_effort="high"))[-1].result.usage
    assert len(THOUGHTS) <= usage.output_tokens <= len(THOUGHTS) + 15


async def test_ollamas_count_of_the_prompt_leaves_the_thinking_out(on_ollama):
    thinking = (await turn(on_ollama("hybrid")))[-1].result.usage
    plain = (await turn(on_ollama("hybrid"), reasoning_effort="none"))[-1].result.usage
    assert abs(thinking.input_tokens - plain.input_tokens) <= 5


async def test_the_doctor_says_that_it_thinks(toy):
    provider = toy("always", seed=1)  # The toy has no script for the probe, so it writes at random.
    findings = {finding.check: finding async for finding in run_checks(provider, Settings())}
    await provider.aclose()
    assert findings["thinking"].detail.startswith("On")
    assert findings["constraint"].status == "ok"
