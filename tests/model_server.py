"""A model server on loopback, for tests. It speaks Chat Completions and Ollama's API.

    with ModelServer([done("hi"), Fault("status", status=429), done("again")]) as server:
        agent = DefaultAgent(create_provider("compat:m", base_url=server.url))
        ...
        assert server.requests[0].body["messages"]

A reply is text, an `Answer`, a `Fault` or a `Raw`. In place of a list, give a function, sync or
async, from the `Received` request to a reply. It runs on the server's own thread and loop.
"""

import asyncio
import inspect
import json
import socket
import struct
import threading
from collections import deque
from contextlib import suppress

from attrs import evolve, field, frozen


@frozen
class Received:
    method: str
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


@frozen
class Answer:
    """`calls` are native ones, as (name, arguments). `delay` is the wait before each event."""

    text: str = ""
    reasoning: str = ""
    calls: tuple = ()
    finish: str = "stop"
    delay: float = 0.0
    input_tokens: int | None = None
    cached_tokens: int = 0
    output_tokens: int = 7


@frozen
class Fault:
    """ "status" answers with that status. The other kinds stream `text` first, and then:

    "reset" drops the connection, "stall" goes silent until the client leaves, "cut" ends the body
    with no last event, "malformed" sends broken JSON, and "error" sends an error event.
    """

    kind: str
    text: str = ""
    status: int = 500
    message: str = "injected fault"
    headers: dict = field(factory=dict)


@frozen
class Raw:
    """A response as given. `body` is bytes, a list of bytes to send one by one, or JSON."""

    body: object
    status: int = 200
    content_type: str = "application/json"
    headers: dict = field(factory=dict)


def pieces(text, size):
    return [text[start : start + size] for start in range(0, len(text), size)]


def as_json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat_events(answer, size):
    """A wire format gives the events that carry the content, and those that end the stream."""

    def event(delta=None, finish=None, **more):
        choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish}]
        head = {"id": "c", "object": "chat.completion.chunk", "created": 0, "model": "m"}
        return {**head, "choices": choices, **more}

    deltas = [{"role": "assistant", "content": None}]
    deltas += [{"reasoning_content": piece} for piece in pieces(answer.reasoning, size)]
    deltas += [{"content": piece} for piece in pieces(answer.text, size)]
    for index, (name, arguments) in enumerate(answer.calls):
        first = {"id": f"id{index}", "type": "function", "function": {"name": name}}
        rest = [{"function": {"arguments": piece}} for piece in pieces(as_json(arguments), size)]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in (first, *rest)]
    usage = {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
    }
    finish = "tool_calls" if answer.calls and answer.finish == "stop" else answer.finish
    return [*map(event, deltas)], [event({}, finish), event(usage=usage), "[DONE]"]


def ollama_events(answer, size):
    def event(**message):
        return {"message": {"role": "assistant", "content": "", **message}, "done": False}

    events = [event(thinking=piece) for piece in pieces(answer.reasoning, size)]
    events += [event(content=piece) for piece in pieces(answer.text, size)]
    events += [
        event(tool_calls=[{"function": {"name": n, "arguments": a}}]) for n, a in answer.calls
    ]
    counts = {"prompt_eval_count": answer.input_tokens, "eval_count": answer.output_tokens}
    return events, [{**event(), "done": True, "done_reason": answer.finish, **counts}]


