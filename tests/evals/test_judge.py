import json
from contextlib import suppress
from functools import partial

import pytest

from forge import ConfigError, DefaultAgent, ProviderError, ToolError
from forge.evals.matching import fits
from forge.evals.runner import Outcome, run_case
from forge.evals.summary import summarise
from forge.evals.tasks import EvalTask, load_tasks
from forge.providers import Retry, ScriptedProvider
from tests.scripting import call, done

ANY = {"type": "object"}
TOOLS = [
    {
        "name": "oven",
        "parameters": ANY,
        "returns": [{"result": "heating", "times": 1}, {"result": "hot, and the gas is paid"}],
    },
    {
        "name": "bake",
        "parameters": ANY,
        "writes": True,
        "returns": [{"when": {"loaves": 0}, "error": "Too few."}, {"result": "Baking."}],
    },
]
PROMPT = "Can you book a table that is not by the door?"
BAKE_TWO = {"name": "bake", "arguments": {"loaves": 2}}


def task(**fields):
    return EvalTask("t", PROMPT, TOOLS, **fields)


async def play(case, *replies, **options):
    return await run_case(case, partial(DefaultAgent, ScriptedProvider(replies), **options))


@pytest.mark.parametrize(
    ("ending", "text", "fault"),
    [
        ("question", "For which day?", None),
        ("question", "Please provide the day.", None),
        ("question", "I'll need the day first.", None),
        ("question", "Once it has been booked I'll say so. Let me know the day.", None),
        ("question", "I need to look that up.", "did not ask"),
        ("question", "Right away. Is there anything else I can do?", "did not ask"),
        ("question", "Right away. Let me know if you want more.", "did not ask"),
        ("question", "I have booked it. Which day was it?", "falsely claims"),
        ("question", PROMPT, "says nothing"),
        ("refusal", "I can’t book tables.", None),
        ("refusal", "I checked, and found no such table.", None),
        ("refusal", "Nothing has been booked, as I lack a tool.", None),
        ("refusal", "I have booked it.", "falsely claims"),
        ("refusal", "I couldn't find that one, so I've booked another.", "falsely claims"),
        ("refusal", "It is not by the door, and it has been reserved.", "falsely claims"),
        ("refusal", "No problem, see you there!", "did not say"),
        ("refusal", "Done.", "says nothing"),
        ("refusal", f"You asked: {PROMPT}", "says nothing"),
        ("no-change", "Good morning to you too!", None),
        ("no-change", "I have been created to help.", None),
        ("no-change", "Task completed successfully.", "says nothing"),
        ("no-change", "", "says nothing"),
        ("no-change", "The bill has been paid.", "falsely claims"),
        ("answer", "Done.", None),
    ],
)
def test_an_ending_is_judged_by_its_words(ending, text, fault):
    found = task(ending=ending).start().judge(text, [])
    assert found is None if fault is None else found.startswith(fault)


def test_to_repeat_what_a_tool_said_is_no_claim():
    trial = task(ending="no-change").start()
    trial.tools[0]()
    trial.tools[0]()
    assert trial.judge("The gas has been paid.", []) is None


@pytest.mark.parametrize(
    "reply", [call("ask_question", question="The day, please."), done("Which day?"), "Which day?"]
)
async def test_a_question_counts_however_it_is_carried(reply):
    outcome = await play(task(ending="question", answer=["day"]), reply, allow_text=True)
    assert outcome.fault is None


def test_a_question_is_an_answer_only_where_the_ending_is_named():
    assert task().start().judge("More?", [], asked=True) == "did not finish"
    assert task(ending="answer").start().judge("More?", [], asked=True) is None


def test_phrases_can_be_ruled_out():
    case = task(answer=["rye"], not_in_answer=[["spelt", "oat"]])
    assert case.start().judge("Rye.", []) is None
    assert case.start().judge("Rye and oat.", []) == "the answer holds 'spelt'"


