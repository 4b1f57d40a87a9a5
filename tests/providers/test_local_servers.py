"""What is particular to Ollama and to the Chat Completions servers."""

import pytest

from forge import DefaultAgent
from forge.errors import ModelNotFoundError, ProviderError
from forge.messages import ToolCall, ToolSpec
from forge.providers import create_provider
from tests.model_server import Answer, Raw
from tests.providers.asking import (
    CITY,
    HELLO,
    TWO_CALLS,
    answered,
    ask,
    events,
    refusal,
    weather,
)
from tests.scripting import call, done, events_of


def shown(trained, parameters=""):
    facts = {"general.architecture": "qwen", "qwen.context_length": trained}
    return {"/api/show": {"model_info": facts, "parameters": parameters}}


async def test_ollama_gets_one_window_and_may_never_truncate(connect):
    provider, server = connect("ollama:m", call("weather", city="Oslo"), done(), done())
    agent = DefaultAgent(provider, tools=[weather])
    await agent.run("Weather?")
    await agent.run("word " * 500)
    sent = [request.body for request in server.requests]
    fixed = [(body["options"]["num_ctx"], body["truncate"], body["shift"]) for body in sent]
    assert fixed == [(8192, False, False)] * 3


@pytest.mark.parametrize(
    ("routes", "settings", "window"),
    [
        (shown(262_144), {}, 16_384),
        (shown(2048), {}, 2048),
        (shown(262_144, "top_k 20\nnum_ctx   40000"), {}, 40_000),
        (shown(262_144, "num_ctx 40000"), {"context_window": 5000}, 5000),
        (shown(262_144), {"options": {"num_ctx": 6000}}, 6000),
        (shown(4096), {"context_window": 99_999}, 4096),
        ({"/api/show": {}}, {}, 8192),
    ],
)
async def test_ollamas_window_is_what_the_agent_is_told(routes, settings, window, connect):
    provider, server = connect("ollama:m", "a", routes=routes, **settings)
    await ask(provider)
    assert (await provider.describe()).context_window == window
    assert server.requests[0].body["options"]["num_ctx"] == window


async def test_ollama_names_the_model_to_pull(connect):
    routes = {"/api/show": Raw({"error": "model 'qwen3:4b' not found"}, 404)}
    with pytest.raises(ModelNotFoundError, match="`ollama pull qwen3:4b`"):
        await connect("ollama:qwen3:4b", routes=routes)[0].describe()


async def test_ollamas_options_go_where_they_belong(connect):
    options = {"keep_alive": "1h", "num_gpu": 0}
    provider, server = connect("ollama:m", "a", temperature=0, seed=1, options=options)
    await ask(provider)
    body = server.requests[0].body
    assert body["keep_alive"] == "1h"
    assert body["options"] == {"num_ctx": 8192, "temperature": 0, "seed": 1, "num_gpu": 0}


@pytest.mark.parametrize(
    ("name", "effort", "think"),
    [
        ("m", "none", False),
        ("m", "low", "low"),
        ("m", "minimal", "low"),
        ("gpt-oss", "none", "low"),
        ("gpt-oss", "max", "high"),
    ],
)
async def test_ollama_maps_effort_to_think(name, effort, think, connect):
    provider, server = connect(f"ollama:{name}", "a", reasoning_effort=effort)
    await ask(provider)
    assert server.requests[0].body["think"] == think


async def test_ollama_gets_references_written_out_and_arguments_as_objects(connect):
    tree = {"type": "object", "properties": {"at": CITY, "next": {"$ref": "#/$defs/Tree"}}}
    schema = {"properties": {"tree": {"$ref": "#/$defs/Tree"}}, "$defs": {"Tree": tree}}
    provider, server = connect("ollama:m", Answer(calls=TWO_CALLS[:1]), "a")
    reply = await ask(provider, tools=[ToolSpec("plant", "", schema)])
    await ask(provider, [*HELLO, *answered(reply)])
    sent = server.requests[0].body["tools"][0]["function"]["parameters"]
    assert "$" not in str(sent) and sent["properties"]["tree"]["properties"]["at"] == CITY
    _, said, result = server.requests[1].body["messages"]
    assert said["tool_calls"][0]["function"]["arguments"] == {"city": "Oslo"}
    assert result["tool_name"] == "weather"


async def test_ollama_gets_the_target_of_a_reference_into_a_list(connect):
    code = {"type": "string", "maxLength": 3}
    properties = {"a": {"anyOf": [code, {"type": "null"}]}, "b": {"$ref": "#/properties/a/anyOf/0"}}
    tool = ToolSpec("convert", "Convert.", {"type": "object", "properties": properties})
    provider, server = connect("ollama:m", "a")

    await ask(provider, tools=(tool,))

    [sent] = server.requests[-1].body["tools"]
    assert sent["function"]["parameters"]["properties"]["b"] == code


@pytest.mark.parametrize("host", ["0.0.0.0:{}", ":{}", "http://127.0.0.1:{}/v1/"])
async def test_ollama_host_is_read_as_people_set_it(host, serve, monkeypatch):
    server = serve(["Found"])
    monkeypatch.setenv("OLLAMA_HOST", host.format(server.port))
    provider = create_provider("ollama:m")
    assert server.url in repr(provider)
    assert (await ask(provider)).text == "Found" and server.requests[0].path == "/api/chat"


