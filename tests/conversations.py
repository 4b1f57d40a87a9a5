"""What must hold of any conversation, and a model that answers from what it is shown."""

from functools import lru_cache

from forge import Chunk, Message, ModelInfo, Usage
from forge._support.tokens import message_tokens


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
    """A provider whose reply is `respond(request)`: text, a `Chunk`, or an exception raised."""

    def __init__(self, respond, window=8192, *, native=False):
        self.requests = []
        self._respond = respond
        self._info = ModelInfo(context_window=window, native_tools=native)

    async def describe(self):
        return self._info

    async def stream(self, request):
        self.requests.append(request)
        reply = self._respond(request)
        yield reply if isinstance(reply, Chunk) else Chunk(reply)
        yield Chunk(usage=Usage(size_of(request), 0, 10))


def asks_for_summary(request):
    return "older messages are about to be removed" in request.messages[-1].content


def size_of(request):
    return sum(_size(message.content) for message in request.messages)


@lru_cache(maxsize=1024)
def _size(text):
    return message_tokens(Message("user", text))


def text_of(request):
    return "".join(f"<{message.role}>{message.content}" for message in request.messages)