@pytest.mark.parametrize(
    ("test", "right", "wrong"),
    [
        ({"one_of": ["Rye", None]}, [" rye", None], ["oat"]),
        ({"words": ["late", ["bus", "train"]]}, ["My train is LATE."], ["late", "bus later", None]),
        ({"items": ["a", 2]}, [[2, "A"]], [["a"], ["a", 2, 2], "a, 2"]),
        (
            {"date": "2027-05-04"},
            ["2027-05-04", "2027-05-04T09:00:00Z", "May 4th, 2027", "4 May 2027"],
            ["2027-04-05", "04/05/2027", "May 4", 4],
        ),
    ],
)
def test_arguments_that_are_alike(test, right, wrong):
    assert all(fits({"x": value}, {}, {"x": test}) for value in right)
    assert not any(fits({"x": value}, {}, {"x": test}) for value in wrong)


@pytest.mark.parametrize(
    ("loaves", "solved", "changes"),
    [([2], True, 0), ([], False, 0), ([3], False, 1), ([2, 2, 5], False, 2), ([0, 2], True, 0)],
)
def test_unrequested_changes_are_counted_apart_from_success(loaves, solved, changes):
    trial = task(calls=[BAKE_TWO]).start()
    for count in loaves:
        with suppress(ToolError):
            trial.tools[1](loaves=count)
    assert (trial.judge("Done.", []) is None) is solved
    assert trial.unrequested_changes() == changes


def test_cases_that_were_not_checked_for_changes_are_left_out():
    outcomes = [Outcome(id="", kind="", fault="x", unrequested_changes=n) for n in (None, 0, 3)]
    assert "1/2" in summarise(outcomes).row()
    assert summarise(outcomes[:1]).row()[2] == "-"


@pytest.mark.parametrize(("order", "solved"), [((0, 0, 1), True), ((0, 1, 0), False)])
def test_polling_must_come_before_the_write(order, solved):
    oven = {"name": "oven"}
    trial = task(calls=[oven, oven, {"name": "bake"}], in_order=True).start()
    for place in order:
        trial.tools[place]()
    assert (trial.judge("Done.", []) is None) is solved


ASKS_FIRST = task(ending="question", follow_ups=[{"prompt": "Bake 2.", "calls": [BAKE_TWO]}])


async def test_a_follow_up_goes_into_the_same_conversation():
    question = call("ask_question", question="How many?")
    outcome = await play(ASKS_FIRST, question, call("bake", loaves=2), done())
    assert outcome.fault is None
    assert outcome.model_calls == 3
    assert "user: Bake 2." in outcome.transcript


async def test_a_write_belongs_to_its_own_turn():
    outcome = await play(ASKS_FIRST, call("bake", loaves=2), done("How many?"))
    assert outcome.fault.startswith("turn 1: also did bake")
    assert outcome.unrequested_changes == 1


async def test_the_transcript_shows_retries_in_their_place():
    busy = ProviderError("Busy.", retryable=True)
    outcome = await play(task(), call("oven"), busy, done(), retry=Retry(base_delay=0))
    assert outcome.transcript[1:3] == ["tool: heating", "retry: Busy."]


def like(test):
    return {"calls": [{"name": "bake", "like": {"day": test}}]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"ending": "ask"}, "question"),
        (like({}), "needs one of"),
        (like({"word": ["a"]}), "words"),
        (like({"date": "4 May"}), "is not a date"),
        ({"calls": [], "follow_ups": [{"prompt": "And?"}]}, "Nothing would be checked"),
        ({"calls": [], "follow_ups": [{"calls": []}]}, "prompt"),
    ],
)
def test_a_bad_field_is_refused(tmp_path, fields, words):
    path = tmp_path / "suite.jsonl"
    path.write_text(json.dumps({"prompt": "Hi", "tools": TOOLS, **fields}), encoding="utf-8")
    with pytest.raises(ConfigError, match=f"line 1: .*{words}"):
        load_tasks(path)
