import pytest

from forge import Chunk, ModelInfo, Usage
from tests.scripting import call
from tests.server.serving import HELLO, client_of, function

TOOLS = [function("refund", order_id={"type": "string"}), function("orders")]


class Guessing:
    def __init__(self):
        self.replies = [call("refund", order_id="123"), call("orders")]

    async def describe(self):
        return ModelInfo(parameter_count=10**9, constraint="gbnf")

    async def stream(self, request):
        yield Chunk(self.replies.pop(0), usage=Usage(input_tokens=10))


@pytest.mark.parametrize(("coach", "name", "tokens"), [(None, "orders", 20), (False, "refund", 10)])
def test_a_client_sees_the_last_draw_and_the_cost_of_all(coach, name, tokens):
    options = {"stream_options": {"include_usage": True}, "stream": True}
    with client_of(Guessing(), coach=coach) as client:
        create = client.chat.completions.create
        chunks = list(create(model="m", messages=HELLO, tools=TOOLS, **options))
    calls = [c for chunk in chunks for one in chunk.choices for c in one.delta.tool_calls or ()]
    assert [c.function.name for c in calls if c.function.name] == [name]
    assert chunks[-1].usage.prompt_tokens == tokens
