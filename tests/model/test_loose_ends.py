"""Replies that come too early, and values that only look as if they had a source."""

import json

import pytest

from forge import Message, ToolCall
from forge.messages import Reply, ToolSpec
from forge.model.coaching.coach import Coach
from forge.model.coaching.mix_ups import MixUps
from forge.model.coaching.polling import Polling
from forge.model.coaching.techniques import techniques_named
from forge.model.coaching.words import seems_to_act, seems_to_read
from forge.prompts import advice
from forge.prompts.prompt import Preamble, Prompt


def spec(name, description, *required):
    return ToolSpec(
        name, description, {"properties": {each: {} for each in required}, "required": required}
    )


TOOLS = (
    spec("list_bikes", "List the bikes."),
    spec("get_battery", "Get the charge of a bike, by its id.", "bike"),
    spec("get_stand", "Get the state of a stand.", "stand"),
    spec("lock_bike", "Lock a bike.", "bike"),
    spec("close_stand", "Close a stand.", "stand"),
    spec("move_bike", "Move a bike to an address.", "bike", "address"),
    spec("assign_mechanic", "Name the mechanic of a bike.", "bike", "mechanic"),
    spec("hide_review", "Hide a review.", "review_no"),
)
BIKES = [{"id": "B1", "rider": "Ola"}, {"id": "B2", "rider": "Kim"}, {"id": "B3", "rider": "Ola"}]
LISTED = (ToolCall("list_bikes", {}), json.dumps(BIKES))


def advice_on(technique, task, reply, *earlier):
    """The advice with which a reply is sent back, or None. A reply is a call or plain text."""
    messages = [Message("user", task)]
    for call, result in earlier:
        messages.append(Message("assistant", "", calls=[call]))
        messages.append(Message("tool", result, call_id=call.id))
    made = Reply(text=reply) if isinstance(reply, str) else Reply(attempts=(reply,))
    prompt = Prompt(Preamble(tools=TOOLS, allow_text=True), messages)
    verdict = Coach(techniques_named([technique])).review(made, prompt, only_refusals=False)
    return None if isinstance(verdict, Reply) else verdict.advice


def locked(bike):
    return ToolCall("lock_bike", {"bike": bike}), "Locked."


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Lock all of Ola's bikes.", advice.FIND_WHICH.format(tool="list_bikes")),
        ("Lock all of B1, B2 and B3.", None),
        ("Lock B1.", None),
    ],
)
def test_a_model_must_learn_which_are_all_before_it_acts(task, expected):
    assert advice_on("loose_ends", task, locked("B1")[0]) == expected


@pytest.mark.parametrize(
    ("done", "expected"),
    [(["B1"], advice.ROW_LEFT.format(label="id", id="B3")), (["B1", "B3"], None)],
)
def test_a_row_that_was_left_out_is_named(done, expected):
    steps = [LISTED, *map(locked, done)]
    assert advice_on("loose_ends", "Lock all bikes of Ola.", "Done.", *steps) == expected


def test_a_name_that_was_not_found_is_looked_for_in_a_list():
    failed = ToolCall("get_battery", {"bike": "Red"}), "Error: no such bike."
    given = advice_on("loose_ends", "How full is the red bike?", "There is none.", failed)
    assert given == advice.LOOK_FIRST.format(tool="list_bikes")


@pytest.mark.parametrize(
    ("task", "name", "arguments", "runs"),
    [
        ("Move B1 to my new address.", "move_bike", {"address": "new address"}, False),
        ("Move B1 to her new flat.", "move_bike", {"address": "new flat"}, False),
        ("Move B1 to her New Road flat.", "move_bike", {"address": "New Road"}, True),
        ("B1 needs a mechanic.", "assign_mechanic", {"mechanic": "bike_mechanic_name"}, False),
        ("Give B1 to the head mechanic.", "assign_mechanic", {"mechanic": "head_mechanic"}, True),
        ("Move B1 to 4 Dock Road.", "move_bike", {"address": "4 Dock Road"}, True),
        ("B1 needs a mechanic.", "assign_mechanic", {"mechanic": "John Smith"}, False),
        ("Give B1 to john smith.", "assign_mechanic", {"mechanic": "John Smith"}, True),
        ("Lock Kim's bike.", "lock_bike", {"bike": "kim"}, False),
        ("Move B1 to the rider.", "move_bike", {"address": "rider's address"}, False),
        ("B1 needs someone.", "assign_mechanic", {"mechanic": "b25"}, False),
        ("Give B1 to B25.", "assign_mechanic", {"mechanic": "b25"}, True),
        ("Lock the tandem.", "lock_bike", {"bike": "tandem"}, False),
        ("Close the broken stand.", "close_stand", {"stand": 0}, False),
        ("Close stand 0.", "close_stand", {"stand": 0}, True),
        ("Hide that one.", "hide_review", {"review_no": 1}, False),
        ("Hide review 1.", "hide_review", {"review_no": 1}, True),
    ],
)
def test_a_value_must_point_at_something_that_was_given(task, name, arguments, runs):
    assert (advice_on("grounding", task, ToolCall(name, arguments)) is None) is runs