class ModelServer:
    """`requests` has the model calls, and `lookups` all other requests. `record=False` keeps none.

    `owner` is who the model list says it is, such as "llamacpp". `routes` maps more paths to a
    `Raw` or to JSON, and `formats` maps the ends of more paths to wire formats.
    """

    def __init__(
        self,
        replies=(),
        *,
        context_window=8192,
        chunk_size=16,
        owner="test",
        routes=None,
        formats=None,
        record=True,
        tls=None,
    ):
        self.requests, self.lookups = ([], []) if record else (deque(maxlen=0), deque(maxlen=0))
        self.connections = 0
        self.replies = replies if callable(replies) else deque(replies)
        self._chunk_size = chunk_size
        self._tls = tls
        self._handlers = set()
        self._formats = {"/chat/completions": chat_events, "/api/chat": ollama_events}
        self._formats |= formats or {}
        facts = {"general.architecture": "llama", "llama.context_length": context_window}
        model = {"id": "m", "owned_by": owner, "max_model_len": context_window}
        self.routes = {
            "/v1/models": {"object": "list", "data": [model]},
            "/props": {"default_generation_settings": {"n_ctx": context_window}},
            "/api/show": {"model_info": facts},
            **(routes or {}),
        }

    @property
    def open_connections(self):
        return len(self._handlers)

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
        self.port = listener.getsockname()[1]
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{self.port}"
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        serve = self._serve(listener)
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[serve], name="model-server", daemon=True
        )
        self._thread.start()
        return self

    def __exit__(self, *exc_info):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        self._loop.close()

    async def _serve(self, listener):
        server = await asyncio.start_server(self._talk, sock=listener, backlog=4096, ssl=self._tls)
        await self._stop.wait()
        server.close()
        while others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others)
        await asyncio.sleep(0)

    async def _talk(self, reader, writer):
        self.connections += 1
        self._handlers.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                fields = (line.partition(":") for line in lines)
                headers = {name.lower(): value.strip() for name, _, value in fields}
                raw = await reader.readexactly(int(headers.get("content-length", 0)))
                await self._respond(Received(*first.split()[:2], headers, raw), reader, writer)
        writer.transport.abort()
        self._handlers.discard(writer)

    async def _respond(self, request, reader, writer):
        path = request.path.partition("?")[0]
        wire = next((wire for end, wire in self._formats.items() if path.endswith(end)), None)
        if wire is None:
            self.lookups.append(request)
            reply = self.routes.get(path, Raw({"error": "no such route"}, 404))
            return await _send(writer, reply if isinstance(reply, Raw) else Raw(reply))
        self.requests.append(request)
        if callable(self.replies):
            reply = self.replies(request)
            reply = await reply if inspect.isawaitable(reply) else reply
        elif self.replies:
            reply = self.replies.popleft()
        else:
            reply = Fault("status", status=400, message="The script has no more replies")
        if isinstance(reply, Raw):
            return await _send(writer, reply)
        return await self._stream(reply, wire, len(request.raw) // 4, reader, writer)

    async def _stream(self, reply, wire, prompt_tokens, reader, writer):
        ndjson, fault = wire is ollama_events, reply if isinstance(reply, Fault) else Fault("")
        error = {"error": fault.message if ndjson else {"message": fault.message}}
        if fault.kind == "status":
            return await _send(writer, Raw(error, fault.status, headers=fault.headers))
        answer = reply if isinstance(reply, Answer) else Answer(fault.text if fault.kind else reply)
        if answer.input_tokens is None:
            answer = evolve(answer, input_tokens=prompt_tokens)
        events, ending = wire(answer, self._chunk_size)
        events += {"": ending, "malformed": ['{"a": ', *ending], "error": [error]}.get(
            fault.kind, []
        )
        frame = b"%b\n" if ndjson else b"data: %b\n\n"
        body = [frame % as_json(event).encode() for event in events]
        kind = "application/x-ndjson" if ndjson else "text/event-stream"
        whole = fault.kind not in ("reset", "stall")
        await _send(writer, Raw(body, content_type=kind), answer.delay, whole)
        if fault.kind == "stall":
            await reader.read()
        if not whole:
            no_linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, no_linger
            )
            raise ConnectionResetError
        return None


async def _send(writer, raw, delay=0.0, whole=True):
    body = raw.body
    if not isinstance(body, list):
        body = [body if isinstance(body, bytes) else json.dumps(body).encode()]
    headers = {"content-type": raw.content_type, "transfer-encoding": "chunked", **raw.headers}
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    parts = [f"HTTP/1.1 {raw.status} -\r\n{lines}\r\n".encode()]
    parts += [b"%x\r\n%b\r\n" % (len(piece), piece) for piece in body if piece]
    parts += [b"0\r\n\r\n"] * whole
    for part in parts if delay else [b"".join(parts)]:
        writer.write(part)
        await writer.drain()
        if delay:
            await asyncio.sleep(delay)
