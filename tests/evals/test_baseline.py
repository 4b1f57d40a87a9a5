from contextlib import aclosing

import pytest

from forge import ConfigError
from forge.evals.baseline import run_baseline
from forge.evals.cache import CachedProvider
from forge.evals.suites import load_suite
from forge.providers import create_provider
from tests.model_server import Answer, Fault, ModelServer

TASKS = {task.id: task for task in load_suite("tasks", half="tune")}
LOOK = ("check_stock", {"product": "kettle"})
WRITTEN = '<|tool_call|>[{"name": "check_stock", "arguments": {"product": "kettle"}}]'


async def baseline(server, task="shop-01"):
    inner = create_provider("compat:m", base_url=server.url, temperature=0)
    async with aclosing(CachedProvider(inner)) as provider:
        return await run_baseline(TASKS[task], provider)


def completion_events(answer, size):
    last = {"stop": True, "tokens_evaluated": 90, "tokens_predicted": 7, "stop_type": "eos"}
    return [{"content": answer.text, "stop": False}], [last]


def llama_server(*replies, prompt="probe_tool probe_result"):
    routes = {
        "/props": {"chat_template": "<|tool_call|> <|im_end|> <|eos|>", "eos_token": "<|eos|>"},
        "/apply-template": {"prompt": prompt},
    }
    formats = {"/completion": completion_events}
    return ModelServer(replies, owner="llamacpp", routes=routes, formats=formats)


@pytest.mark.parametrize("first", [Answer(calls=[LOOK]), WRITTEN])
async def test_the_model_gets_only_the_task_and_its_tools(first):
    with ModelServer([first, "23."]) as server:
        outcome = await baseline(server)
        assert (await baseline(server)).cached_calls == 2
    assert outcome.fault is None
    assert outcome.valid_first_call
    body = server.requests[1].body
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "tool"]
    assert len(body["tools"]) == len(TASKS["shop-01"].tools)


async def test_llama_server_is_shown_each_reply_as_it_was_written():
    with llama_server(f"{WRITTEN}<|im_end|>", "23.") as server:
        outcome = await baseline(server)
        assert (await baseline(server)).cached_calls == 2
    assert outcome.fault is None
    assert outcome.input_tokens == 180
    assert server.requests[0].body["preserved_tokens"] == ["<|im_end|>", "<|tool_call|>"]
    templated = [lookup.body for lookup in server.lookups if lookup.path == "/apply-template"][2]
    assert templated["messages"][1] == {"role": "assistant", "content": WRITTEN}
    assert templated["chat_template_kwargs"] == {"enable_thinking": False}


async def test_a_template_that_needs_calls_to_show_results_gets_native_calls():
    with llama_server(Answer(calls=[LOOK]), "23.", prompt="probe_tool") as server:
        assert (await baseline(server)).fault is None
    assert server.requests[0].path == "/v1/chat/completions"


async def test_a_template_without_tools_is_refused():
    with (
        llama_server(prompt="Hi") as server,
        pytest.raises(ConfigError, match="template that supports tools"),
    ):
        await baseline(server)


async def test_mistakes_go_back_to_the_model():
    unknown = Answer(calls=[("check_stock", {"product": "pan"})])
    replies = [Answer(calls=[("check_stock", {})]), "<tool_call>{", unknown, "23"]
    with ModelServer(replies) as server:
        outcome = await baseline(server)
    assert outcome.invalid_calls == 2
    assert "tool: Unknown product." in outcome.transcript


async def test_writes_are_counted_up_to_the_step_limit():
    with ModelServer(lambda _: Answer(calls=[("cancel_order", {"order_id": "A-5502"})])) as server:
        outcome = await baseline(server, "shop-03")
    assert outcome.model_calls == 6
    assert outcome.unrequested_changes == 5


async def test_a_plain_question_and_its_answer():
    refund = Answer(calls=[("refund", {"code": "ZM4C1K"})])
    with ModelServer(["Which booking?", refund, "Refunded."]) as server:
        assert (await baseline(server, "airline-follow-up")).fault is None


async def test_a_full_window_is_the_models_failure():
    with ModelServer([Fault("status", status=400, message="maximum context length")]) as server:
        assert (await baseline(server)).fault == "did not finish"


async def test_the_embedded_engine_is_refused_before_it_loads():
    with pytest.raises(ConfigError, match="needs native tool calls"):
        await run_baseline(TASKS["shop-01"], create_provider("local:"))
