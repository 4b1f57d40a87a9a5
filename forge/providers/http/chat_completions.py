"""The Chat Completions wire format: messages out, and a streamed reply back."""

from __future__ import annotations

from collections.abc import Sequence

from forge.messages import Chunk, Message, Request, ToolCall, ToolSpec, Usage
from forge.providers.http.calls import native_call, safe_id, safe_name
from forge.providers.http.failures import withheld
from forge.providers.http.message_encoder import MessageEncoder, system_prompt
from forge.providers.http.wire import Json, count, encode, json_text, present


class ChatEncoder:
    """Ollama's format differs from this one only in its calls and results."""

    def __init__(self, *, ollama: bool = False) -> None:
        self._ollama = ollama
        self._history = MessageEncoder(_write)

    def encode(self, request: Request) -> Sequence[bytes]:
        items, _ = self._history.encode(request.messages, self._ollama)
        system = system_prompt(request.messages)
        return (encode({"role": "system", "content": system}), *items) if system else items


def function_tools(tools: tuple[ToolSpec, ...]) -> list[Json] | None:
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
        for tool in tools
    )
    return [{"type": "function", "function": function} for function in functions] or None


def _write(message: Message, results: Sequence[Message], ollama: bool) -> tuple[bytes, bool]:
    calls = [_call(c, c.arguments if ollama else json_text(c.arguments)) for c in message.calls]
    items = [present(role=message.role, content=message.content, tool_calls=calls or None)]
    for result, call in zip(results, message.calls, strict=False):
        item = {"role": "tool", "content": result.content, "tool_call_id": safe_id(call.id)}
        items.append({**item, "tool_name": safe_name(call.name)} if ollama else item)
    return encode(*items), ollama


def _call(call: ToolCall, arguments: object) -> Json:
    function = {"name": safe_name(call.name), "arguments": arguments}
    return {"id": safe_id(call.id), "type": "function", "function": function}


class _PartialCall:
    def __init__(self) -> None:
        self.id = self.name = ""
        self.arguments: list[str] = []


class ChatReader:
    def __init__(self) -> None:
        self.done = False
        self._answered = False
        self._finish_reason: str | None = None
        self._usage: Usage | None = None
        self._calls: list[_PartialCall] = []
        self._at_index: dict[int | None, _PartialCall] = {}

    def feed(self, event: Json) -> Chunk | None:
        if usage := event.get("usage"):
            self._usage = Usage(
                count(usage, "prompt_tokens"),
                count(usage, "prompt_tokens_details", "cached_tokens")
                or count(event, "timings", "cache_n"),
                count(usage, "completion_tokens"),
                count(usage, "completion_tokens_details", "reasoning_tokens"),
            )
        if not (choices := event.get("choices")):
            return None
        choice = choices[0]
        self._answered = True
        self._finish_reason = choice.get("finish_reason") or self._finish_reason
        delta = choice.get("delta") or choice.get("message") or {}
        for piece in delta.get("tool_calls") or ():
            self._add_to_call(piece)
        return Chunk(
            delta.get("content") or delta.get("refusal") or "",
            reasoning=delta.get("reasoning_content") or delta.get("reasoning") or "",
        )

    def finish(self) -> Chunk | None:
        # Some servers send only one of the two endings, a finish reason and [DONE].
        reason = self._finish_reason or ("stop" if self.done and self._answered else None)
        if reason in (None, "error", "abort"):
            return None
        if reason == "content_filter":
            raise withheld(reason)
        cut = self._calls[-1] if self._calls and reason == "length" else None
        calls = (native_call(c.name, "".join(c.arguments), c.id, cut=c is cut) for c in self._calls)
        reason = "length" if reason == "length" else "stop"
        return Chunk(calls=tuple(calls), usage=self._usage, finish_reason=reason)

    def _add_to_call(self, piece: Json) -> None:
        """Servers leave out the index or the id, reuse an index, and repeat or split the name."""
        index = piece.get("index")
        call_id = piece.get("id")
        function = piece.get("function") or {}
        name = function.get("name") or ""
        arguments = function.get("arguments") or ""
        call = self._at_index.get(index)
        if call is None or (
            name
            and (call_id != call.id if call_id and call.id else index is None and call.arguments)
        ):
            call = self._at_index[index] = _PartialCall()
            self._calls.append(call)
        call.id = call.id or call_id or ""
        if name != call.name:
            call.name += name
        if arguments:
            call.arguments.append(arguments if isinstance(arguments, str) else json_text(arguments))
