import asyncio
import errno
import re
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from forge import ConfigError, ToolContext, ToolError
from forge.mcp import McpError, McpServer
from tests.loopback_app import running
from tests.model_server import ModelServer
from tests.scripting import call, done, events_of, results_of, scripted

PLAIN = Path(__file__).with_name("plain_server.py")
NODE_CRASH = "throw err;\nError: No module\n  at a\n  at b\n  at c\n}\n\nNode.js v22"


def plain(name="plain", **settings):
    return McpServer(name, command=sys.executable, args=["-I", PLAIN], **settings)


async def use(server, name, **arguments):
    [tool] = [tool for tool in server.tools if tool.name == name]
    return await tool.run(arguments, ToolContext())


@pytest.fixture(scope="module")
def server():
    with plain() as started:
        yield started


def test_one_server_serves_agents_on_different_loops(server):
    for word in ("one", "two"):
        agent, _ = scripted(call("echo", text=word), done(), tools=server.tools)
        with agent:
            agent.run_sync("go")
        assert results_of(agent)[0].content == word


def test_every_page_is_read_and_a_bad_tool_costs_no_other(server):
    names = [tool.name for tool in server.tools]
    assert (names[0], names[-1], len(names)) == ("bare", "refuse", 17)
    assert set(server.skipped) == {"remote_ref", "not_object", "bad_description"}


def test_an_empty_object_written_as_a_list_is_put_right(server):
    assert server.tools[1].parameters["properties"] == {"a": {"properties": {}, "default": []}}


def test_too_many_open_files_are_not_blamed_on_the_server(monkeypatch):
    def refuse(mode):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)
    with pytest.raises(McpError, match=r"Forge has too many open files\. Raise the limit"):
        plain().start()


async def test_names_are_made_to_fit_and_still_reach_their_tools(server):
    assert all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", tool.name) for tool in server.tools)
    reached = {t.name: (await use(server, t.name)).content for t in server.tools[3:8]}
    assert list(reached.values()) == ["files.read", "files_read", "3d", "x" * 70, "x" * 71]
    assert (reached["files_read"], reached["_3d"]) == ("files_read", "3d")


def test_annotations_grant_nothing(server):
    assert not any(hasattr(t, "read_only") or hasattr(t, "effect") for t in server.tools)


async def test_coaching_takes_a_read_only_hint_at_its_word(server):
    echo = call("echo", text="a")
    agent, _ = scripted(echo, echo, done(), tools=server.tools, coach=True)
    result = await agent.run("Echo.")
    assert [message.content for message in results_of(agent)][:2] == ["a", "a"]
    assert result.writes == ()


async def test_a_clash_is_settled_by_the_servers_name(server):
    def echo(text: str):
        return "the local one"

    theirs = (
        '<tool>{"server_name": "plain", "tool_name": "echo", "arguments": {"text": "a"}}</tool>'
    )
    replies = theirs + call("plain__echo", text="b") + call("echo", text="c"), done()
    agent, _ = scripted(*replies, tools=[echo, *server.tools])
    await agent.run("go")
    assert [result.content for result in results_of(agent)[:3]] == ["a", "b", "the local one"]


async def test_error_and_non_text_results(server):
    failed, structured = await use(server, "fail"), await use(server, "structured")
    assert (failed.content, failed.is_error) == ("no such row", True)
    assert (structured.content, structured.value) == ('{"n": 1}', {"n": 1})
    assert (await use(server, "media")).content.splitlines() == [
        "[image not shown: image/png, 5 bytes] Cannot read it: it is damaged, or no image of a "
        "known format. Save it as PNG or JPEG.",
        "[memo://a]",
        "a memo",
        "[memo://b not shown: binary, 2 bytes]",
        "[link to c: memo://c]",
    ]
    with pytest.raises(ToolError, match="MCP server 'plain' failed: Not today"):
        await use(server, "refuse")


