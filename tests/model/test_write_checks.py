"""The checks on writes, with ordinary requests that must pass and with odd input."""

import json
import time

import pytest

from forge import Message, ToolCall
from forge.messages import Reply, ToolSpec
from forge.model.coaching.coach import Coach
from forge.model.coaching.techniques import techniques_named
from forge.prompts.prompt import Preamble, Prompt

CHECKS = ("pacing", "requests", "repeats", "grounding", "mix_ups", "conditions")


def prompt_for(task, call, earlier=(), *, schema=True, description="", refused=()):
    """`earlier` has calls with their results. No tool is marked, and all arguments are required."""
    messages = [Message("user", task)]
    for before, result in earlier:
        messages.append(Message("assistant", "", calls=[before]))
        messages.append(Message("tool", result, call_id=before.id))
    tools = {before.name: ToolSpec(before.name, "", {}) for before, _ in earlier}
    names = list(call.arguments)
    parameters = {"properties": dict.fromkeys(names, schema), "required": names}
    tools[call.name] = ToolSpec(call.name, description, parameters)
    return Prompt(Preamble(tools=tuple(tools.values())), messages, refused=refused)


def accepts(coach, call, prompt):
    return isinstance(coach.review(Reply(attempts=(call,)), prompt, only_refusals=True), Reply)


def passes(task, call, earlier=(), **options):
    return accepts(
        Coach(techniques_named(CHECKS)), call, prompt_for(task, call, earlier, **options)
    )


@pytest.mark.parametrize(
    ("task", "name", "arguments", "expected"),
    [
        ("Remove P-7, but don't delete P-8.", "delete_project", {"id": "P-7"}, True),
        ("Remove P-7, but don't delete P-8.", "delete_project", {"id": "P-8"}, False),
        ("Look at P-7. Don't delete the project yet.", "delete_project", {"id": "P-7"}, False),
        ("Fix the bug. Do not edit the tests.", "edit_file", {"path": "app.py"}, True),
        ("Find Ada, but don't send her anything.", "send_mail", {}, False),
        ("Is there any way you could let Ada know?", "send_mail", {}, True),
        ("What is Ada's address?", "send_mail", {}, False),
        ("What is Ada's email address?", "email_contact", {}, False),
        ("I need the email of Ada. Don't write to her.", "email_contact", {}, False),
        ("Email Ada. Don't write to Bob.", "email_contact", {}, True),
    ],
)
def test_a_ban_or_a_question_holds_back_only_what_it_covers(task, name, arguments, expected):
    assert passes(task, ToolCall(name, arguments)) is expected


@pytest.mark.parametrize(
    ("name", "description"), [("add", "Add two numbers."), ("convert_units", "Convert a value.")]
)
def test_a_question_may_use_a_tool_that_computes(name, description):
    assert passes("What does that come to?", ToolCall(name, {}), description=description)


INVOICES = [
    {"id": 11, "client": "Reed Books", "late": True, "parent_id": 13},
    {"id": 12, "client": "Moss Cafe", "late": False},
    {"id": 13, "client": "Fern Hotel", "late": False},
]


@pytest.mark.parametrize(
    ("task", "allowed"),
    [
        ("Send the invoice for Moss Cafe.", {12}),
        ("Send the invoice for Alder Garage.", set()),
        ("Find Alder Garage and send Alder's invoice, or any.", {11, 12, 13}),
        ("Send all late invoices.", {11, 13}),
        ("Send the parent of the invoice for Reed Books.", {11, 13}),
        ("Send the invoices for Moss Cafe, Fern too.", {12, 13}),
        ("Send the invoice for Fern.", {11, 12, 13}),
        ("Send the oldest invoice for Alder Garage.", {11, 12, 13}),
        ("Send all invoices except that of Moss Cafe.", {11, 12, 13}),
        ("Set every invoice to late.", {11, 12, 13}),
        ("Send every invoice by Friday.", {11, 12, 13}),
        ("Send invoice 12 for Alder Garage.", {12}),
        ("Send each invoice if it is late.", {11}),
        ("Send each invoice if it is not late.", {11, 12, 13}),
        ("Sende alle Rechnungen.", {11, 12, 13}),
    ],
)
def test_an_act_is_kept_from_a_row_that_the_task_does_not_mean(task, allowed):
    listed = [(ToolCall("list_invoices", {}), json.dumps(INVOICES))]
    calls = {row["id"]: ToolCall("send_invoice", {"id": row["id"]}) for row in INVOICES}
    assert {number for number, call in calls.items() if passes(task, call, listed)} == allowed


