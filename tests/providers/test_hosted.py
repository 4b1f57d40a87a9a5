"""What is particular to OpenAI, Anthropic and Gemini."""

import json

import pytest
from attrs import evolve

from forge import DefaultAgent
from forge.errors import AuthenticationError, ModelNotFoundError, ProviderError
from forge.messages import Message
from forge.providers import Retry, create_provider
from tests.model_server import Answer
from tests.providers.asking import (
    CLAUDE,
    GEMINI,
    HELLO,
    HOSTED,
    OPENAI,
    TWO_CALLS,
    WEATHER,
    answered,
    ask,
    events,
    refusal,
    turns_of,
    weather,
)
from tests.providers.vendor_streams import SIGNATURE
from tests.scripting import call, done

OLD_CLAUDE = "anthropic:claude-sonnet-4-5-20250929"
THOUGHTFUL = Answer("Looking.", "Two cities.", TWO_CALLS)
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
every_vendor = pytest.mark.parametrize("model", HOSTED)


def signatures(server):
    return [request.raw.count(SIGNATURE.encode()) for request in server.requests]


def gemini(**thinking):
    return {"generationConfig": {"thinkingConfig": thinking}}


@pytest.mark.parametrize(
    ("model", "key", "url", "header", "path"),
    [
        (OPENAI, "OPENAI", "OPENAI", "authorization", "/v1/responses"),
        (CLAUDE, "ANTHROPIC", "ANTHROPIC", "x-api-key", "/v1/messages"),
        (GEMINI, "GEMINI", "GOOGLE_GEMINI", "x-goog-api-key", "/v1beta/models/gemini-3.5-flash:"),
        (GEMINI, "GOOGLE", "GOOGLE_GEMINI", "x-goog-api-key", "/v1beta/models/gemini-3.5-flash:"),
    ],
)
async def test_the_usual_variables_are_read(model, key, url, header, path, serve, monkeypatch):
    server = serve(["a"])
    monkeypatch.setenv(f"{key}_API_KEY", "the-key\n")
    monkeypatch.setenv(f"{url}_BASE_URL", server.url)
    provider = create_provider(model)
    assert server.url in repr(provider)
    await ask(provider)
    assert server.requests[0].headers[header].endswith("the-key")
    assert server.requests[0].path.startswith(path)


