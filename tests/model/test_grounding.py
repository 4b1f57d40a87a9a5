"""Which values a coached model may write with."""

from datetime import date, timedelta

import pytest

from forge import FunctionTool, Message, ToolCall, ToolError, tool
from forge.memory import ConversationMemory
from forge.prompts import notes
from tests.model.test_coaching import coached
from tests.scripting import call, done

TOMORROW = (date.today() + timedelta(1)).isoformat()
TYPES = {str: "string", int: "number", float: "number", list: "array", dict: "object"}


async def runs(task, name, value, *, result=None, schema=None, required=True, **options):
    """Whether a write with this one argument runs, after a lookup that gave `result`."""
    ran = []
    parameters = {
        "type": "object",
        "properties": {name: schema or {"type": TYPES[type(value)]}},
        "required": [name] if required else [],
    }
    write = FunctionTool("write", "", parameters, lambda **arguments: ran.append(arguments))
    look = tool(lambda: result, name="look", read_only=True)
    replies = [call("write", **{name: value}), done()]
    if result is not None:
        replies.insert(0, call("look"))
    agent, _ = coached(*replies, tools=[look, write], **options)
    await agent.run(task)
    return bool(ran)


@pytest.mark.parametrize(
    ("task", "name", "value"),
    [
        ("Refund order A-7731.", "order_id", "A-7731"),
        ("Refund order a-7731, please", "order_id", "A-7731"),
        ("Close ticket #42.", "ticket_id", 42),
        ("Close ticket #42.", "ticketId", "42"),
        ("Close tickets 4,5 and 6.", "ids", [4, 5, 6]),
        ("注文A-77を取り消して", "order_id", "A-77"),
        ("Write to <Ada.L@example.org>.", "to", "ada.l@example.org"),
        ("Write to ada@example.org.", "to", "Ada <ada@example.org>"),
        ("Text 020 7946 0958.", "phone", "+442079460958"),
        ("Ship it to 12 Mill Lane, Leeds.", "address", "12 Mill Lane Leeds"),
        ("Post it to example.org/hooks/7", "url", "https://example.org/hooks/7"),
        ("Book 4 May 2027.", "date", "2027-05-04"),
        ("Book May 4th, 2027.", "date", "2027-05-04"),
        ("Book the fourth of May 2027.", "date", "2027-05-04"),
        ("Book the twenty-first of May 2027.", "date", "2027-05-21"),
        ("Book 04/05/2027.", "date", "2027-05-04"),
        ("Buche den 4.5.2027.", "date", "2027-05-04"),
        ("Reserva el 4 de mayo de 2027.", "date", "2027-05-04"),
        ("2027年5月4日に予約して", "date", "2027-05-04"),
        ("Away from 8 to 19 July 2027.", "start", "2027-07-08"),
        ("Away 8-19 July 2027.", "end", "2027-07-19"),
        ("Book 4 May.", "date", f"{date.today().year + 1}-05-04"),
        ("Book it for tomorrow.", "date", TOMORROW),
        ("Today is 3 May 2027. Book tomorrow.", "date", "2027-05-04"),
        ("Today is 2027-05-03. Book Friday.", "date", "2027-05-07"),
        ("Today is 2027-05-03. Book it in two weeks.", "date", "2027-05-17"),
        ("Book 4 May 2027.", "date", "4 May 2027"),
        ("Meet on 4 May 2027 at 3pm.", "start", "2027-05-04T15:00:00"),
        ("Meet on 4 May 2027.", "start", "2027-05-04T00:00:00Z"),
        ("Meet at half past three.", "time", "15:30"),
        ("Meet at nine.", "time", "09:00"),
        ("Meet at noon.", "time", "12:00"),
        ("Meet at 9:15 for 45 minutes.", "end", "10:00"),
        ("Pay $1,250.50.", "amount", 1250.5),
        ("Zahle 1.250,50 Euro.", "amount", 1250.5),
        ("Pay EUR50.", "amount", 50),
        ("Pay two hundred and five euros.", "amount", 205),
        ("Pay 2k.", "amount", 2000),
        ("Pay $12.50.", "amount_cents", 1250),
        ("Pay for 3 at 20 each.", "amount", 60),
        ("Tip 15% of 80.", "amount", 12),
        ("Refund half of the 90.", "amount", "45.00"),
        ("Order a dozen eggs.", "quantity", 12),
        ("Order a lamp.", "quantity", 1),
        ("Set a timer for 2 hours.", "seconds", 7200),
        ("Set the freezer to -18.", "degrees", -18),
        ("Tell her that I am late.", "message", "Sorry, I will be there at 10:30."),
        ("Fly me to the French capital.", "city", "Paris"),
        ("Ship it to France.", "country_code", "FR"),
        ("Save a draft.", "path", "draft2.txt"),
        ("Book 4 May 2027.", "date", "05/04/2027"),
        ("Book 4 May 2027.", "month", 5),
        ("Zarezerwuj 4 października 2027.", "date", "2027-10-04"),
        ("Today is 2027-05-03. Buche in zwei Wochen.", "date", "2027-05-17"),
        ("Termin am Freitag.", "day", "Friday"),
        ("Meet at three.", "time", "3pm"),
        ("Meet 9-10am.", "end", "10:00"),
        ("Wake me at 7:30.", "minute", 30),
        ("Pay 1 250 euros.", "amount", 1250),
        ("Pay 50 cents.", "amount", 0.5),
        ("转账三百元", "amount", 300),
        ("Закажи пять ламп", "quantity", 5),
        ("Pay DE89 3704 0044 0532.", "iban", "DE89370400440532"),
        ("Light the living room.", "room", "living_room"),
        ("Close A-1 and A-2.", "ids", "A-1,A-2"),
        ("Ship it to 12 Mill St.", "address", "12 Mill Street"),
        ("Make it red.", "color", "#FF0000"),
        ("Work it out.", "code", "print(2+2)"),
        ("Announce it.", "tweet", "See https://example.org for more."),
        ("Refund order 7.", "order", {"id": 7, "note": "Item 3 was broken."}),
    ],
)
async def test_a_value_that_the_task_gives_or_implies_passes(task, name, value):
    assert await runs(task, name, value)