@pytest.mark.parametrize(
    ("task", "words", "expected"),
    [
        ("Send it, but only if it is late.", "It is not late.", False),
        ("Send it if it weighs over 2 kg.", "So the condition does not hold.", False),
        ("Send it if it is late.", "It is late.", True),
        ("Send it unless it is late.", "It is not late.", True),
        ("Drop it if it is late, otherwise send it.", "It is not late.", True),
        ("Drop it if it is late. Then send the rest.", "It is not late.", True),
    ],
)
def test_a_model_is_held_to_its_word_that_a_condition_fails(task, words, expected):
    call = ToolCall("send_parcel", {})
    prompt = prompt_for(task, call, [(ToolCall("get_parcel", {}), "ok")])
    verdict = Coach(techniques_named(CHECKS)).review(
        Reply(text=words, attempts=(call,)), prompt, only_refusals=True
    )
    assert isinstance(verdict, Reply) is expected


@pytest.mark.parametrize(
    ("task", "steps", "expected"),
    [
        ("Send the invoice.", [("send_invoice", "Sent.")], True),
        ("Send the invoice.", [("send_invoice", "Error: no")], False),
        ("Send the invoice twice.", [("send_invoice", "Sent.")], False),
        ("Send the invoice and the receipt.", [("send_invoice", "Sent.")], False),
        ("Send the invoice.", [("list_invoices", INVOICES)], False),
        ("Send all late ones.", [("list_invoices", INVOICES), ("send_invoice", "Sent.")], True),
        ("Send them all.", [("list_invoices", INVOICES), ("send_invoice", "Sent.")], False),
        ("Why is it late?", [("get_invoice", {"reason": "snow"})], True),
        ("Why is it late?", [("get_invoice", {"client_id": 4})], False),
        ("Why is it late?", [("get_invoice", {"state": "pending"})], False),
        ("What is the sum?", [("list_invoices", [1, 2]), ("get_invoice", {"sum": 4})], False),
    ],
)
def test_words_come_first_once_a_task_looks_done(task, steps, expected):
    as_text = (result if isinstance(result, str) else json.dumps(result) for _, result in steps)
    earlier = [(ToolCall(name, {}), text) for (name, _), text in zip(steps, as_text, strict=True)]
    prompt = prompt_for(task, ToolCall("get_client", {"client_id": 4}), earlier)
    assert Coach(techniques_named(["closing"])).prepare(prompt).thought_first is expected


def test_rows_that_were_found_by_a_name_need_not_repeat_it():
    listed = [(ToolCall("list_invoices", {"manager": "Alder"}), json.dumps(INVOICES))]
    assert passes("Send the invoices of Alder.", ToolCall("send_invoice", {"id": 12}), listed)


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Book the room.", False),
        ("Book the room for Ada and Bob.", False),
        ("Book the room and let Ada know.", True),
        ("Book the room, with a mail to Ada.", True),
        ("Get Ada settled in.", True),
        ("Reserva la sala y avisa a Ada.", True),
    ],
)
def test_a_task_that_has_had_its_act_gets_no_other(task, expected):
    booked = [(ToolCall("book_room", {}), "Booked.")]
    assert passes(task, ToolCall("send_mail", {}), booked) is expected


@pytest.mark.parametrize(
    ("task", "before", "now", "expected"),
    [
        ("Tell Ada that the van is late.", "The van is late.", "Sorry, the van is late.", False),
        ("Tell Ada of the van and the bus.", "The van is late.", "The bus is late.", True),
        ("Send Ada two greetings.", "Hello to you, Ada.", "Hello again to you, Ada.", True),
        ("Write to Ada.", "The van is late.", "Happy birthday from all here.", True),
        ("Write to Ada.", "one", "two", True),
        ("Send tea and cake.", ["tea", "cake"], ["cake", "tea"], False),
        ("Send tea and cake.", ["tea"], ["cake"], True),
    ],
)
def test_a_call_in_other_words_is_a_repeat(task, before, now, expected):
    sent = [(ToolCall("send_mail", {"body": before}), "Sent.")]
    assert passes(task, ToolCall("send_mail", {"body": now}), sent) is expected


@pytest.mark.parametrize(
    ("address", "expected"), [("Ada's manager", False), ("4 St John's Road", True)]
)
def test_words_about_an_address_are_none(address, expected):
    task = "Send it to Ada's manager, at 4 St John's Road."
    assert passes(task, ToolCall("send_parcel", {"address": address})) is expected


