import pytest

from forge import Environment
from forge.environment import Approval
from forge.tools.asking import Question, asking_tools
from tests.scripting import call, done, results_of, scripted


def test_nothing_is_offered_when_nobody_can_answer():
    assert asking_tools(None) == []


@pytest.mark.parametrize(
    ("arguments", "asked", "answer", "read"),
    [
        ({}, Question("Q?"), "Oslo", "Oslo"),
        ({}, Question("Q?"), None, "The user gave no answer."),
        ({"kind": "yes_no", "choices": ["y", "n"]}, Question("Q?", "yes_no"), False, "no"),
        ({"choices": ["a", "b"]}, Question("Q?", "choice", ("a", "b")), "b", "b"),
    ],
)
async def test_the_turn_goes_on_with_the_answer(arguments, asked, answer, read):
    environment = Environment(asking_tools({asked: answer}.__getitem__), approval=Approval())
    agent, _ = scripted(
        call("ask_user", question="Q?", **arguments), done(), environment=environment
    )
    assert (await agent.run("go")).reason == "task_completion"
    assert results_of(agent)[0].content == read


async def test_a_batch_is_answered_by_id():
    async def ask(question):
        return question.text.lower()

    questions = [{"id": "a", "question": "A"}, {"id": "b", "question": "B"}]
    result = await Environment(asking_tools(ask)).call("ask_user_batch", {"questions": questions})
    assert result.value == {"a": "a", "b": "b"}


@pytest.mark.parametrize(
    "second",
    [
        {"id": "a", "question": "B"},
        {"id": "b", "question": " "},
        {"id": "b", "question": "B", "kind": "choice", "choices": ["one"]},
    ],
)
async def test_a_faulty_batch_asks_nothing(second):
    asked = []
    questions = [{"id": "a", "question": "A"}, second]
    environment = Environment(asking_tools(asked.append))
    assert (await environment.call("ask_user_batch", {"questions": questions})).is_error
    assert asked == []


@pytest.mark.parametrize(
    ("question", "prompt"),
    [
        (Question("Name?\x1b[2J"), "Name? [2J "),
        (Question("Go on?", "yes_no"), "Go on? (yes / no) "),
        (Question("Which?", "choice", ("A", "B")), "Which? (A / B) "),
    ],
)
def test_a_question_is_a_prompt_for_input(question, prompt):
    assert str(question) == prompt