@pytest.mark.parametrize(
    ("owner", "window", "constraint"),
    [
        ("llamacpp", 1111, "gbnf"),
        ("vllm", 2222, "gbnf"),
        ("organization_owner", 3333, "json_schema"),
        ("someone", 2222, None),
    ],
)
async def test_compat_recognises_the_server_and_its_window(owner, window, constraint, connect):
    loaded = {"key": "m", "loaded_instances": [{"config": {"context_length": 3333}}]}
    routes = {
        "/v1/models": {"data": [{"id": "m", "owned_by": owner, "max_model_len": 2222}]},
        "/props": {"default_generation_settings": {"n_ctx": 1111}},
        "/api/v1/models": {"models": [loaded]},
    }
    info = await connect("compat:", routes=routes)[0].describe()
    assert (info.name, info.context_window, info.constraint) == ("m", window, constraint)


@pytest.mark.parametrize(
    "listing",
    [
        Raw(b"<p>"),
        Raw(b"[1]"),
        {"data": 3},
        refusal("No", 403),
        refusal("/v1/models not found", 404),
    ],
)
async def test_a_server_that_tells_nothing_still_works(listing, connect):
    provider, _ = connect("compat:m", "Works", routes={"/v1/models": listing})
    assert (await ask(provider)).text == "Works"
    assert (await provider.describe()).context_window == 8192


async def test_a_server_that_is_loading_is_asked_again(connect):
    provider, server = connect("llamacpp:m", routes={"/props": refusal("Loading model", 503)})
    with pytest.raises(ProviderError, match="Loading model"):
        await provider.describe()
    server.routes["/props"] = {"default_generation_settings": {"n_ctx": 512}}
    assert (await provider.describe()).context_window == 512


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/v1/chat/completions"])
async def test_base_url_is_taken_as_people_write_it(path, serve):
    server = serve(["a"])
    await ask(create_provider("compat:m", base_url=f"127.0.0.1:{server.port}{path}"))
    assert server.requests[0].path == "/v1/chat/completions"


def piece(name=None, arguments=None, **where):
    delta = {"tool_calls": [{**where, "function": {"name": name, "arguments": arguments}}]}
    return {"choices": [{"delta": delta}]}


@pytest.mark.parametrize(
    "pieces",
    [
        [piece("ab", "{", index=0), piece("cd", "{", index=1)]
        + [piece(None, "}", index=index) for index in (0, 1)],
        [piece("ab", "{}"), piece("cd", "{}")],
        [piece("ab", "{}", index=0, id="x"), piece("cd", {}, index=0, id="y")],
        [piece("a", index=0), piece("b", "{}", index=0), *[piece("cd", index=1, id="y")] * 2],
    ],
    ids=["interleaved", "no index", "one index", "names split and repeated"],
)
async def test_each_way_to_stream_calls_is_read(pieces, connect):
    stream = events(*pieces, {"choices": [{"finish_reason": "stop"}]})
    reply = await ask(connect("compat:m", stream)[0])
    assert list(reply.attempts) == [ToolCall("ab"), ToolCall("cd")]


async def test_a_server_that_does_not_stream_is_read(connect):
    choice = {"message": {"content": "Whole", "reasoning": "Hm"}, "finish_reason": "stop"}
    reply = await ask(connect("vllm:m", Raw({"choices": [choice]}))[0])
    assert (reply.text, reply.reasoning) == ("Whole", "Hm")


async def test_a_refused_parameter_is_left_out_from_then_on(connect):
    refused = refusal("Unsupported parameter: 'temperature'")
    provider, server = connect("compat:m", refused, "a", "b", temperature=0.2, top_p=0.9)
    assert [(await ask(provider)).text for _ in range(2)] == ["a", "b"]
    assert ["temperature" in request.body for request in server.requests] == [True, False, False]
    assert server.requests[-1].body["top_p"] == 0.9


async def test_a_refused_option_is_the_users_to_change(connect):
    refused = refusal("Unsupported parameter: 'temperature'")
    with pytest.raises(ProviderError, match=r"temperature.*options"):
        await ask(connect("compat:m", refused, options={"temperature": 2})[0])


async def test_a_token_limit_is_renamed_before_it_is_given_up(connect):
    renamed = refusal("'max_tokens' is not supported. Use 'max_completion_tokens'")
    large = refusal("max_completion_tokens is too large")
    provider, server = connect("compat:m", renamed, "a", large, "b", "c")
    for limit in (100, 90_000, 89_000):
        await ask(provider, max_tokens=limit)
    limits = [{k: v for k, v in r.body.items() if k.startswith("max_")} for r in server.requests]
    new_name = [{"max_completion_tokens": limit} for limit in (100, 90_000)]
    assert limits == [{"max_tokens": 100}, *new_name, {}, {}]


@pytest.mark.parametrize(("protocol", "warnings"), [("native", 1), ("auto", 0)])
async def test_a_template_that_cannot_carry_native_calls_is_named(protocol, warnings, connect):
    routes = {"/props": {"chat_template_caps": {"supports_tool_calls": False}}}
    provider, _ = connect("llamacpp:m", done(), routes=routes)
    seen = await events_of(DefaultAgent(provider, protocol=protocol))
    assert (
        sum("does not support tool calls" in getattr(event, "message", "") for event in seen)
        == warnings
    )
