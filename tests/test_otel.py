import asyncio
import json

import pytest
from attrs import evolve
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from forge import ConfigError, DefaultAgent, Environment, ProviderError, ToolContext, tool
from forge.otel import Tracing
from forge.providers import FunctionProvider, Retry, ScriptedProvider
from tests.scripting import call, done, scripted


class Recorder:
    def __init__(self):
        self.exporter, self.provider = InMemorySpanExporter(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self.exporter))
        self.tracer = self.provider.get_tracer("test")

    def agent(self, *replies, tools=(), capture=False, **options):
        tracing = Tracing(self.provider, capture_content=capture)
        return scripted(*replies, environment=Environment(tools, on_event=tracing), **options)[0]

    def named(self, prefix):
        return [span for span in self.exporter.get_finished_spans() if span.name.startswith(prefix)]

    def paths(self):
        spans = {span.context.span_id: span for span in self.named("")}

        def path(span):
            return f"{path(spans[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(map(path, spans.values()))


@pytest.fixture
def spans():
    return Recorder()


def shout(text: str):
    return text.upper()


async def test_a_turn_holds_its_model_calls_and_tools(spans):
    agent = spans.agent(call("shout", text="hi"), done(), tools=[shout])
    result = await agent.run("go")

    assert spans.paths() == [
        "invoke_agent forge",
        "invoke_agent forge > chat scripted",
        "invoke_agent forge > chat scripted",
        "invoke_agent forge > execute_tool shout",
        "invoke_agent forge > execute_tool task_completion",
    ]
    [turn], chats = spans.named("invoke_agent"), spans.named("chat")
    assert turn.attributes["gen_ai.conversation.id"] == agent.conversation_id
    assert turn.attributes["forge.reason"] == "task_completion"
    assert turn.attributes["gen_ai.usage.output_tokens"] == result.usage.output_tokens
    assert (
        sum(c.attributes["gen_ai.usage.input_tokens"] for c in chats) == result.usage.input_tokens
    )
    assert chats[0].kind is SpanKind.CLIENT
    assert chats[0].attributes["gen_ai.provider.name"] == "scripted"


async def test_no_content_is_recorded_unless_asked_for(spans):
    def fail(text: str):
        raise ValueError(text)

    replies = ["secret " + call("shout", text="secret") + call("fail", text="secret")]
    with pytest.raises(ProviderError):
        await spans.agent(*replies, ProviderError("secret"), tools=[shout, fail]).run("secret")

    assert len(spans.named("")) == 5
    assert not any("secret" in span.to_json().lower() for span in spans.named(""))


async def test_content_on_request(spans):
    await spans.agent(call("shout", text="hi"), done("HI"), tools=[shout], capture=True).run("go")

    turn, used = spans.named("invoke")[0].attributes, spans.named("execute")[0].attributes
    assert json.loads(turn["gen_ai.input.messages"])[0]["parts"][0]["content"] == "go"
    assert json.loads(turn["gen_ai.output.messages"])[0]["parts"][0]["content"] == "HI"
    assert json.loads(used["gen_ai.tool.call.arguments"]) == {"text": "hi"}
    assert used["gen_ai.tool.call.result"] == "HI"


async def test_each_failed_attempt_is_a_failed_span(spans):
    busy = ProviderError("busy", status=503)
    with pytest.raises(ProviderError):
        await spans.agent(busy, busy, retry=Retry(1, base_delay=0)).run("go")

    errors = [span.attributes["error.type"] for span in spans.named("")]
    assert errors == ["retried", "ProviderError", "ProviderError"]
    assert all(span.status.status_code is StatusCode.ERROR for span in spans.named(""))


async def test_a_failed_tool_does_not_fail_the_turn(spans):
    await spans.agent(call("missing"), done()).run("go")

    assert spans.named("execute_tool missing")[0].status.status_code is StatusCode.ERROR
    assert spans.named("invoke_agent")[0].status.status_code is StatusCode.UNSET


async def test_a_limit_is_an_event_on_the_turn(spans):
    await spans.agent(call("shout", text="a"), tools=[shout], max_iterations=1).run("go")

    last = spans.named("invoke_agent")[0].events[-1]
    assert (last.name, last.attributes["limit"]) == ("forge.limit", "max_iterations")


def test_spans_join_the_callers_trace_and_hold_the_tools_own(spans):
    def query():
        spans.tracer.start_span("SELECT").end()

    with spans.tracer.start_as_current_span("request") as request:
        with spans.agent(call("query"), done(), tools=[query]) as agent:
            agent.run_sync("go")
        assert trace.get_current_span() is request

    assert "request > invoke_agent forge > execute_tool query > SELECT" in spans.paths()


def delegating(name, barrier):
    async def delegate(context: ToolContext):
        await barrier.wait()
        async for event in scripted(done())[0].stream("go"):
            context.emit(evolve(event, agent=name))

    return tool(delegate, name=f"ask_{name}", read_only=True)


async def test_concurrent_subagents_each_nest_under_their_own_call(spans):
    barrier = asyncio.Barrier(2)
    tools = [delegating("a", barrier), delegating("b", barrier)]
    await spans.agent(call("ask_a") + call("ask_b"), done(), tools=tools).run("go")

    for name in "ab":
        path = f"invoke_agent forge > execute_tool ask_{name} > invoke_agent {name} > chat scripted"
        assert spans.paths().count(path) == 1


async def test_events_from_a_stream_leave_the_context_as_it_was(spans):
    barrier, tracing = asyncio.Barrier(2), Tracing(spans.provider)

    @tool(read_only=True)
    async def meet():
        await barrier.wait()

    async for event in scripted(call("meet") * 2, done(), tools=[meet])[0].stream("go"):
        tracing(event)

    assert spans.paths().count("invoke_agent forge > execute_tool meet") == 2
    assert trace.get_current_span() is trace.INVALID_SPAN


async def test_cancelling_ends_every_span(spans):
    async def never(messages):
        agent.cancel()
        await asyncio.Event().wait()

    async def delegate(context: ToolContext):
        async for event in DefaultAgent(FunctionProvider(never)).stream("go"):
            context.emit(evolve(event, agent="child"))
            if event.type == "iteration_start":
                await asyncio.Event().wait()

    agent = spans.agent(call("delegate"), tools=[delegate])
    await agent.run("go")

    assert "invoke_agent forge > execute_tool delegate > invoke_agent child" in spans.paths()
    assert spans.named("invoke_agent forge")[0].attributes["forge.reason"] == "cancelled"


def test_a_tracer_is_no_provider():
    with pytest.raises(ConfigError, match="not a TracerProvider"):
        Tracing(TracerProvider().get_tracer("mine"))


async def test_a_second_draw_adds_no_failed_call(spans):
    class Constrained(ScriptedProvider):
        async def describe(self):
            return evolve(await super().describe(), constraint="gbnf")

    provider = Constrained([call("shout", text="hi"), call("shout", text="hi"), done()])
    events = []
    environment = Environment([shout], on_event=[Tracing(spans.provider), events.append])
    await DefaultAgent(provider, environment=environment, coach=True).run("go")

    assert [event.type for event in events].count("retry") == 1
    assert [chat.attributes.get("error.type") for chat in spans.named("chat")] == [None] * 3
