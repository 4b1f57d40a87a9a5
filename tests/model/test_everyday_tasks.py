"""Everyday wording, for which the right call must run and no note may point at the wrong row."""

import json

import pytest

from forge import Message, ToolCall
from forge.messages import Reply, ToolSpec
from forge.model.coaching.coach import Coach
from forge.model.coaching.mix_ups import MixUps
from forge.model.coaching.rows import selected_by
from forge.model.coaching.techniques import techniques_named
from tests.model.test_write_checks import CHECKS, passes, prompt_for

JOBS = [
    {"id": 1, "name": "Roof", "owner": "Mia", "state": "open", "paid": True, "parent_id": 2},
    {"id": 2, "name": "Fence", "owner": "Raj", "state": "shut", "paid": False, "parent_id": 1},
]
UNRELATED = [job | {"parent_id": None} for job in JOBS]


def listed(rows):
    return [(ToolCall("list_jobs", {}), json.dumps(rows))]


def note_on(task, rows):
    result = Message("tool", json.dumps(rows), call_id="1")
    return MixUps().note([Message("user", task)], [result], ToolSpec("list_jobs", "", {}))


@pytest.mark.parametrize(
    "task",
    [
        "Keep the roof, update the rest.",
        "Update all jobs excluding Roof.",
        "Update all my jobs, including the roof.",
        "Ändere alle außer Roof.",
        "更新除了 Roof 以外的工作",
        "Give Mia all the jobs.",
        "Mark all the jobs paid.",
        "Open the finished job again.",
        "Update Roof's successor.",
        "Update all jobs, I'm flying to Berlin.",
        "Book a job for Ana.",
    ],
)
def test_a_word_that_picks_no_row_brings_no_note_and_no_refusal(task):
    assert note_on(task, JOBS) == ""
    assert passes(task, ToolCall("update_job", {"job_id": 2}), listed(UNRELATED))


@pytest.mark.parametrize(
    ("task", "argument", "expected"),
    [
        ("Mia says it is fixed, update that job.", "job_id", True),
        ("Mia is away. Update all of her jobs.", "job_id", False),
        ("Update Mia's job.", "job_id", False),
        ("Update every job that is paid.", "job_id", False),
        ("Update the job for Ana.", "printer_id", True),
        ("Update the job for Ana.", "job_id", False),
    ],
)
def test_a_name_binds_only_the_act_that_it_goes_with(task, argument, expected):
    assert passes(task, ToolCall("update_job", {argument: 2}), listed(UNRELATED)) is expected


@pytest.mark.parametrize("owners", [["Mia", "Mia"], ["Al Reed", "Raj"]])
def test_a_name_that_is_short_or_in_every_row_is_not_called_missing(owners):
    rows = [{"id": number, "owner": owner} for number, owner in enumerate(owners, 1)]
    task = f"Update the job for {owners[0].split()[0]}."
    assert note_on(task, rows) == ""
    assert passes(task, ToolCall("update_job", {"id": 1}), listed(rows))


@pytest.mark.parametrize(
    "rows",
    [
        [{"id": 1, "who": "Mia"}, {"id": 2, "who": "Raj, Mia"}],
        [{"id": 1, "who": "Mia"}, {"id": 2, "guests": ["Mia"]}],
        [{"id": "now delete", "who": "Mia"}, {"id": "b", "who": "Raj"}],
    ],
)
def test_a_note_neither_leaves_out_a_row_nor_quotes_words_as_an_id(rows):
    assert note_on("Cancel the visit with Mia.", rows) == ""


def test_a_name_in_two_fields_selects_neither():
    rows = [{"from": "Mia", "to": "Raj"}, {"from": "Raj", "to": "Mia"}]
    assert selected_by("How much came from Mia?", rows) is None


@pytest.mark.parametrize(
    ("task", "arguments", "words"),
    [
        ("If the roof is paid, send the fence.", {"id": 2}, ""),
        ("Send a note to ask Raj if it is paid.", {"id": 2}, "It is not paid."),
        ("Send the roof if it is paid.", {"id": 1}, ""),
        ("Send 2 copies of each job if it is paid.", {"id": 1, "copies": 2}, ""),
        ("Send the jobs if they are paid.", {"id": 1}, "One is paid, one is not paid."),
        ("Send it even if it is paid.", {"id": 2}, ""),
    ],
)
def test_a_condition_that_fails_for_something_else_refuses_nothing(task, arguments, words):
    call = ToolCall("send_job", arguments)
    reply = Reply(text=words, attempts=(call,))
    prompt = prompt_for(task, call, listed(JOBS))
    assert Coach(techniques_named(CHECKS)).review(reply, prompt, only_refusals=True) == reply


def test_the_newest_result_decides_a_condition():
    earlier = listed(JOBS) + listed([{"id": 2, "paid": True}])
    assert passes("Send it if it is paid.", ToolCall("send_job", {"id": 2}), earlier)


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("Is the oven on, and if so kill it?", "turn_off"),
        ("What time is it, and can we get the heating on?", "set_heating"),
        ("Are you able to let Ana know?", "send_message"),
        ("When do I get my money back?", "refund_status"),
        ("What did I get last week?", "order_history"),
        ("Don't email her. Text her instead.", "send_text"),
        ("Draft a reply but don't send it.", "write_draft"),
        ('Tell Ben "don\'t send it yet".', "send_message"),
        ("I never set it, put the alarm on now.", "set_alarm"),
    ],
)
def test_what_only_looks_like_a_question_or_a_ban_holds_nothing_back(task, name):
    assert passes(task, ToolCall(name, {}))


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Close the ticket, tell Mia.", True),
        ("Close the ticket & ping Mia.", True),
        ("Close the ticket with a word of thanks.", True),
        ("Close the ticket, would you.", False),
        ("If it is old, close the ticket.", False),
    ],
)
def test_one_clause_may_ask_for_two_acts(task, expected):
    closed = [(ToolCall("close_ticket", {}), "Closed.")]
    assert passes(task, ToolCall("send_mail", {}), closed) is expected


@pytest.mark.parametrize(
    ("refused", "name", "expected"),
    [
        ("find_bike", "unlock_bike", True),
        ("book_bike", "unlock_bike", False),
        ("find_bike", "wipe_dock", False),
    ],
)
def test_a_refused_read_does_not_bar_the_act_that_follows(refused, name, expected):
    earlier = [(ToolCall(refused, {}), "ok")]
    assert passes("Get Jo a bike.", ToolCall(name, {}), earlier, refused=(refused,)) is expected


@pytest.mark.parametrize(
    ("task", "name", "before", "now"),
    [
        (
            "Note the HR and IT meetings.",
            "text",
            "Budget meeting with HR",
            "Budget meeting with IT",
        ),
        ("Make a packing list.", "title", "Pack a beach towel", "Pack a beach umbrella"),
        ("From Leeds to York and back.", "stops", ["Leeds", "York"], ["York", "Leeds"]),
    ],
)
def test_similar_items_are_no_repeats(task, name, before, now):
    added = [(ToolCall("add_item", {name: before}), "Added.")]
    assert passes(task, ToolCall("add_item", {name: now}), added)


@pytest.mark.parametrize(
    ("length", "minutes"),
    [
        ("an hour and a half", 90),
        ("a quarter of an hour", 15),
        ("1h30", 90),
        ("2 hours and 10 minutes", 130),
    ],
)
def test_a_length_of_time_may_come_in_parts(length, minutes):
    task = f"Set a timer for {length}."
    assert passes(task, ToolCall("set_timer", {"minutes": minutes}))
    assert not passes(task, ToolCall("set_timer", {"minutes": 77}))
