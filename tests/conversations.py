"""What must hold of any conversation, and a model that answers from what it is shown."""

import json
import re
from functools import lru_cache

from forge import Chunk, ContextOverflowError, ModelInfo, Usage

# The stand-in's tokenizer shares nothing with Forge's counter, and finds more tokens in a text:
# one for up to three letters with the space before them, and one for each other byte.
_TOKEN = re.compile(rb" ?[A-Za-z][a-z]{0,2}|.", re.DOTALL)
_TOKENS_AROUND_A_MESSAGE = 8


def assert_whole(messages):
    """Each call is followed by exactly one result, in call order."""
    waiting = []
    for message in messages:
        if message.role == "tool":
            assert waiting and message.call_id == waiting.pop(0)
        else:
            assert not waiting
            waiting = [call.id for call in message.calls]
    assert not waiting


class Responder:
    """A provider whose reply is `respond(request)`: text, a `Chunk`, or an exception raised.

    Like a server, it counts tokens in its own way and reports that count. Like vLLM, it refuses
    a request whose prompt and reply limit together pass the window, and keeps it in `refused`.
    """

    def __init__(self, respond, window=8192, *, native=False):
        self.requests = []
        self.refused = []
        self._respond = respond
        self._info = ModelInfo(context_window=window, native_tools=native)

    async def describe(self):
        return self._info

    def count(self, request):
        return size_of(request)

    async def stream(self, request):
        self.requests.append(request)
        prompt = self.count(request)
        window = self._info.context_window
        if prompt + (request.max_tokens or 1) > window:
            self.refused.append(request)
            raise ContextOverflowError(
                f"{prompt} tokens and {request.max_tokens} for the reply do not fit in {window}."
            )
        reply = self._respond(request)
        yield reply if isinstance(reply, Chunk) else Chunk(reply)
        yield Chunk(usage=Usage(prompt, 0, 10))


def asks_for_summary(request):
    return "older messages are about to be removed" in request.messages[-1].content


def size_of(request):
    """The prompt's tokens as the stand-in counts them, with native calls and tools."""
    texts = [message.content for message in request.messages]
    for message in request.messages:
        for call in message.calls:
            texts.append(call.name + json.dumps(call.arguments, ensure_ascii=False))
    for spec in request.tools:
        texts.append(spec.name + spec.description + json.dumps(spec.parameters))
    return sum(_TOKENS_AROUND_A_MESSAGE + _tokens_in(text) for text in texts)


@lru_cache(maxsize=1024)
def _tokens_in(text):
    return len(_TOKEN.findall(text.encode("utf-8", "replace")))


def text_of(request):
    return "".join(f"<{message.role}>{message.content}" for message in request.messages)
