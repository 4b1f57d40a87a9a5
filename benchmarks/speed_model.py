"""An instant loopback model that asks for one page after another, in each client's own form."""

import asyncio
import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.model_server import Answer, ModelServer, Raw, Received

_ANSWER = "Finished."
_SUMMARY_WANTED = b"with no tool call"  # From what Forge asks when its window is full.


class PageModel(ModelServer):
    """No first request is answered until `together` of them have come."""

    def __init__(self, window: int, together: int = 1) -> None:
        super().__init__(self._reply, context_window=window, record=False)
        self._everyone = asyncio.Barrier(together)
        self.last_request_bytes = 0

    async def _reply(self, request: Received) -> str | Answer | Raw:
        raw = request.raw  # Searched and not parsed, to leave the CPU to the client.
        self.last_request_bytes = len(raw)
        wanted = int(re.search(rb"Read (\d+) pages", raw)[1])
        read = max(map(int, re.findall(rb"Page (\d+)\. ", raw)), default=0)
        if read and _SUMMARY_WANTED in raw[raw.rfind(b"Page %d. " % read) :]:
            return f"Page {read}. That was the last one read."
        if not read:
            await self._everyone.wait()
        call = ("read_page", {"number": read + 1}) if read < wanted else None
        if b'"tools":' not in raw:
            return _as_text(*(call or ("task_completion", {"result": _ANSWER})))
        if call is None and b'"final_answer"' in raw:
            call = ("final_answer", {"answer": _ANSWER})
        if re.search(rb'"stream": ?true', raw):
            return Answer(calls=(call,)) if call else _ANSWER
        return Raw(_completion(call, f"call_{read}", len(raw) // 4))


def _as_text(name: str, arguments: dict) -> str:
    values = "".join(f"<{key}>{value}</{key}>" for key, value in arguments.items())
    return f"<tool><tool_name>{name}</tool_name><arguments>{values}</arguments></tool>"


def _completion(call: tuple[str, dict] | None, call_id: str, tokens: int) -> dict:
    message = {"role": "assistant", "content": None if call else _ANSWER}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    usage = {"prompt_tokens": tokens, "completion_tokens": 7, "total_tokens": tokens + 7}
    head = {"id": call_id, "object": "chat.completion", "created": 1, "model": "m"}
    return {**head, "choices": [choice], "usage": usage}