async def test_a_safelist_takes_either_spelling():
    async with plain(safelist=["3d", "_3d", "echo"]) as server:
        assert [tool.name for tool in server.tools] == ["echo", "_3d"]
        assert server.skipped == {}
    with pytest.raises(ConfigError, match="Did you mean echo"):
        await plain(safelist=["ecko"]).astart()


async def test_a_cancelled_call_is_cancelled_on_the_server():
    async with plain() as server:
        hanging = asyncio.create_task(use(server, "hang"))
        await asyncio.sleep(0)
        await use(server, "echo")
        hanging.cancel()
        while (await use(server, "cancelled")).content != "1":
            await asyncio.sleep(0.01)
        assert hanging.cancelled()


async def test_closing_ends_a_call_that_is_under_way():
    async with plain() as server:
        hanging = asyncio.create_task(use(server, "hang"))
        await asyncio.sleep(0)
        await use(server, "echo")
    with pytest.raises(ToolError, match="may or may not have taken effect"):
        await hanging


async def test_a_call_that_got_no_answer_is_among_the_writes():
    started = asyncio.Event()

    async def pay():  # The server's own tools are all read-only.
        started.set()
        return await use(server, "hang")

    agent, _ = scripted(call("pay"), done(), tools=[pay])
    async with plain() as server:
        paying = asyncio.create_task(agent.run("Go."))
        await started.wait()
        await use(server, "echo")
    assert [each.name for each in (await paying).writes] == ["pay"]


@pytest.mark.slow
async def test_a_call_times_out_and_the_next_one_works():
    async with plain(timeout=3) as server:
        with pytest.raises(ToolError, match="did not answer within 3 s"):
            await use(server, "hang")
        assert (await use(server, "echo", text="up")).content == "up"


async def test_a_dead_server_is_an_error_result_until_it_is_started_again():
    async with plain() as server:
        agent, _ = scripted(call("die"), call("echo", text="a"), done(), tools=server.tools)
        assert (await agent.run("go")).reason == "task_completion"
        tools = server.tools
    first, second, _ = results_of(agent)
    assert first.is_error and second.is_error
    assert "has stopped, after writing 'out of cheese'" in first.content
    with pytest.raises(ToolError, match="is closed"):
        await use(server, "echo")
    async with server:
        assert (await tools[2].run({"text": "back"}, ToolContext())).content == "back"


async def test_the_program_gets_only_its_own_variables_and_is_ended(monkeypatch):
    monkeypatch.setenv("TOKEN", "secret")
    async with plain(env={"KEY": "${TOKEN}/${UNSET_HERE:-x}"}) as server:
        assert (await use(server, "variable", text="KEY")).content == "secret/x"
        assert (await use(server, "variable", text="TOKEN")).content == "None"
        pid = int((await use(server, "pid")).content)
    assert not psutil.pid_exists(pid)


@pytest.mark.slow
def test_a_server_that_was_never_closed_ends_with_us_in_silence():
    script = (
        "import sys, psutil; from forge.mcp import McpServer\n"
        "McpServer('s', command=sys.executable, args=sys.argv[1:]).start()\n"
        "print(psutil.Process().children()[0].pid)"
    )
    ran = subprocess.run([sys.executable, "-c", script, PLAIN], capture_output=True, check=True)
    assert ran.stderr == b""
    assert not psutil.pid_exists(int(ran.stdout))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"command": "no-such-program"}, "could not be run: .* 'no-such-program'"),
        ({"args": ["-c", "raise SystemExit('no key')"]}, "has stopped, after writing 'no key'"),
        ({"args": ["-c", f"raise SystemExit({NODE_CRASH!r})"]}, "after writing 'Error: No module'"),
        ({"args": ["-c", r"raise SystemExit('No such\n  package')"]}, "'No such package'"),
        ({"command": "no-such-program --stdio"}, "the other words as args"),
        ({"args": ["-c", "import sys; sys.stdin.read()"], "timeout": 0.1}, "raise its timeout"),
    ],
)
def test_a_failed_start_is_explained_in_one_line(settings, message):
    with pytest.raises(McpError, match=message) as raised:
        McpServer("s", **{"command": sys.executable, **settings}).start()
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either a command or a url"),
        ({"url": "localhost/mcp"}, "must start with http"),
        ({"command": "x", "args": "a b"}, "are lists"),
        ({"command": "x", "timeout": 0}, "timeout must be"),
        ({"command": "${UNSET_HERE}"}, "Set that variable"),
        ({"command": "x", "env": {"KEY": "${input:key}"}}, "only VS Code"),
        ({"command": "x", "cwd": "no-such-folder"}, "Correct its cwd"),
        ({"url": "${UNSET_HERE:-}"}, "url is not valid"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ConfigError, match=message):
        McpServer("s", **settings).start()


