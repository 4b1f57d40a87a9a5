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
        self.prompt = request.messages
        self.constraint = request.constraint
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


@pytest.mark.parametrize(
    "choice", ["required", {"type": "function", "function": {"name": "refund"}}]
)
def test_a_model_that_must_call_is_not_forced_into_another_action(choice):
    with client_of(Guessing()) as client:
        create = client.chat.completions.create
        reply = create(model="m", messages=HELLO, tools=TOOLS, tool_choice=choice)
    assert reply.choices[0].message.tool_calls[0].function.name == "refund"


def test_the_tools_are_listed_though_only_the_system_spoke():
    with client_of(model := Guessing()) as client:
        messages = [{"role": "system", "content": "Refund order 123."}]
        client.chat.completions.create(model="m", messages=messages, tools=TOOLS)
    assert model.prompt[-1].role == "user"
    assert "refund(" in model.prompt[-1].content


def test_after_three_refusals_a_client_gets_the_reason_and_no_call():
    model = Guessing()
    model.replies = [model.replies[0]] * 3
    with client_of(model) as client:
        reply = client.chat.completions.create(model="m", messages=HELLO, tools=TOOLS)
    assert reply.choices[0].message.tool_calls is None
    assert "made up the order_id" in reply.choices[0].message.content


def test_a_demanded_call_stays_in_the_constraint_for_a_question():
    messages = [{"role": "user", "content": "What now?"}]
    with client_of(model := Guessing()) as client:
        create = client.chat.completions.create
        create(model="m", messages=messages, tools=TOOLS, tool_choice="required")
    assert "refund" in model.constraint