@pytest.mark.parametrize(
    ("task", "result", "answer", "expected"),
    [
        ("Lock Kim's bike.", LISTED[1], "B2 has been locked.", advice.NOT_DONE),
        ("Lock Kim's bike.", "B2 is locked.", "B2 has been locked.", None),
        ("Lock Kim's bike.", "[]", "No bike has been locked.", None),
        ("Did you lock it?", LISTED[1], "It has been locked.", None),
    ],
)
def test_a_claim_in_the_passive_needs_a_call_too(task, result, answer, expected):
    assert advice_on("claims", task, answer, (LISTED[0], result)) == expected


@pytest.mark.parametrize(
    ("status", "is_asked_again"),
    [
        ("Charging, 40%", True),
        ('{"state": "charging"}', True),
        ("Charging is complete.", False),
        ("Nothing is plugged in.", False),
    ],
)
def test_a_status_that_goes_on_is_polled_again(status, is_asked_again):
    said = [Message("user", "Watch B1 until it is full.")]
    note = Polling().note(said, [Message("tool", status, call_id="1")], TOOLS[1])
    assert bool(note) is is_asked_again


@pytest.mark.parametrize(
    ("name", "description", "reads", "acts"),
    [
        ("inflate", "Pump a tyre up.", False, True),
        ("assign_mechanic", "Name the mechanic of a bike.", False, True),
        ("PermitCheck", "Ask the city about a permit.", True, False),
        ("takings", "This week's takings.", True, False),
        ("hours", "Opening hours of a stand.", True, False),
        ("riders", "Rider list, all of it or by stand.", True, False),
        ("free_docks", "Number of empty docks at a stand.", True, False),
        ("notify_rider", "Tells the rider that a bike is ready.", False, True),
        ("announce_hours", "Show the opening hours on the website.", False, True),
        ("bike_pass_on", "Hands a bike to another rider.", False, True),
        ("add_to_list", "", False, True),
    ],
)
def test_what_an_unmarked_tool_seems_to_do(name, description, reads, acts):
    tool = spec(name, description)
    assert seems_to_read(tool) is reads
    assert seems_to_act(tool) is acts


@pytest.mark.parametrize(
    ("task", "bike", "runs"),
    [
        ("Lock the bikes. Not B2 though.", "B2", False),
        ("Lock the bikes. Not B2 though.", "B1", True),
        ("Lock every bike except for bike B2.", "B2", False),
        ("Lock B2 if it is not B1.", "B2", True),
        ("Check all but not B2, and lock that one.", "B2", True),
    ],
)
def test_what_the_task_leaves_out_is_not_acted_on(task, bike, runs):
    assert (advice_on("requests", task, locked(bike)[0]) is None) is runs


@pytest.mark.parametrize(
    "listed",
    [
        "B1 | Ola Berg | red\nB2 | Kim Lund | blue",
        "- #B1\tOla Berg\n- #B2\tKim Lund\n",
        '[{"bike": "B1", "rider": "Ola Berg"}, {"bike": "B2", "rider": "Kim Lund"}]',
    ],
)
@pytest.mark.parametrize(
    ("rider", "runs"), [("Kim Lund", True), ("Ola Berg", False), ("Al", False)]
)
def test_rows_are_told_apart_in_a_table_and_with_no_field_named_id(listed, rider, runs):
    earlier = LISTED[0], listed
    given = advice_on("mix_ups", f"Lock the bike of {rider}.", locked("B2")[0], earlier)
    assert (given is None) is runs


@pytest.mark.parametrize(("bike", "is_noted"), [("B9", True), ("B2", False), ("XL-200", False)])
def test_an_id_that_a_list_of_such_ids_lacks_is_pointed_out(bike, is_noted):
    said = [Message("user", f"if {bike} is out, lock it")]
    note = MixUps().note(said, [Message("tool", '["B1", "B2"]', call_id="1")], TOOLS[0])
    assert note == (advice.NOT_LISTED.format(name=bike) if is_noted else "")


def test_the_calls_beside_one_that_is_left_out_still_run():
    calls = [locked(bike)[0] for bike in ("B1", "B2", "B3")]
    prompt = Prompt(Preamble(tools=TOOLS), [Message("user", "Lock all bikes except B2.")])
    coach = Coach(techniques_named(["requests"]))
    kept = coach.review(Reply(attempts=tuple(calls)), prompt, only_refusals=False)
    assert [call.arguments["bike"] for call in kept.calls] == ["B1", "B3"]
