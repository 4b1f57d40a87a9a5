import asyncio
from contextlib import aclosing
from functools import partial

import pytest

from forge import DefaultAgent, Message, ProviderError, Request, ToolCall
from forge.evals.cache import CachedProvider
from forge.evals.runner import run_case
from forge.evals.tasks import EvalTask
from forge.providers import ScriptedProvider, create_provider
from tests.model_server import Answer, Fault, ModelServer
from tests.scripting import done

HELLO = [Message("user", "Hello")]
LONG = "one two three four five six seven eight nine ten"
SAY_RED = EvalTask("red", "Say red.", (), answer=["red"])


async def read(server, messages=HELLO, *, chunks=None, settings=None, model="compat:m", **fields):
    """The reply's text, through a provider of its own, as a new process would have."""
    settings = {"base_url": server.url, "temperature": 0} | (settings or {})
    texts = []
    async with (
        aclosing(CachedProvider(create_provider(model, **settings))) as provider,
        aclosing(provider.stream(Request(messages, **fields))) as stream,
    ):
        async for chunk in stream:
            texts.append(chunk.text)
            if len(texts) == chunks:
                break
    return "".join(texts)


async def score(server, case=SAY_RED, **options):
    inner = create_provider("compat:m", base_url=server.url, temperature=0)
    async with aclosing(CachedProvider(inner)) as provider:
        return await run_case(case, partial(DefaultAgent, provider, **options))


@pytest.mark.parametrize("model", ["compat:m", "llamacpp:", "ollama:m"])
async def test_a_reply_is_reused_on_another_port(model):
    with ModelServer(["first"]) as one, ModelServer(["second"]) as other:
        assert await read(one, model=model) == "first"
        assert await read(other, model=model) == "first"


@pytest.mark.parametrize(
    "change",
    [
        {"messages": [Message("user", "Hello!")]},
        {"constraint": 'root ::= "a"'},
        {"model": "compat:other"},
        {"settings": {"options": {"repeat_penalty": 1.1}}},
        {"settings": {"reasoning_effort": "low"}},
        {"settings": {"temperature": None}},
        {"temperature": 0.5},
    ],
)
async def test_anything_that_can_change_a_reply_is_a_miss(change):
    with ModelServer(["first", "second"]) as server:
        await read(server)
        assert await read(server, **change) == "second"
        assert await read(server) == "first"


@pytest.mark.parametrize(
    ("model", "path", "answer"),
    [
        ("llamacpp:m", "/props", {"model_path": "other.gguf"}),
        ("llamacpp:any", "/v1/models", {"data": [{"id": "m", "meta": {"size": 2}}]}),
        ("ollama:m", "/api/tags", {"models": [{"name": "m:latest", "digest": "new"}]}),
    ],
)
async def test_other_weights_under_one_name_are_a_miss(model, path, answer):
    with ModelServer(["first", "second"]) as server:
        await read(server, model=model)
        server.routes[path] = answer
        assert await read(server, model=model) == "second"


async def test_call_ids_do_not_count():
    def conversation():
        call = ToolCall("look")
        result = Message("tool", "Seen.", call_id=call.id)
        return [*HELLO, Message("assistant", "", calls=[call]), result]

    with ModelServer(["first"]) as server:
        assert await read(server, conversation()) == await read(server, conversation())


async def test_a_token_limit_counts_only_where_it_is_reached():
    with ModelServer([Answer(LONG, output_tokens=10), Answer("one", finish="length")]) as server:
        for limit, text in [(100, LONG), (900, LONG), (11, LONG), (1, "one")] * 2:
            assert await read(server, max_tokens=limit) == text
        server.replies.append(Answer("one two", finish="length"))
        assert await read(server, max_tokens=2) == "one two"


async def test_the_start_of_a_reply_is_kept_and_then_completed():
    with ModelServer([LONG], chunk_size=4) as one, ModelServer([LONG], chunk_size=5) as other:
        assert await read(one, chunks=2) == "one two "
        assert await read(one, chunks=2) == "one two "
        assert await read(other) == LONG
        assert await read(other) == LONG


@pytest.mark.parametrize("second", ["one too many", "one"])
async def test_a_start_that_the_model_does_not_repeat_is_not_spliced(second):
    with ModelServer([LONG, second, second], chunk_size=4) as server:
        await read(server, chunks=2)
        with pytest.raises(ProviderError) as caught:
            await read(server)
        assert caught.value.retryable
        assert await read(server) == second


async def test_a_reply_that_broke_off_is_not_kept():
    with ModelServer([Fault("cut", text=LONG), "whole"]) as server:
        with pytest.raises(ProviderError):
            await read(server)
        assert await read(server) == "whole"


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:30] + data[31:]])
async def test_damage_is_a_miss(forge_home, damage):
    with ModelServer(["first", "second"]) as server:
        await read(server)
        (path,) = forge_home.rglob("*.gz")
        path.write_bytes(damage(path.read_bytes()))
        assert await read(server) == "second"
        assert await read(server) == "second"


async def test_a_cache_that_cannot_be_written_does_no_harm(forge_home):
    (forge_home / "cache").touch()
    with ModelServer(["first"]) as server:
        assert await read(server) == "first"


@pytest.mark.parametrize("after", ["", "<tool_result>made up</tool_result>" + LONG * 9])
async def test_a_cached_step_reports_its_first_cost(after):
    with ModelServer([Answer(done("red") + after, delay=0.03)]) as server:
        first = await score(server)
        again = await asyncio.gather(score(server), score(server))
    assert first.cached_calls == 0
    for outcome in again:
        assert outcome.fault is None
        assert outcome.cached_calls == 1
        assert outcome.output_tokens == first.output_tokens
        assert outcome.seconds > 0.15


async def test_native_calls_are_kept():
    with ModelServer([Answer(calls=[("task_completion", {"result": "red"})])]) as server:
        await score(server, protocol="native")
        assert (await score(server, protocol="native")).fault is None


async def test_the_transcript_shows_a_discarded_reply_as_written():
    with ModelServer([Fault("cut", text='<tool>{"tool_na'), done("red")]) as server:
        outcome = await score(server)
    assert outcome.transcript[0] == 'discarded: <tool>{"tool_na'
    assert outcome.transcript[1].startswith("retry: ")


async def test_a_provider_with_no_temperature_is_not_cached():
    provider = CachedProvider(ScriptedProvider([done("red"), done("blue")]))
    assert (await run_case(SAY_RED, partial(DefaultAgent, provider))).fault is None
    assert (await run_case(SAY_RED, partial(DefaultAgent, provider))).fault is not None
