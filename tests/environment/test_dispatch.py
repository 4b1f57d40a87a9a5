import asyncio
import contextlib
import threading

import pytest
import structlog
from attrs import evolve

from forge import ConfigError, Environment, ToolCall, ToolContext, ToolError, ToolResult, tool
from forge.environment import Approval, Limits
from forge.events import ToolCallEnd
from forge.prompts import notes
from tests.scripting import call, done, events_of, results_of, run_calls, scripted


def echo(text: str):
    return text


async def results(*replies, **options):
    agent, _ = scripted(*replies, done(), environment=Environment(**options))
    await agent.run("go")
    return results_of(agent)[:-1]


async def test_read_only_calls_overlap_others_do_not_and_results_keep_their_order():
    together, second_done, order = threading.Barrier(2), threading.Event(), []

    @tool(read_only=True)
    def read(n: int):
        together.wait(10)
        second_done.wait(10) if n == 1 else order.append(n)
        second_done.set()
        return n

    async def write(n: int):
        await asyncio.sleep(0.01 if n == 3 else 0)
        order.append(n)
        return n

    reply = call("read", n=1) + call("read", n=2) + call("write", n=3) + call("write", n=4)
    assert [m.content for m in await results(reply, tools=[read, write])] == ["1", "2", "3", "4"]
    assert order == [2, 3, 4]


async def test_a_result_is_recorded_before_its_end_event_and_before_the_next_write():
    def count():
        return len(results_of(agent))

    seen = []
    environment = Environment(
        [count], on_event=lambda e: isinstance(e, ToolCallEnd) and seen.append(count())
    )
    agent, _ = scripted(call("count") * 2, done(), environment=environment)
    await agent.run("go")
    assert [m.content for m in results_of(agent)[:2]] == ["0", "1"]
    assert seen == [1, 2, 3]


async def test_a_failure_to_record_stops_the_round_and_still_offers_every_result():
    ran, offered = [], []

    def write():
        ran.append(1)

    def record(message):
        offered.append(message.content)
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        await run_calls(Environment([write]), [ToolCall("write")] * 2, record)
    assert (ran, offered) == ([1], ["Done.", notes.NOT_RUN])


async def test_a_finish_beside_other_calls_is_turned_back():
    early, echoed = await results(done("early") + call("echo", text="a"), tools=[echo])
    assert (early.content, early.is_error, echoed.content) == (notes.FINISH_LATER, True, "a")


async def test_stop_run_ends_the_turn_and_later_calls_do_not_run():
    def stop():
        return ToolResult("Booked.", stop_run=True, value=7)

    agent, _ = scripted(call("stop") + call("echo", text="a"), tools=[stop, echo])
    result = await agent.run("go")
    assert (result.reason, result.text, result.output) == ("stopped", "Booked.", 7)
    assert results_of(agent)[1].content == notes.NOT_RUN


@pytest.mark.parametrize(
    ("error", "text"),
    [
        (ToolError("No such city."), "No such city."),
        (KeyError("k"), "KeyError: 'k'"),
        (SystemExit(2), "SystemExit: 2"),
        (TimeoutError("own"), "TimeoutError: own"),
        (asyncio.CancelledError("own"), "CancelledError: own"),
    ],
)
async def test_whatever_a_tool_raises_is_an_error_result(error, text):
    def fail():
        raise error

    [result] = await results(call("fail"), tools=[fail])
    assert (result.content, result.is_error) == (text, True)


async def test_unknown_tools_and_bad_arguments_are_error_results():
    first, second = await results(call("ecko", text="a"), call("echo"), tools=[echo])
    assert first.is_error
    assert "echo" in first.content
    assert second.is_error
    assert "text" in second.content


async def test_an_undecodable_file_name_can_still_be_sent():
    def name():
        return b"caf\xe9".decode("utf-8", "surrogateescape")

    assert (await results(call("name"), tools=[name]))[0].content.encode() == rb"caf\udce9"


async def test_a_timeout_leaves_a_sync_tool_behind_and_tells_it():
    release, contexts = threading.Event(), []

    def hang(context: ToolContext):
        contexts.append(context)
        release.wait(10)

    [result] = await results(call("hang"), tools=[hang], limits=Limits(tool_timeout=0.05))
    release.set()
    assert "outcome unknown" in result.content
    assert all(context.cancelled for context in contexts)


async def test_a_tool_that_swallows_a_cancel_does_not_keep_the_turn_alive():
    async def stubborn():
        agent.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(10)
        return "cleaned up"

    agent, _ = scripted(call("stubborn") * 2, done(), tools=[stubborn])
    assert (await agent.run("go")).reason == "cancelled"
    assert [m.content for m in results_of(agent)] == ["cleaned up", notes.NOT_RUN]


