import asyncio
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

import forge
from benchmarks.ollama_server import free_port
from forge.errors import ConfigError, ConstraintError
from forge.messages import Message, Request
from forge.providers.local.provider import LocalProvider
from tests.live.back_ends import HUB_ID

pytestmark = [pytest.mark.live, pytest.mark.timeout(900)]

HELLO = [Message("user", "Hello.")]


async def chunks_of(provider, messages=HELLO, **settings):
    return [chunk async for chunk in provider.stream(Request(messages, max_tokens=3, **settings))]


def test_a_later_run_is_quiet_and_needs_no_hub(local, tmp_path):
    script = (
        "import asyncio, os; from forge.providers.local.provider import LocalProvider\n"
        f"info = asyncio.run(LocalProvider({HUB_ID!r}).describe())\n"
        "print(info.constraint, os.getenv('RUST_LOG'))"
    )
    env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path)}
    env.pop("RUST_LOG", None)
    run = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("lark None\n", f"Loading {HUB_ID}\n")


async def test_an_interrupted_first_run_is_taken_up_again(model_folder, forge_home):
    models, said = forge_home / "cache" / "models", []
    provider = LocalProvider(model_folder, progress=said.append)
    before = set(psutil.Process().children())
    loading = asyncio.create_task(provider.describe())
    while not (drafts := list(models.glob("*.draft-*"))):
        assert not loading.done(), loading.result()
        await asyncio.sleep(0.05)
    loading.cancel()
    await asyncio.wait([loading])
    assert set(psutil.Process().children()) == before
    assert not drafts[0].exists()

    drafts[0].mkdir()  # As after a power cut.
    await asyncio.gather(provider.describe(), provider.describe())
    assert [path.name[-4:] for path in models.iterdir() if path.is_dir()] == ["-q4k"]
    steps = [line.split()[0] for line in said if not line.startswith(" ")]
    assert steps == ["Quantising", "Quantising", "Waiting", "Loading"]


async def test_a_gguf_file_runs(ollama_server, model_folder, tmp_path):
    (tmp_path / "m.gguf").symlink_to(ollama_server.gguf)
    (tmp_path / "tokenizer.json").symlink_to(model_folder / "tokenizer.json")
    chunks = await chunks_of(LocalProvider(tmp_path / "m.gguf"))
    assert "".join(chunk.text for chunk in chunks)


async def test_the_next_step_reuses_the_prompt(local):
    provider = local.provider(options={"ignore_eos": True})  # On some CPUs it ends in three tokens.
    first = (await chunks_of(provider))[-1]
    later = [*HELLO, Message("assistant", "Hi."), Message("user", "A file named \udcff.")]
    second = (await chunks_of(provider, later))[-1]
    assert (first.finish_reason, first.usage.output_tokens) == ("length", 3)
    assert second.usage.cached_tokens >= first.usage.input_tokens > 0


async def test_cancelling_stops_the_engine(local):
    provider = local.provider(max_tokens=8000, options={"ignore_eos": True})
    started = asyncio.Event()

    async def read():
        async for _ in provider.stream(Request(HELLO)):
            started.set()

    reading = asyncio.create_task(read())
    await started.wait()
    reading.cancel()
    for _ in range(20):
        used = time.process_time()
        await asyncio.sleep(1)
        if time.process_time() - used < 0.02:
            return
    pytest.fail("The engine is still generating.")


def test_threads_and_loops_share_one_engine(local):
    said = []
    provider = local.provider(progress=said.append)

    async def describe_and_ask():
        await provider.describe()
        return await chunks_of(provider)

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: asyncio.run(describe_and_ask()), range(3)))
    assert [reply[-1].usage.output_tokens for reply in replies] == [3, 3, 3]
    assert said == [f"Loading {HUB_ID}"]


async def test_what_the_engine_refuses_is_named(local):
    with pytest.raises(ConstraintError, match="refused the grammar"):
        await chunks_of(local.provider(), constraint="start: ((")
    with pytest.raises(ConfigError, match="top_kay"):
        await chunks_of(local.provider(options={"top_kay": 1}))


ABANDON = f"""
import asyncio, contextlib, sys, time
from forge.messages import Message, Request
from forge.providers.local.provider import LocalProvider

async def abandon(words):
    provider = LocalProvider({HUB_ID!r}, progress=len)
    await provider.describe()
    chunks = provider.stream(Request([Message("user", "word " * words)]))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(anext(chunks), 0.05)
"""


def exit_of(script):
    run = subprocess.run([sys.executable, "-c", ABANDON + script], capture_output=True, text=True)
    return run.returncode, run.stdout, run.stderr


def test_a_program_can_exit_while_the_engine_is_busy(local):
    script = (
        "class Slow:  # Keeps Python in the middle of its exit, when the engine may answer.\n"
        "    def __del__(self, sleep=time.sleep): sleep(10)\n"
        "slow = Slow(); asyncio.run(abandon(60)); sys.exit(3)"
    )
    assert exit_of(script) == (3, "", "")


def test_the_command_does_not_wait_for_the_engine(local):
    script = (
        "import atexit, forge.cli; atexit.register(print, 'waited')\n"
        "asyncio.run(abandon(4000)); forge.cli.main(['--version'])"
    )
    assert exit_of(script) == (0, f"forge {forge.__version__}\n", "")