async def test_a_vendors_key_goes_to_no_other_server(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-key")
    provider, server = connect("compat:m", "a")
    await ask(provider)
    assert "authorization" not in server.requests[0].headers


@every_vendor
async def test_a_missing_key_is_named_before_any_request(model, serve):
    server, vendor = serve(), type(create_provider(model))

    class AtHome(vendor):
        """Has the test's server as the vendor's own address."""

        _backend = evolve(vendor._backend, url=server.url)

    with pytest.raises(AuthenticationError, match=r"Set \w+_API_KEY"):
        await ask(AtHome("m"))
    assert server.connections == 0


@pytest.mark.parametrize(
    ("model", "effort", "expected"),
    [
        (OPENAI, "xhigh", {"reasoning": {"effort": "xhigh", "summary": "auto"}}),
        (OPENAI, "none", {"reasoning": {"effort": "none"}}),
        ("openai:gpt-4.1", "high", {"reasoning": None, "include": None}),
        (CLAUDE, "max", {"thinking": ADAPTIVE, "output_config": {"effort": "max"}}),
        (CLAUDE, "minimal", {"thinking": ADAPTIVE, "output_config": {"effort": "low"}}),
        (CLAUDE, "none", {"thinking": None, "output_config": {"effort": "low"}}),
        (OLD_CLAUDE, "medium", {"thinking": {"type": "enabled", "budget_tokens": 8192}}),
        (OLD_CLAUDE, "max", {"thinking": {"type": "enabled", "budget_tokens": 16_000}}),
        (OLD_CLAUDE, "none", {"thinking": None, "output_config": None}),
        ("anthropic:claude-3-5-haiku", "high", {"thinking": None}),
        (GEMINI, "high", gemini(includeThoughts=True, thinkingLevel="HIGH")),
        (GEMINI, "none", gemini(includeThoughts=False, thinkingLevel="MINIMAL")),
        ("google:gemini-2.5-flash", "none", gemini(includeThoughts=False, thinkingBudget=0)),
        ("google:gemini-2.5-pro", "none", gemini(includeThoughts=False, thinkingBudget=1024)),
    ],
)
async def test_effort_is_put_in_the_vendors_terms(model, effort, expected, connect):
    provider, server = connect(model, "a")
    await ask(provider, reasoning_effort=effort)
    body = server.requests[0].body
    body.get("generationConfig", {}).pop("maxOutputTokens", None)
    assert {name: body.get(name) for name in expected} == expected


@pytest.mark.parametrize(
    ("model", "effort", "sent"),
    [
        (OPENAI, None, set()),
        (OPENAI, "none", {"temperature", "top_p"}),
        ("openai:gpt-4.1", None, {"temperature", "top_p"}),
        (CLAUDE, None, set()),
        (OLD_CLAUDE, None, {"temperature"}),
        (OLD_CLAUDE, "low", set()),
    ],
)
async def test_sampling_goes_only_to_models_that_take_it(model, effort, sent, connect):
    settings = {"temperature": 0, "top_p": 0.5, "seed": 1, "reasoning_effort": effort}
    provider, server = connect(model, "a", **settings)
    await ask(provider)
    assert server.requests[0].body.keys() & {"temperature", "top_p", "seed"} == sent


@pytest.mark.parametrize(("model", "choice"), [(CLAUDE, None), (OLD_CLAUDE, {"type": "any"})])
async def test_a_call_is_forced_only_where_claude_allows_it(model, choice, connect):
    provider, server = connect(model, "a")
    await ask(provider, tools=[WEATHER], tool_choice="required")
    assert server.requests[0].body.get("tool_choice") == choice


async def test_openai_keeps_the_effort_when_only_summaries_are_refused(connect):
    refused = refusal("Your organization must be verified for summaries", param="reasoning.summary")
    provider, server = connect(OPENAI, refused, "a", reasoning_effort="low")
    await ask(provider)
    body = server.requests[1].body
    assert (body["reasoning"], body["store"]) == ({"effort": "low"}, False)


async def test_anthropic_gets_cache_markers_that_do_not_move_the_history(connect):
    provider, server = connect(CLAUDE, THOUGHTFUL, "Wet")
    await DefaultAgent(provider, tools=[weather], system_prompt="Be brief.").run("Weather?")
    for body in (request.body for request in server.requests):
        assert body["system"][-1]["cache_control"] == body["cache_control"] == {"type": "ephemeral"}
        assert "cache_control" not in str(body["messages"])


@every_vendor
@pytest.mark.parametrize("first", [THOUGHTFUL, Answer("Wet", "No calls.")])
async def test_an_agent_replays_signatures(model, first, connect):
    provider, server = connect(model, first, "a", "b")
    agent = DefaultAgent(provider, tools=[weather])
    await agent.run("Weather?")
    await agent.run("Sure?")
    assert signatures(server) == [0, *[1] * (len(server.requests) - 1)]


@every_vendor
async def test_a_signature_survives_storage_but_no_edit_and_no_change_of_model(model, connect):
    provider, server = connect(model, THOUGHTFUL, *"abcde")
    said, *results = answered(await ask(provider))
    stored = evolve(said, provider_data=json.loads(json.dumps(said.provider_data, sort_keys=True)))
    other_calls = [evolve(call, arguments={"city": "Rome"}) for call in said.calls]
    for message in (stored, evolve(said, content="Edited"), evolve(said, calls=other_calls)):
        await ask(provider, [*HELLO, message, *results])
    await ask(create_provider(f"{model}-other", base_url=server.url), [*HELLO, said, *results])
    assert signatures(server) == [0, 1, 0, 0, 0]
    assert all(b"Lima" in request.raw for request in (server.requests[1], server.requests[4]))


@every_vendor
async def test_a_signature_that_is_refused_is_dropped_for_good(model, connect):
    stale = refusal("The signature is bound to a different conversation")
    provider, server = connect(model, THOUGHTFUL, stale, Answer("Wet", "Anew."), "b")
    messages = [*HELLO, *answered(await ask(provider))]
    messages += answered(await ask(provider, messages))
    await ask(provider, [*messages, *HELLO])
    assert signatures(server) == [0, 1, 0, 1]


@pytest.mark.parametrize("change", ["pruning", "system prompt", "tools"])
async def test_claude_gets_no_thought_whose_past_has_changed(change, connect):
    provider, server = connect(CLAUDE, THOUGHTFUL, Answer("a", "Anew."), "b")
    earlier = [Message("user", "Earlier"), Message("assistant", "Yes")]
    messages = [*earlier, *HELLO, *answered(await ask(provider, [*earlier, *HELLO]))]
    tools = [WEATHER] if change == "tools" else []
    if change != "tools":
        messages = messages[2:] if change == "pruning" else [Message("system", "New"), *messages]
    messages += answered(await ask(provider, messages, tools=tools))
    await ask(provider, [*messages, *HELLO], tools=tools)
    assert signatures(server) == [0, 0, 1] and b"Anew." in server.requests[2].raw


async def test_an_older_claude_thinks_again_only_from_the_next_turn(connect):
    provider, server = connect(OLD_CLAUDE, THOUGHTFUL, *"abc", reasoning_effort="low")
    exchange = answered(await ask(provider))
    await ask(provider, [*HELLO, *exchange])
    pruned = [Message("user", "Summary"), *exchange]
    await ask(provider, [*pruned, *answered(await ask(provider, pruned)), *HELLO])
    assert ["thinking" in request.body for request in server.requests] == [True, True, False, True]


async def test_gemini_takes_another_models_calls(connect):
    reply = await ask(connect(CLAUDE, THOUGHTFUL)[0])
    provider, server = connect(GEMINI, "a")
    said, first, second = answered(reply)
    await ask(provider, [*HELLO, said, evolve(second, is_error=True), first])
    _, model_turn, results = turns_of(server.requests[0])
    stand_ins = [part.get("thoughtSignature") for part in model_turn["parts"]]
    assert stand_ins == [None, "skip_thought_signature_validator", None]
    responses = [part["functionResponse"]["response"] for part in results["parts"]]
    assert responses == [{"output": "Rain"}, {"error": "Rain"}]


async def test_gemma_is_taught_calls_as_text_and_gets_no_system_role(connect):
    provider, server = connect("google:gemma-3-27b-it", call("weather", city="Oslo"), done())
    await DefaultAgent(provider, tools=[weather], system_prompt="Be brief.").run("Rain?")
    body = server.requests[1].body
    assert not {"tools", "systemInstruction"} & set(body)
    first, _, results = (turn["parts"][0]["text"] for turn in body["contents"])
    assert "Be brief." in first and first.endswith("Rain?")
    assert "Rain in Oslo" in results


async def test_a_model_without_function_calling_gets_advice_that_helps(connect):
    provider, _ = connect(GEMINI, refusal("Function calling is not enabled for this model"))
    with pytest.raises(ProviderError, match='protocol="xml"'):
        await ask(provider, tools=[WEATHER])


async def test_gemini_gets_its_own_call_ids_back(connect):
    part = {"functionCall": {"name": "weather", "id": "theirs"}}
    stream = events({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})
    provider, server = connect(GEMINI, stream, "a")
    await ask(provider, [*HELLO, *answered(await ask(provider))])
    assert turns_of(server.requests[1])[2]["parts"][0]["functionResponse"]["id"] == "theirs"


@pytest.mark.parametrize(
    ("model", "reply", "said", "retried"),
    [
        (OPENAI, Answer(finish="content_filter"), "withheld", False),
        (OPENAI, events({"type": "error", "code": "server_error", "message": "Oh"}), "Oh", True),
        (OPENAI, events({"response": {"error": {"message": "Failed"}}}), "Failed", True),
        (CLAUDE, Answer(finish="refusal"), "withheld", False),
        (CLAUDE, Answer(calls=TWO_CALLS, finish="schema_enforcement_failed"), "again", True),
        (GEMINI, Answer(finish="SAFETY"), "SAFETY", False),
        (GEMINI, Answer(finish="OTHER"), "OTHER", True),
        (GEMINI, events({"promptFeedback": {"blockReason": "BLOCKLIST"}}), "BLOCKLIST", False),
    ],
)
async def test_a_reply_that_ends_badly_is_an_error(model, reply, said, retried, connect):
    with pytest.raises(ProviderError, match=said) as caught:
        await ask(connect(model, reply)[0])
    assert (Retry().delay(caught.value, 1) is not None) is retried


async def test_gemini_hears_of_a_call_that_it_garbled(connect):
    provider, server = connect(GEMINI, Answer(finish="MALFORMED_FUNCTION_CALL"), "Wet")
    assert (await DefaultAgent(provider).run("Weather?")).text == "Wet"
    assert b"could not be read" in server.requests[1].raw


@pytest.mark.parametrize(
    ("model", "path", "window", "output"),
    [
        ("anthropic:new", "/v1/models/new", "max_input_tokens", "max_tokens"),
        ("google:new", "/v1beta/models/new", "inputTokenLimit", "outputTokenLimit"),
    ],
)
async def test_limits_come_from_the_vendor_or_else_the_profile(
    model, path, window, output, connect
):
    async def described(answer):
        return await connect(model, routes={path: answer})[0].describe()

    info = await described({window: 5000, output: 600})
    assert (info.context_window, info.max_output_tokens) == (5000, 600)
    assert (await described(refusal(f"GET {path} not found", 404))).context_window >= 200_000
    with pytest.raises(ModelNotFoundError):
        await described(refusal("models/new is not found", 404))
