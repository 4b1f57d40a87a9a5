"""What every provider that speaks HTTP does when a request fails."""

import logging
import socket
import time
import traceback
from email.utils import formatdate

import pytest
import structlog

from forge import DefaultAgent
from forge.errors import (
    AuthenticationError,
    ConfigError,
    ContextOverflowError,
    ModelNotFoundError,
    ProviderError,
)
from forge.events import RetryEvent, WarningEvent
from forge.providers import Retry, create_provider
from tests.model_server import Fault, Raw
from tests.providers.asking import AT_ONCE, EVERY_FORMAT, ask, events, refusal, weather
from tests.scripting import call, done, events_of

KEY = "sk-not-a-real-key"
every_format = pytest.mark.parametrize("model", EVERY_FORMAT)


async def failure(provider):
    with pytest.raises(ProviderError) as caught:
        await ask(provider)
    assert str(caught.value).isprintable() and len(str(caught.value)) < 500
    return caught.value


async def test_errors_have_a_class_a_cause_and_a_fix(model, connect):
    provider, server = connect(model)
    for status, said, kind, fix in [
        (401, "Wrong key", AuthenticationError, "_API_KEY or api_key"),
        (404, "model 'x' not found", ModelNotFoundError, "ollama pull|lms load|model's name"),
        (400, "prompt is too long", ContextOverflowError, "Shorten the prompt"),
        (402, "Pay up", ProviderError, "credit"),
        (404, "No such page", ProviderError, "Check base_url"),
        (400, "Odd\n\x1b[2J" + "x" * 9000, ProviderError, "settings"),
    ]:
        server.replies.append(Fault("status", status=status, message=said))
        error = await failure(provider)
        assert (type(error), error.status, Retry().delay(error, 1)) == (kind, status, None)
        assert server.url in str(error) and said[:3] in str(error)
        assert any(words in str(error) for words in fix.split("|"))


@pytest.mark.parametrize(
    ("status", "error", "kind", "retried"),
    [
        (400, {"type": "exceed_context_size_error"}, ContextOverflowError, False),
        (400, "request exceeds the available context size", ContextOverflowError, False),
        (400, "the input is longer than the context length", ContextOverflowError, False),
        (400, {"message": "maximum context length is 9 tokens"}, ContextOverflowError, False),
        (400, {"message": "exceeds the maximum number of tokens"}, ContextOverflowError, False),
        (200, {"code": "context_length_exceeded"}, ContextOverflowError, False),
        (200, "Trying to keep the first 9000 tokens", ContextOverflowError, False),
        (200, "Context size has been exceeded", ContextOverflowError, False),
        (413, {"type": "request_too_large"}, ContextOverflowError, False),
        (400, {"message": "API key not valid"}, AuthenticationError, False),
        (404, {"type": "not_found_error", "message": "model: x"}, ModelNotFoundError, False),
        (429, {"code": "insufficient_quota"}, ProviderError, False),
        (429, {"code": "project_spend_limit_exceeded"}, ProviderError, False),
        (500, {"message": "Failed to parse tool call arguments"}, ProviderError, False),
        (200, {"type": "invalid_request_error"}, ProviderError, False),
        (500, {"code": 500, "message": "Context size has been exceeded"}, ProviderError, True),
        (503, {"message": "Loading model"}, ProviderError, True),
        (429, {"code": "slow_down"}, ProviderError, True),
        (200, {"type": "overloaded_error"}, ProviderError, True),
        (200, {"code": 429, "status": "RESOURCE_EXHAUSTED"}, ProviderError, True),
    ],
)
async def test_each_servers_wording_is_understood(status, error, kind, retried, connect):
    reply = events({"error": error}) if status == 200 else Raw({"error": error}, status)
    found = await failure(connect("compat:m", reply)[0])
    assert (type(found), Retry().delay(found, 1) is not None) == (kind, retried)


async def test_a_refused_connection_is_named_and_not_retried(model):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        error = await failure(create_provider(model, base_url=url))
    assert url in str(error) and "connection refused" in str(error) and "base_url" in str(error)
    assert error.retryable is False


@every_format
async def test_nothing_runs_or_is_stored_from_a_stream_that_broke_off(model, connect):
    faults = [
        Fault(k, call("weather", city="Oslo")) for k in ("reset", "cut", "malformed", "error")
    ]
    provider, server = connect(model, *faults, done("Whole"))
    retry = Retry(4, base_delay=0)
    agent = DefaultAgent(provider, tools=[weather], protocol="xml", retry=retry)
    seen = await events_of(agent)
    assert seen[-1].result.text == "Whole"
    assert "Oslo" not in repr(agent.memory.all())
    assert len({request.raw for request in server.requests}) == 1
    assert 3 <= sum(isinstance(event, RetryEvent) for event in seen) <= 4  # A reset may lose all.


@every_format
async def test_retries_end_and_the_agent_can_run_again(model, connect):
    busy = Fault("status", status=429, headers={"retry-after": "0.01"})
    provider, _ = connect(model, busy, Fault("status", status=503), busy, done("Later"))
    agent = DefaultAgent(provider, protocol="xml", retry=Retry(2, base_delay=0))
    seen = await events_of(agent)
    assert [event.delay for event in seen if isinstance(event, RetryEvent)] == [0.01, 0]
    assert seen[-1].result.reason == "error" and "Try again later" in seen[-1].result.text
    assert (await agent.run("Again")).text == "Later"