def test_a_name_that_is_respaced_is_no_code_while_a_tool_can_find_one():
    call = ToolCall("move_seat", {"code": "ada_byron"})
    prompt = prompt_for("Move ada byron.", call)
    assert accepts(Coach(techniques_named(CHECKS)), call, prompt)
    finder = ToolSpec("find_bookings", "Find a passenger's booking codes.", {})
    preamble = Preamble(tools=(*prompt.preamble.tools, finder))
    assert not accepts(Coach(techniques_named(CHECKS)), call, Prompt(preamble, prompt.messages))


@pytest.mark.parametrize(
    ("name", "cards", "expected"),
    [("calculate_odds", 52, True), ("calculate_odds", 36, False), ("order_packs", 52, False)],
)
def test_a_sum_about_a_given_figure_may_use_a_known_one(name, cards, expected):
    call = ToolCall(name, {"cards": cards, "kings": 4})
    assert passes("Take a pack of 52 cards.", call) is expected


@pytest.mark.parametrize(
    ("task", "advice"),
    [("Renew the licence of the van.", "No tool does that"), ("Book it a visit.", "ask the user")],
)
def test_a_call_that_is_beside_the_task_leads_to_declining(task, advice):
    call = ToolCall("book_visit", {"day": "2023-03-15"})
    reply = Reply(attempts=(call,))
    assert (
        advice
        in Coach(techniques_named(CHECKS))
        .review(reply, prompt_for(task, call), only_refusals=True)
        .advice
    )


def test_an_edit_may_follow_a_refused_command():
    assert passes("Fix the bug.", ToolCall("edit_file", {}), refused=("shell",))


@pytest.mark.parametrize(
    ("task", "name", "arguments", "result", "expected"),
    [
        ("Skip two songs.", "skip_track", {}, "Skipped.", True),
        ("Ring the bell 3x.", "ring_bell", {}, "Rung.", True),
        ("Vänta tills jobbet är klart.", "get_status", {}, "running", True),
        ("Wait until it is up.", "shell", {"command": "status"}, "pending", True),
        ("Order 3 copies.", "order_book", {"quantity": 3}, "Ordered.", False),
        ("Tell Ada that I called three times.", "send_mail", {}, "Sent.", False),
        ("Write to Ada. She lost it again.", "send_mail", {}, "Sent.", False),
        ("Take it back when you can.", "return_book", {}, "Returned.", False),
        ("Water it when you can.", "water_plant", {}, "queued", False),
    ],
)
def test_a_call_repeats_only_if_the_task_needs_it(task, name, arguments, result, expected):
    call = ToolCall(name, arguments)
    assert passes(task, call, [(call, result)]) is expected


@pytest.mark.parametrize(
    ("name", "between", "expected"),
    [
        ("get_balance", "pay_bill", True),
        ("get_balance", "get_rate", False),
        ("run_tests", "edit_file", True),
        ("run_payroll", "send_mail", False),
        ("send_mail", "edit_file", False),
    ],
)
def test_a_change_may_outdate_a_result(name, between, expected):
    call = ToolCall(name, {})
    assert passes("Go.", call, [(call, "ok"), (ToolCall(between, {}), "ok")]) is expected


@pytest.mark.parametrize(("name", "expected"), [("send_mail", False), ("get_rate", True)])
def test_an_act_is_remembered_after_it_is_pruned(name, expected):
    coach = Coach(techniques_named(CHECKS))
    call = ToolCall(name, {})
    prompt = prompt_for("Go.", call, [(call, "ok")])
    assert not accepts(coach, call, prompt)
    assert accepts(coach, call, Prompt(prompt.preamble, prompt.messages[:1])) is expected
    assert accepts(coach, call, prompt_for("Go.", call))


@pytest.mark.parametrize("name", ["id", "amount", "date"])
@pytest.mark.parametrize(
    "value",
    [10**400, float("inf"), float("nan"), "8" * 190, "9999-12-31", "07:13", 77.5],
    ids=lambda value: str(value)[:10],
)
def test_huge_numbers_are_refused_like_any_others(name, value):
    task = f"For {'9' * 400} hours, 1e999 days or a {'hundred ' * 400}weeks."
    assert not passes(task, ToolCall("write", {name: value}))


@pytest.mark.parametrize("schema", [True, {"enum": None}, {"required": True}, {"maximum": None}])
@pytest.mark.parametrize("value", [3, [3], {"n": 3}])
def test_an_odd_schema_is_no_error(schema, value):
    assert passes("Make it 3.", ToolCall("write", {"n": value}), schema=schema)


@pytest.mark.parametrize("unit", ["1", "1,", "1% "])
def test_a_long_run_of_digits_takes_little_time(unit):
    started = time.process_time()
    passes(unit * 10_000, ToolCall("write", {"amount": 7.77}))
    assert time.process_time() - started < 3
