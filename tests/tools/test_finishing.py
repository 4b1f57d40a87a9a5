import dataclasses
import json

import pytest

from forge import ConfigError
from tests.scripting import call, done, results_of, scripted


@dataclasses.dataclass
class Review:
    score: int
    notes: list[str]


async def test_each_finishing_tool_ends_the_turn_with_its_reason():
    question = call("ask_question", question="Which?", suggestions=["a", "b"])
    agent, _ = scripted(question, call("converse", message="Hi."), done("42"))
    results = [await agent.run("go") for _ in range(3)]
    assert [(r.reason, r.text, r.suggestions, r.output) for r in results] == [
        ("ask_question", "Which?", ("a", "b"), None),
        ("converse", "Hi.", (), None),
        ("task_completion", "42", (), None),
    ]


async def test_a_typed_result_is_validated_and_the_model_may_try_again():
    good = {"score": 4, "notes": ["ok"]}
    agent, _ = scripted(done({"score": "high", "notes": []}), done(good), output_type=Review)
    result = await agent.run("go")
    assert result.output == Review(4, ["ok"])
    assert json.loads(result.text) == good
    assert "result.score" in results_of(agent)[0].content


@pytest.mark.parametrize(
    ("output_type", "value"),
    [
        (int, 0),
        (bool, False),
        (list[str], []),
        ({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"enum": [1]}}}, [1]),
    ],
)
async def test_output_type_takes_hints_and_schemas(output_type, value):
    agent, _ = scripted(done({"wrong": 1}), done(value), output_type=output_type)
    result = await agent.run("go")
    assert (result.output, result.iterations) == (value, 2)


async def test_plain_text_is_not_a_typed_result():
    agent, _ = scripted("It is 4.", done(4), output_type=int, allow_text=True)
    assert (await agent.run("go")).output == 4


@pytest.mark.parametrize("output_type", [bytes, {"type": "text"}, [int], "int"])
def test_a_bad_output_type_is_named(output_type):
    with pytest.raises(ConfigError, match="output_type"):
        scripted(output_type=output_type)