@pytest.mark.parametrize(
    ("task", "name", "value"),
    [
        ("Refund Ada's order.", "order_id", "12345"),
        ("Refund Ada's order.", "order_id", "order_id"),
        ("Refund Ada's order. It needs an order_id.", "order_id", "order_id"),
        ("Refund Ada's order.", "order_id", "order"),
        ("Refund Ada's order.", "order_id", ""),
        ("Refund Ada's order.", "order_id", " "),
        ("Refund order A-7731.", "order_id", "A-773"),
        ("Refund order A-7731.", "order_id", "A"),
        ("Close ticket 142.", "ticket_id", 42),
        ("Close the tickets of 2027-04-01.", "ticket_id", 1),
        ("Close one of the tickets.", "ticket_id", 1),
        ("Close tickets 4 and 5.", "ticket_id", 9),
        ("Close tickets 4 and 5.", "ids", [4, 5, 6]),
        ("Refund Ada's order.", "order", {"id": 7}),
        ("Check Ada in.", "booking", "XK42P"),
        ("Check Ada Lind in.", "code", "ada_booking"),
        ("Write to Ada Lind.", "to", "ada.lind@example.com"),
        ("Write to ada.lind@example.com.", "to", "lind@example.com"),
        ("Write to ada@example.com.au", "to", "ada@example.com"),
        ("Write to Ada.", "to", "[email]"),
        ("Write to Ada.", "email", ""),
        ("It's Ada, send her an email.", "email", "Ada's email"),
        ("Text Ada.", "phone", "555-123-4567"),
        ("Ship it to Ada.", "address", "123 Main Street"),
        ("Book a visit.", "date", "2023-03-15"),
        ("Book a visit.", "date", date.today().isoformat()),
        ("Book a visit.", "date", "15 March 2023"),
        ("Book a visit.", "date", "tomorrow"),
        ("Book 4 May 2027.", "date", "2027-05-05"),
        ("Book 4 May 2027.", "date", "2023-05-04"),
        ("Book 4 May 2027.", "date", "2027-02-30"),
        ("Book it for tomorrow.", "date", "2023-03-15"),
        ("Meet on 4 May 2027.", "start", "2027-05-04T10:00:00"),
        ("Meet on 4 May 2027.", "time", "16:00"),
        ("Meet at 3pm.", "time", "10:00"),
        ("Move some money.", "amount", 100),
        ("Move some money from AC-100.", "amount", 100),
        ("Refund order 7 for Ada.", "amount", 700),
        ("Pay 40 euros.", "amount", 400),
        ("Pay 40 euros.", "amount", 4000),
        ("Pay the bill.", "amount", 0),
        ("Pay the bill.", "amount", "1,200.00"),
        ("Pay the bill.", "amount", "100 USD"),
        ("Close ticket 12345678901.", "ticket_id", 12345678902),
        ("Close ticket 9007199254740993.", "ticket_id", 9007199254740992),
        ("Cancel my order.", "order_number", "order 123"),
        ("Write to Ada.", "to", "a@example.org\nb@example.org"),
        ("Book 4 May 2027 for 2.", "date", "2027-05-02"),
        ("Book market 5 for 2027.", "date", "2027-03-05"),
        ("Book a visit.", "start", "March 15, 2023"),
        ("Pay the bill.", "amount", "49.99"),
    ],
)
async def test_a_value_from_nowhere_does_not_run(task, name, value):
    assert not await runs(task, name, value)