async def test_output_from_a_thread_arrives_between_start_and_end():
    def talk(context: ToolContext):
        context.output("a")
        context.output("b")

    agent, _ = scripted(call("talk"), done(), tools=[talk])
    kinds = [e.type for e in await events_of(agent) if e.type.startswith("tool")]
    assert kinds[:4] == ["tool_call_start", *["tool_output_delta"] * 2, "tool_call_end"]


@pytest.mark.parametrize(
    ("hook", "text"),
    [
        (lambda call: None, "a"),
        (lambda call: evolve(call, arguments={"text": "b"}), "b"),
        (lambda call: call.arguments.update(text="c"), "c"),
        (lambda call: "not today", "Refused: not today"),
        (lambda call: False, "Refused: this call is not allowed."),
        (lambda call: 1 / 0, "ZeroDivisionError"),
        (lambda call: evolve(call, arguments={}), "Invalid call to echo."),
        (lambda call: ToolCall("converse", {"message": "m"}), "Only the model"),
    ],
)
async def test_before_tool_allows_rewrites_or_refuses(hook, text):
    environment = Environment([echo], before_tool=hook)
    agent, _ = scripted(call("echo", text="a"), done(), environment=environment)
    await agent.run("go")
    assert results_of(agent)[0].content.startswith(text)
    assert agent.memory.all()[1].calls[0].arguments == {"text": "a"}


async def test_after_tool_hooks_chain():
    async def shout(call, result):
        return result.content.upper()

    hooks = [shout, lambda call, result: None, lambda call, result: evolve(result, is_error=True)]
    [result] = await results(call("echo", text="a"), tools=[echo], after_tool=hooks)
    assert (result.content, result.is_error) == ("A", True)


async def test_a_broken_after_hook_withholds_the_result_and_says_that_the_tool_ran():
    [result] = await results(
        call("echo", text="secret"), tools=[echo], after_tool=lambda call, r: int(r.content)
    )
    assert result.content.startswith("The tool ran")
    assert "secret" not in result.content


@pytest.mark.parametrize("first", [done("early"), "early"])
async def test_incomplete_work_sends_the_model_back(first):
    left = [None, "Run the tests."]
    environment = Environment(incomplete_work=left.pop)
    agent, provider = scripted(first, done("late"), environment=environment, allow_text=True)
    assert (await agent.run("go")).text == "late"
    assert "Run the tests." in provider.requests[1].messages[-1].content


async def test_call_runs_one_tool_raw_and_uncut_through_the_hooks():
    def big(context: ToolContext):
        return "x" * 100_000 if context.raw else ""

    seen = []
    environment = Environment([big], before_tool=seen.append)
    assert len((await environment.call("big")).content) == 100_000
    assert [each.name for each in seen] == ["big"]
    assert (await environment.call("task_completion", {"result": "r"})).is_error


@pytest.mark.parametrize(
    "options", [{"before_tool": "f"}, {"on_event": 3}, {"budget": 5}, {"tasks": ["a"]}]
)
def test_a_wrong_argument_is_refused_at_once(options):
    with pytest.raises(ConfigError):
        Environment(**options)


async def test_logs_hold_calls_results_and_decisions_but_no_values():
    def refuse_second(call):
        return f"I saw {call.arguments}" if call.arguments["text"] == "sk-2" else None

    options = {"tools": [echo], "before_tool": refuse_second, "approval": Approval(allow="echo")}
    structlog.configure()
    try:
        with structlog.testing.capture_logs() as records:
            await results(call("echo", text="sk-1"), call("echo", text="sk-2"), **options)
    finally:
        structlog.reset_defaults()
    assert {"tool_call", "tool_result"} <= {record["event"] for record in records}
    assert [r["decision"] for r in records if r["event"] == "policy"] == ["allow", "refuse"]
    assert "sk-" not in str(records)


async def test_bytes_are_read_as_text_and_an_iterator_is_named():
    def command(context: ToolContext):
        context.output("é".encode())
        return b"one\n\xff"

    def search():
        return map(str, range(3))

    agent, _ = scripted(call("command"), call("search"), done(), tools=[command, search])
    events = await events_of(agent)
    assert [event.text for event in events if event.type == "tool_output_delta"] == ["é"]
    text, fault, _ = results_of(agent)
    assert text.content == "one\n\\xff"
    assert fault.is_error and "must return a list" in fault.content