@pytest.mark.parametrize(
    ("login", "key"), [("me:secret/x@", ""), ("", "secret\nx"), ("", "secret…")]
)
def test_a_key_that_cannot_be_sent_is_not_shown(login, key):
    with ModelServer() as endpoint, pytest.raises(ConfigError) as raised:
        McpServer("s", url=endpoint.url.replace("//", f"//{login}"), headers={"Key": key}).start()
    assert "secret" not in str(raised.value)


def test_loopback_is_not_proxied_and_a_key_loses_its_newline(monkeypatch):
    with ModelServer() as endpoint, ModelServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("KEY", "secret\n")
        with pytest.raises(McpError, match="HTTP 404"):
            McpServer("s", url=f"{endpoint.url}/@scope/mcp", headers={"Key": "${KEY}"}).start()
    assert proxy.connections == 0
    assert endpoint.lookups[0].headers["key"] == "secret"


def sdk_app():
    from mcp.server.mcpserver import Context, MCPServer
    from starlette.responses import Response

    sdk = MCPServer("sums", log_level="CRITICAL")

    @sdk.tool()
    async def add(a: int, b: int, context: Context) -> int:
        await context.report_progress(1, 2, "adding")
        return a + b

    inner = sdk.streamable_http_app()

    async def app(scope, receive, send):
        allowed = scope["type"] != "http" or (b"x-key", b"right") in scope["headers"]
        await (inner if allowed else Response(status_code=401))(scope, receive, send)

    return app


async def test_streamable_http():
    with running(sdk_app()) as url:
        with pytest.raises(McpError, match=r"HTTP 401.*Check the key"):
            await McpServer("sums", url=f"{url}/mcp").astart()
        server = await McpServer("sums", url=f"{url}/mcp", headers={"X-Key": "right"}).astart()
        agent, _ = scripted(call("add", a=2, b=3), done(), tools=server.tools)
        events = await events_of(agent)
    assert results_of(agent)[0].content == "5"
    assert [event.text for event in events if event.type == "tool_output_delta"] == ["adding\n"]
    with pytest.raises(ToolError, match="cannot be reached"):
        await use(server, "add", a=1, b=1)
    await server.aclose()


def test_an_endpoint_that_refuses_connections():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(McpError, match=r"cannot be reached.*Check that it is running"):
            McpServer("s", url=f"http://127.0.0.1:{silent.getsockname()[1]}/mcp").start()


@pytest.fixture
def time_server(tmp_path):
    """In an environment of its own, as it chooses its own version of the SDK."""
    from benchmarks.peers import peer_python

    python = peer_python(tmp_path, "time", "mcp-server-time==2026.10.19")
    args = ["-m", "mcp_server_time", "--local-timezone", "UTC"]
    with McpServer("time", command=python, args=args) as started:
        yield started


@pytest.mark.service
@pytest.mark.timeout(600)
async def test_a_server_that_is_not_ours(time_server):
    convert = call(
        "convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"
    )
    wrong = call("get_current_time", timezone="Nowhere/Land")
    agent, _ = scripted(convert, wrong, done(), tools=time_server.tools)
    await agent.run("go")
    converted, refused, _ = results_of(agent)
    assert "T21:00:00+09:00" in converted.content
    assert refused.is_error and "Nowhere/Land" in refused.content