@every_format
async def test_an_overflow_prunes_and_asks_again(model, connect):
    long, too_long = done("word " * 300), refusal("prompt is too long")
    provider, server = connect(model, long, long, long, too_long, done("Fits"))
    agent = DefaultAgent(provider, protocol="xml")
    for _ in range(3):
        await agent.run("More")
    assert (await agent.run("More")).text == "Fits"
    assert len(server.requests[-1].raw) < len(server.requests[-2].raw)


@pytest.mark.parametrize(
    ("model", "field"),
    [
        ("llamacpp:m", "grammar"),
        ("vllm:m", "structured_outputs"),
        ("lmstudio:m", "response_format"),
        ("ollama:m", "format"),
    ],
)
async def test_a_rejected_constraint_is_given_up_with_a_warning(model, field, connect):
    provider, server = connect(model, refusal("failed to parse grammar"), done("a"), done("b"))
    agent = DefaultAgent(provider, protocol="json", constrain=True)
    seen = await events_of(agent)
    assert any("grammar" in event.message for event in seen if isinstance(event, WarningEvent))
    assert (seen[-1].result.text, (await agent.run("Again")).text) == ("a", "b")
    assert [field in request.body for request in server.requests] == [True, False, False]


@every_format
async def test_secrets_are_never_shown_or_logged(model, serve, caplog):
    caplog.set_level(logging.DEBUG)
    echo = f"Bad key {KEY}, token t0ken-in-query"
    server = serve([Fault("error", message=echo), Fault("status", status=401, message=echo)])
    provider = create_provider(model, base_url=f"{server.url}?k=t0ken-in-query", api_key=KEY)
    seen, agent = [], DefaultAgent(provider, retry=AT_ONCE)
    try:
        with structlog.testing.capture_logs() as logs:
            structlog.configure()
            seen += await events_of(agent)
    finally:
        structlog.reset_defaults()
    server.replies.append(Fault("status", status=401, message=echo))
    shown = [logs, seen, provider, caplog.text, traceback.format_exception(await failure(provider))]
    assert logs and "Bad key ***" in str(seen)
    assert KEY not in str(shown) and "t0ken" not in str(shown)
    assert sum(KEY in value for value in server.requests[0].headers.values()) == 1
    assert KEY not in server.requests[0].path and "k=t0ken" in server.requests[0].path


async def test_a_password_in_the_url_is_sent_as_a_login_and_not_shown(serve):
    server = serve([refusal("hunter@2 is wrong", 401)])
    provider = create_provider("compat:m", base_url=server.url.replace("//", "//me:hunter%402@"))
    assert "hunter" not in f"{await failure(provider)} {provider!r}"
    assert server.requests[0].headers["authorization"] == "Basic bWU6aHVudGVyQDI="


async def test_a_redirect_is_not_followed(connect, serve):
    other = serve()
    provider, _ = connect("compat:m", Raw(b"", 307, headers={"location": other.url}))
    assert "final base_url" in str(await failure(provider))
    assert other.connections == 0


async def test_a_loopback_server_is_reached_without_the_proxy(connect, serve, monkeypatch):
    proxy = serve()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    assert (await ask(connect("compat:m", "Direct")[0])).text == "Direct"
    assert proxy.connections == 0


async def test_silence_times_out(connect):
    provider, _ = connect("openai:gpt-5.5", Fault("stall"), timeout=0.05)
    error = await failure(provider)
    assert error.retryable and ("raise timeout" in str(error) or "timed out" in str(error))


@every_format
async def test_a_reply_of_the_wrong_shape_is_an_error_of_one_line(model, connect):
    provider, server = connect(model, Raw(b"<html>Sign in</html>", content_type="text/html"))
    assert "web page" in str(await failure(provider))
    odd = {"choices": [3], "message": 3, "candidates": [3], "type": "content_block_delta"}
    for reply in (Raw(b""), Raw(b"[]"), Raw(b"\xff\x00"), Raw(odd), events(None), events(odd)):
        server.replies.append(reply)
        assert (await failure(provider)).retryable


async def test_each_kind_of_wait_hint_is_read(connect):
    provider, server = connect("compat:m")

    async def wait(headers=None, **more):
        server.replies.append(refusal("Busy", 429, headers, **more))
        return Retry(base_delay=0).delay(await failure(provider), 1)

    assert await wait({"retry-after": "2.5"}) == 2.5
    assert await wait({"retry-after": "2", "retry-after-ms": "250"}) == 0.25
    assert await wait(details=[{}, {"retryDelay": "7s"}]) == 7
    assert 30 < await wait({"retry-after": formatdate(time.time() + 100, usegmt=True)}) <= 100
    assert await wait({"retry-after": "soon"}) == 0
    assert await wait({"retry-after": "3600"}) is None
    assert await wait({"x-should-retry": "false"}) is None


def test_the_backoff_doubles_with_jitter_up_to_a_limit():
    retry, error = Retry(9999, base_delay=1, max_delay=10), ProviderError("", status=503)
    for attempt, most in [(1, 1), (2, 2), (3, 4), (5, 10), (9999, 10)]:
        delays = {retry.delay(error, attempt) for _ in range(5)}
        assert len(delays) > 1 and all(most * 0.75 <= delay <= most for delay in delays)


def test_the_statuses_and_the_count_are_settings():
    retry = Retry(1, statuses=[418])
    assert retry.delay(ProviderError("", status=418), 1)
    assert retry.delay(ProviderError("", status=418), 2) is None
    assert retry.delay(ProviderError("", status=503), 1) is None
    for wrong in (-1, "3", None):
        with pytest.raises(ConfigError, match="max_retries must be"):
            Retry(wrong)