ROWS = [{"id": 11, "cost": 12.5}, {"id": 12, "cost": 30}, {"id": 13, "cost": 8}]


@pytest.mark.parametrize(
    ("result", "name", "value", "passes"),
    [
        ({"order_id": "A-1"}, "order_id", "A-1", True),
        ({"order_id": "A-1"}, "ref", "order_id", False),
        ({"A-1": "open"}, "order_id", "A-1", True),
        ({"note": "Orders:\nA-1"}, "order_id", "A-1", True),
        ("Due on 3 May 2027.", "date", "2027-05-03", True),
        (ROWS, "id", 12, True),
        (ROWS, "id", 1, False),
        (ROWS, "amount", 50.5, True),
        (ROWS, "amount", 23, False),
        (ROWS, "amount", 100, False),
    ],
)
async def test_results_give_values_too(result, name, value, passes):
    assert await runs("See to any of them.", name, value, result=result) is passes


@pytest.mark.parametrize(
    ("schema", "value", "passes"),
    [
        ({"enum": ["P1", "P2"]}, "P1", True),
        ({"type": "integer", "default": 30}, 30, True),
        ({"type": "integer", "minimum": 1, "maximum": 5}, 4, True),
        ({"anyOf": [{"enum": [10, 20]}, {"type": "null"}]}, 20, True),
        ({"type": "string", "description": "The help desk is DESK-1."}, "DESK-1", True),
        ({"type": "string", "description": "A desk, e.g. DESK-1."}, "DESK-1", False),
        ({"type": "boolean"}, True, True),
    ],
)
async def test_a_schema_offers_values_but_not_its_examples(schema, value, passes):
    assert await runs("See to it.", "level", value, schema=schema) is passes


@pytest.mark.parametrize(
    ("name", "value", "passes"), [("timeout", 30, True), ("amount", 30, False), ("cc", "", True)]
)
async def test_an_optional_setting_is_the_models_own_choice(name, value, passes):
    assert await runs("See to it.", name, value, required=False) is passes


async def test_the_instructions_give_values():
    assert await runs("Tell support.", "to", "help@example.org", system_prompt="help@example.org")


@pytest.mark.parametrize(
    ("earlier", "passes"),
    [
        ([Message("user", f"{notes.SUMMARY_HEADING}\nIt is B-7.", is_note=True)], True),
        ([Message("user", "Only B-7 iterations are left.", is_note=True)], False),
        ([Message("assistant", "Shall I pay B-7?")], True),
        ([Message("assistant", "", calls=[ToolCall("ask_question", {"question": "B-7?"})])], True),
    ],
)
async def test_summaries_and_proposals_that_the_user_saw_give_values(earlier, passes):
    memory = ConversationMemory()
    memory.add_many([Message("user", "Pay a bill."), *earlier])
    assert await runs("Yes.", "bill_id", "B-7", memory=memory) is passes


async def test_an_error_that_echoes_a_guess_does_not_make_it_true():
    ran = []

    @tool(read_only=True)
    def get_bill(bill_id: str) -> str:
        raise ToolError(f"There is no bill {bill_id}.")

    def pay(bill_id: str) -> None:
        ran.append(bill_id)

    replies = [call("get_bill", bill_id="B-7"), call("pay", bill_id="B-7"), done()]
    agent, _ = coached(*replies, tools=[get_bill, pay])
    await agent.run("Pay the bill.")
    assert ran == []
