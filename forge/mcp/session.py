"""One connection to an MCP server, kept on a thread of its own.

The SDK's client must be entered and left by one task, on one loop. Agents come and go with their
own loops, so the connection lives apart from all of them.
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import logging
import os
import re
import tempfile
import threading
import weakref
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import Future
from typing import IO, Any, TextIO, cast

import anyio
import httpx2
from anyio.abc import TaskGroup, TaskStatus
from attrs import define, field
from mcp import Client, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from forge._support.threads import in_thread
from forge.errors import ToolError
from forge.mcp.errors import McpError
from forge.mcp.listing import ToolListing
from forge.mcp.results import read_result
from forge.mcp.target import Endpoint, Target
from forge.tools.tool import ToolResult, UnknownOutcomeError

_EXCEPTION = re.compile(r"\w*(Error|Exception)\b")
# Progress puts off a timeout, but the specification asks for an end even so.
_LONGEST_CALL_SECONDS = 3600
# The SDK's own limit, 1 MiB, is less than many a screenshot.
_LARGEST_EVENT_BYTES = 64 * 1024 * 1024

# With no handler, a banner on a server's stdout would put the SDK's traceback on our stderr.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@define
class _Connection:
    """A client, which is `released` once its session has expired and its last call is over."""

    client: Client
    calls: int = 0
    is_expired: bool = False
    released: asyncio.Event = field(factory=asyncio.Event)

    async def call(
        self, name: str, arguments: dict[str, Any], progress: ProgressFnT
    ) -> types.CallToolResult:
        self.calls += 1
        try:
            return await self.client.call_tool(name, arguments, progress_callback=progress)
        except SessionNotFoundError:
            self.is_expired = True
            raise
        finally:
            self.calls -= 1
            if self.is_expired and not self.calls:
                self.released.set()


class McpSession:
    """`started` is done once the tools are listed, or holds the reason why they are not.

    That reason ends with the `warnings` about the server's settings, which may be its cause.
    """

    def __init__(self, name: str, target: Target, timeout: float, warnings: Sequence[str]) -> None:
        self.listing = ToolListing()
        self.started: Future[None] = Future()
        self.started.set_running_or_notify_cancel()  # A waiter that gives up cannot cancel it.
        self._name = name
        self._target = target
        self._timeout = timeout
        self._warnings = warnings
        self._is_remote = isinstance(self._target, Endpoint)
        self._connection: _Connection | None = None
        self._connecting = asyncio.Lock()
        self._group: TaskGroup | None = None
        self._stderr: IO[bytes] | None = None
        self._status = 0
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="forge-mcp", daemon=True)
        self._thread.start()
        # Also at exit, so that a program that was never closed does not outlive us.
        self._at_exit = weakref.finalize(self, self.close)

    def close(self) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()
        self._at_exit.detach()

    async def call(
        self, name: str, arguments: dict[str, Any], output: Callable[[str], None]
    ) -> ToolResult:
        """From any loop. Cancelling it tells the server to stop."""
        if self._group is None:
            raise ToolError(f"MCP server {self._name!r} is no longer connected.")
        calling = self._call(name, arguments, output)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(calling, self._loop))

    async def _call(
        self, name: str, arguments: dict[str, Any], output: Callable[[str], None]
    ) -> ToolResult:
        longest = max(self._timeout, _LONGEST_CALL_SECONDS)
        latest = anyio.current_time() + longest

        async def progress(progress: float, total: float | None, message: str | None) -> None:
            waiting.deadline = min(anyio.current_time() + self._timeout, latest)
            if message:
                output(f"{message}\n")

        self._status = 0
        try:
            with anyio.fail_after(self._timeout) as waiting:
                try:
                    result = await (await self._connected()).call(name, arguments, progress)
                except SessionNotFoundError:  # The server turned the call away, so it has not run.
                    result = await (await self._connected()).call(name, arguments, progress)
        except Exception as error:
            problem = self._explain(error)
            if isinstance(error, TimeoutError) and waiting.deadline == latest:
                problem = f"reported progress for {longest:g} s, and did not finish."
            if isinstance(error, TimeoutError | ConnectionClosedError):
                problem += " The call may or may not have taken effect."
                raise UnknownOutcomeError(f"MCP server {self._name!r} {problem}") from error
            raise ToolError(f"MCP server {self._name!r} {problem}") from error
        return await in_thread(read_result, result)  # Images take time to scale.

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        problem = "was closed before it had started."
        with contextlib.ExitStack() as files:
            try:
                self._stderr = files.enter_context(tempfile.TemporaryFile("a+b"))
                # Unlike a task's cancellation, a scope's lets the SDK end the program in order.
                async with anyio.create_task_group() as self._group:
                    self._group.start_soon(self._start)
                    await self._closing.wait()
                    self._group.cancel_scope.cancel()
            except Exception as error:
                problem = f"{self._explain(error)} {self._advice(_innermost(error))}"
                problem += "".join(f" Also, {warning}" for warning in self._warnings)
        self._group = None
        if not self.started.done():
            self.started.set_exception(McpError(f"MCP server {self._name!r} {problem}"))

    async def _start(self) -> None:
        with anyio.fail_after(self._timeout):
            await self.listing.fetch((await self._connected()).client)
        self.started.set_result(None)

    async def _connected(self) -> _Connection:
        """The connection. If the server has dropped its session, calls share one new one."""
        async with self._connecting:
            if self._group is None:
                raise ConnectionError("it is no longer connected")
            if self._connection is None or self._connection.is_expired:
                self._connection = cast(_Connection, await self._group.start(self._hold))
            return self._connection

    async def _hold(self, *, task_status: TaskStatus[_Connection]) -> None:
        middleware = [self.listing.drop_invalid_tools]
        client = Client(self._transport(), middleware=middleware, validate_tool_results=False)
        async with client:
            connection = _Connection(client)
            task_status.started(connection)
            await connection.released.wait()

    def _transport(self) -> contextlib.AbstractAsyncContextManager[Any]:
        if isinstance(self._target, Endpoint):
            return self._http(self._target)
        return stdio_client(self._target, errlog=cast(TextIO, self._stderr))

    @contextlib.asynccontextmanager
    async def _http(self, endpoint: Endpoint) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":  # The SDK's errors leave the status out.
                self._status = response.status_code

        async with (
            httpx2.AsyncClient(
                headers=endpoint.headers,
                # Given a transport, the client does not look for a proxy.
                transport=httpx2.AsyncHTTPTransport() if endpoint.is_loopback else None,
                timeout=httpx2.Timeout(self._timeout, read=None),
                event_hooks={"response": [note_status]},
            ) as http,
            streamable_http_client(
                endpoint.url,
                http_client=http,
                max_sse_event_size=_LARGEST_EVENT_BYTES,
                keep_open_on_network_error=True,
            ) as streams,
        ):
            yield streams

    def _explain(self, error: BaseException) -> str:
        """The rest of a sentence that begins with the server's name."""
        error = _innermost(error)
        if isinstance(error, TimeoutError):
            return f"did not answer within {self._timeout:g} s."
        if _is_out_of_files(error):
            return "cannot be used, as Forge has too many open files."
        if isinstance(error, OSError) and error.filename and not self._is_remote:
            return f"could not be run: {error.strerror}: {error.filename!r}."
        if isinstance(error, ConnectionClosedError):
            if self._is_remote:
                return f"cannot be reached: {_one_line(error.__cause__ or error)}."
            return f"has stopped{self._stderr_tail()}."
        status = f" with HTTP {self._status}" if self._status >= 400 else ""
        return f"failed{status}: {_one_line(error)}."

    def _advice(self, error: BaseException) -> str:
        if _is_out_of_files(error):
            return "Raise the limit, with ulimit -n."
        if self._status in (401, 403):
            return "Check the key in its headers. Forge has no OAuth login."
        if isinstance(self._target, Endpoint):
            return "Check that it is running, and that the url is its Streamable HTTP endpoint."
        if isinstance(error, FileNotFoundError) and " " in self._target.command:
            return "Give only the program as its command, and the other words as args."
        slow = ", or raise its timeout" if isinstance(error, TimeoutError) else ""
        return f"Check its command and args{slow}."

    def _stderr_tail(self) -> str:
        if self._stderr is None or self._stderr.closed:
            return ""
        self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - 4000))
        lines = self._stderr.read().decode("utf-8", "replace").strip().splitlines()
        # Node ends a crash with its version, and package runners wrap their reason over lines.
        said = [*filter(_EXCEPTION.match, lines)][-1:] or lines[-4:]
        words = " ".join(" ".join(said).split())
        return f", after writing {words[:400]!r}" if words else ""


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _is_out_of_files(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            return True
        error = error.__cause__ or error.__context__
    return False


def _one_line(error: BaseException) -> str:
    return " ".join(str(error).split())[:1000].rstrip(".") or type(error).__name__
