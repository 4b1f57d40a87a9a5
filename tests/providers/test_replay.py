"""Recording a model's replies, and playing them with no server."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forge import ConfigError, DefaultAgent, Environment, Message
from forge.providers import FallbackProvider, FunctionProvider, ReplayProvider, ScriptedProvider
from tests.model_server import Answer, Fault
from tests.providers.asking import AT_ONCE, CLAUDE, EVERY_KIND, ask, weather
from tests.scripting import call, done, events_of, results_of

FORMAT_1 = Path(__file__).with_name("recording-format-1.yaml")
OSLO = call("weather", city="Oslo")


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.delenv("FORGE_RECORD", raising=False)
    return tmp_path / "recordings" / "weather.yaml"


def course_of(events):
    """All but what differs between any two runs."""
    varying = ("timestamp", "conversation_id", "seconds", "call_id", "result")
    return [{k: v for k, v in event.to_dict().items() if k not in varying} for event in events]


async def record(path, *replies, prompt="Weather in Oslo?"):
    provider = ReplayProvider(path, ScriptedProvider(replies), record=True)
    return await DefaultAgent(provider, tools=[weather]).run(prompt)


@pytest.mark.parametrize("protocol", ["json", "native"])
@pytest.mark.parametrize("model", EVERY_KIND)
async def test_a_replay_gives_the_same_events_and_asks_no_server(model, protocol, connect, path):
    replies = [Answer(OSLO, "Hm."), done("It is wet in Oslo today.")]
    if protocol == "native":
        finish = ("task_completion", {"result": "It is wet in Oslo today."})
        replies = [Answer("", "Hm.", (("weather", {"city": "Oslo"}),)), Answer(calls=(finish,))]
    real, server = connect(model, *replies, api_key="sk-very-secret")
    runs = []
    for source in (real, model):
        provider = ReplayProvider(path, source, record=source is real)
        agent = DefaultAgent(provider, tools=[weather], protocol=protocol)
        runs.append(await events_of(agent, "Weather in Oslo?"))
    assert runs[1][-1].result.text == "It is wet in Oslo today."
    assert course_of(runs[0]) == course_of(runs[1])
    assert len(server.requests) == 2
    assert not re.search("sk-very|127.0.0.1|signature|provider_data", path.read_text("utf-8"))


async def test_the_first_format_keeps_playing():
    provider = ReplayProvider(FORMAT_1, "ollama:m", record=False)
    first = [Message("system", "Be brief.\nBe kind."), Message("user", "Hello.")]
    assert (await ask(provider, first, temperature=0)).text == "Hello\nto you."
    reply = await ask(provider, [*first, Message("user", "Weather?")])
    assert [(call.name, call.arguments) for call in reply.calls] == [("weather", {"city": "Oslo"})]
    assert (await provider.describe()).context_window == 4096


async def test_the_file_says_each_thing_once_and_is_the_same_each_time(path):
    await record(path, OSLO, done("Wet"))
    text = path.read_text("utf-8")
    assert text.startswith("forge_recording: 1\n")
    assert text.count("Weather in Oslo?") == text.count("The forecast.") == 1
    await record(path, OSLO, done("Wet"))
    assert path.read_text("utf-8") == text


@given(
    st.text(st.characters() | st.sampled_from("\n\r \t\x85\u2028\xa0\ufeff\ud800#:-"), min_size=1)
)
async def test_any_text_is_kept_as_it_was_written(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    messages = [Message("user", text)]
    await ask(ReplayProvider(path, FunctionProvider(lambda _: text), record=True), messages)
    assert (await ask(ReplayProvider(path, "ollama:m", record=False), messages)).text == text


async def test_a_changed_request_fails_with_a_diff_and_the_way_to_record(path):
    await record(path, OSLO, done("Wet"))
    agent = DefaultAgent(ReplayProvider(path, "ollama:m"), tools=[weather])
    with pytest.raises(ConfigError) as failure:
        await agent.run("Weather in Lima?")
    heading, *diff = str(failure.value).splitlines()
    assert str(path) in heading
    assert "FORGE_RECORD=1" in heading
    assert [line for line in diff[2:] if line[0] in "+-"] == [
        "-  content: Weather in Oslo?",
        "+  content: Weather in Lima?",
    ]


async def test_the_diff_is_of_a_subagents_request_if_that_changed_first(path):
    async def run(model, instructions):
        clerk = DefaultAgent(model, system_prompt=instructions).as_tool("clerk", "Looks up.")
        environment = Environment([clerk], on_tool_error=lambda call, error: None)
        await DefaultAgent(model, environment=environment).run("Go")

    real = ScriptedProvider([call("clerk", task="Look."), done("Found"), done()])
    await run(ReplayProvider(path, real, record=True), "Be brief.")
    with pytest.raises(ConfigError, match=r"- +Be brief\.\n\+ +Be thorough\."):
        await run(ReplayProvider(path, real), "Be thorough.")


async def test_requests_may_come_in_any_order_and_each_reply_is_played_once(path, monkeypatch):
    one, two = [Message("user", "One")], [Message("user", "Two")]
    monkeypatch.setenv("FORGE_RECORD", "1")
    recorder = ReplayProvider(path, ScriptedProvider(["a", "b", "c"]))
    for messages in (one, one, two):
        await ask(recorder, messages)
    player = ReplayProvider(path, "ollama:m", record=False)
    assert [(await ask(player, messages)).text for messages in (two, one, one)] == ["c", "a", "b"]
    with pytest.raises(ConfigError, match="have been played"):
        await ask(player, one)


async def test_a_key_that_a_tool_or_the_model_shows_is_not_written(path, connect, monkeypatch):
    keys = "sk-given-in-code-1234 sk-from-the-environment"
    monkeypatch.setenv("OPENAI_API_KEY", keys.split()[1])

    def settings() -> str:
        """The settings."""
        return keys

    real, _ = connect("compat:m", call("settings"), done(keys), api_key=keys.split()[0])
    await DefaultAgent(ReplayProvider(path, real, record=True), tools=[settings]).run("Go")
    assert "sk-" not in path.read_text("utf-8")
    result = await DefaultAgent(ReplayProvider(path, real), tools=[settings]).run("Go")
    assert result.text == "*** ***"


async def test_a_reply_that_forge_stopped_is_stopped_at_the_same_place(path):
    await record(
        path, f"{OSLO}\n<tool_result>Sun</tool_result> So it is dry and warm.", done("Wet")
    )
    assert "stopped: true" in path.read_text("utf-8")
    agent = DefaultAgent(ReplayProvider(path, "ollama:m"), tools=[weather])
    assert (await agent.run("Weather in Oslo?")).text == "Wet"


async def test_a_refusal_is_played_and_a_passing_fault_is_not(path, connect):
    refused = Fault("status", status=400, message="bad grammar")
    real, _ = connect("llamacpp:m", Fault("cut", "It is"), refused, done("Wet"))
    await DefaultAgent(ReplayProvider(path, real, record=True), retry=AT_ONCE).run("Go")
    assert "127.0.0.1" not in path.read_text("utf-8")
    events = await events_of(DefaultAgent(ReplayProvider(path, "llamacpp:m")), "Go")
    assert events[-1].result.text == "Wet"
    assert [event.type for event in events if event.type in ("retry", "warning")] == ["warning"]


async def test_the_random_id_of_a_cut_output_does_not_change_a_request(path):
    def log() -> str:
        """The log."""
        return "".join(f"line {number}\n" for number in range(9000))

    def complete(messages):
        if "offset " in messages[-1].content and "line 4500" in messages[-1].content:
            return done("Found")
        reference = re.search(r'id "(\w+)"', messages[-1].content)
        return (
            call("read_output", id=reference[1], search="line 4500") if reference else call("log")
        )

    for is_recording in (True, False):
        provider = ReplayProvider(path, FunctionProvider(complete), record=is_recording)
        agent = DefaultAgent(provider, tools=[log])
        assert (await agent.run("Go")).text == "Found"
        assert "line 4500" in results_of(agent)[1].content


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "no recording at .* FORGE_RECORD=1"),
        ("", "damaged"),
        ("a: [", "damaged"),
        ("forge_recording: 1\nmodel: {}\ncalls: [{request: {}}]", "damaged"),
        ("forge_recording: 2", "format 2, .* Upgrade"),
    ],
)
def test_a_file_that_cannot_be_played(path, text, words):
    if text is not None:
        path.parent.mkdir()
        path.write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=words) as failure:
        ReplayProvider(path, CLAUDE)
    assert "\n" not in str(failure.value)


def test_mistakes(path):
    with pytest.raises(ConfigError, match="recording's path"):
        ReplayProvider(ScriptedProvider([]), path)
    with pytest.raises(ConfigError, match="True, False or None, not '0'"):
        ReplayProvider(path, "ollama:m", record="0")
    with pytest.raises(ConfigError, match="cannot record a FallbackProvider"):
        ReplayProvider(path, FallbackProvider("ollama:a", "ollama:b"))
