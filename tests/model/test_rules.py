"""What holds for any coached model, with tools that nobody has marked."""

import asyncio
import json

import pytest

from forge import Chunk, DefaultAgent, Environment, ModelInfo, Reason, State, ToolCall, ToolError
from forge import tool as as_tool
from forge.environment import Limits
from forge.memory import History
from forge.providers import ScriptedProvider
from forge.subagents import spawn_tool
from forge.tools import coding_tools
from forge.workspace import LocalWorkspace
from tests.model.test_coaching import Small, offered
from tests.scripting import call, done, events_of

FIND = call("find_person", name="Ada")
MAIL = call("send_mail", to="ada@example.org")
GUESS = call("send_mail", to="ada@guess.com")
STATUS = call("job_status")
BELL = call("ring_bell")


class Office:
    """Unmarked tools, and the calls that they got."""

    def __init__(self):
        self.ran = []

    def find_person(self, name: str) -> str:
        """Find someone's address."""
        self.ran.append("find")
        return "ada@example.org"

    def send_mail(self, to: str, urgent: bool = False) -> str:
        """Send a mail."""
        self.ran.append(to)
        return "Sent."

    def job_status(self) -> str:
        """The state of the job."""
        self.ran.append("status")
        return "running"

    def ring_bell(self) -> str:
        """Ring the bell."""
        self.ran.append("bell")
        return "Rung."

    def agent(self, *replies, provider=Small, **options):
        self.provider = provider(replies)
        tools = [self.find_person, self.send_mail, self.job_status, self.ring_bell]
        return DefaultAgent(self.provider, tools=tools, coach=True, **options)


class Native(ScriptedProvider):
    """Plays the same scripts as native calls."""

    async def describe(self):
        return ModelInfo(native_tools=True)

    async def stream(self, request):
        text = "".join([chunk.text async for chunk in super().stream(request)])
        written = [json.loads(part.removeprefix("<tool>")) for part in text.split("</tool>")[:-1]]
        yield Chunk(calls=tuple(ToolCall(c["tool_name"], c["arguments"]) for c in written))


@pytest.fixture
def office():
    return Office()


@pytest.mark.parametrize("provider", [Small, ScriptedProvider, Native])
async def test_a_made_up_value_leads_to_a_lookup_and_leaves_no_trace(office, provider):
    agent = office.agent(GUESS, FIND, MAIL, done(), provider=provider)
    result = await agent.run("Write to Ada.")
    assert office.ran == ["find", "ada@example.org"]
    advice = office.provider.requests[1].messages[-1].content
    assert "find_person" in advice
    assert "ask the user" in advice
    assert "guess.com" not in str(office.provider.requests[2].messages)
    assert result.iterations == 3


async def test_a_refusal_takes_no_choice_away_and_names_no_write(office):
    await office.agent(GUESS, done()).run("Write to Ada.")
    first, second = office.provider.requests
    assert second.constraint == first.constraint
    assert "ring_bell" not in second.messages[-1].content.removeprefix(first.messages[-1].content)


@pytest.mark.parametrize(
    ("task", "ran"), [("Write to Ada.", []), ("Write to Ada, and ring.", ["bell"])]
)
async def test_a_refusal_does_not_end_in_another_action(office, task, ran):
    await office.agent(GUESS, BELL, done()).run(task)
    assert office.ran == ran


@pytest.mark.parametrize("provider", [Small, ScriptedProvider, Native])
@pytest.mark.parametrize(
    ("replies", "why"),
    [
        ([GUESS] * 9, "made up"),
        ([BELL] * 9, "repeated"),
        ([GUESS, FIND, GUESS, STATUS, GUESS, done()], "made up"),
    ],
)
async def test_the_third_refusal_ends_the_turn_and_says_why(office, provider, replies, why):
    events = await events_of(office.agent(*replies, provider=provider), "Write to Ada.")
    result = events[-1].result
    assert result.reason is Reason.LOOP
    assert why in result.text
    assert [event.type for event in events].count("retry") == 2
    assert "ada@guess.com" not in office.ran
    assert office.ran.count("bell") <= 1


async def test_before_the_last_refusal_only_endings_are_left(office):
    await office.agent(GUESS, GUESS, done()).run("Write to Ada.")
    assert offered(office.provider.requests[2]) == {"task_completion", "ask_question", "converse"}


async def test_refusals_are_counted_anew_once_the_user_has_spoken(office):
    agent = office.agent(GUESS, GUESS, "Which address?", GUESS, GUESS, MAIL, done())
    await agent.run("Write to Ada.")
    result = await agent.run("ada@example.org")
    assert result.reason is Reason.TASK_COMPLETION


@pytest.mark.parametrize(
    ("task", "times"),
    [
        ("Ring the bell.", 1),
        ("I forgot again, so ring the bell.", 1),
        ("Ring the bell, but not twice.", 1),
        ("Send a mail twice, and ring the bell.", 1),
        ("Keep checking the job until it is done, then ring the bell.", 1),
        ("Ring the bell twice.", 2),
        ("Ring the bell, and then do it again.", 2),
        ("Ring the bell three times.", 3),
        ("Läute 3 mal.", 3),
        ("Keep ringing the bell until someone comes.", 4),
    ],
)
async def test_a_write_runs_as_often_as_the_task_asks(office, task, times):
    await office.agent(*[BELL] * 4, done()).run(task)
    assert office.ran == ["bell"] * times


@pytest.mark.parametrize(
    "replies",
    [
        [MAIL, BELL, MAIL],
        [MAIL, call("send_mail", to="ada@example.org", urgent=False)],
        [MAIL + MAIL],
    ],
)
async def test_a_repeat_is_found_wherever_it_stands(office, replies):
    await office.agent(*replies, done()).run("Write to ada@example.org.")
    assert office.ran.count("ada@example.org") == 1


async def test_a_new_task_may_repeat_a_write(office):
    agent = office.agent(BELL, done(), BELL, done())
    await agent.run("Ring the bell.")
    await agent.run("Ring the bell.")
    assert office.ran == ["bell", "bell"]


@pytest.mark.parametrize("failure", [ToolError("Busy."), "Error: busy"])
async def test_a_write_that_failed_may_be_tried_again(failure):
    outcomes = [failure, "Rung."]

    def ring_bell() -> str:
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    await DefaultAgent(Small([BELL, BELL, done()]), tools=[ring_bell]).run("Ring.")
    assert outcomes == []


@pytest.mark.parametrize(
    "task", ["Wait for the job.", "Tell me when the job is done.", "Warte, bis es fertig ist."]
)
async def test_polling_works_with_an_unmarked_tool(office, task):
    await office.agent(*[STATUS] * 4, done()).run(task)
    assert office.ran == ["status"] * 4


async def test_a_read_may_repeat_and_guess():
    seen = []
    look = as_tool(lambda order_id: seen.append(order_id), name="look", read_only=True)
    await DefaultAgent(Small([*[call("look", order_id="1")] * 3, done()]), tools=[look]).run("Go.")
    assert seen == ["1"] * 3


async def test_a_command_may_be_run_again_after_a_change():
    ran = []
    tools = [
        as_tool(lambda command: ran.append(command), name="shell"),
        as_tool(lambda: None, name="edit_file"),
    ]
    test = call("shell", command="pytest")
    await DefaultAgent(Small([test, call("edit_file"), test, test, done()]), tools=tools).run("Go.")
    assert ran == ["pytest", "pytest"]


@pytest.mark.parametrize("provider", [Small, ScriptedProvider, Native])
async def test_a_write_waits_for_the_results_before_it(office, provider):
    agent = office.agent(STATUS + BELL, done(), provider=provider)
    events = await events_of(agent, "Ring the bell if the job is done.")
    assert office.ran == ["status"]
    assert any(event.type == "warning" and "left out" in event.message for event in events)


async def test_one_tool_may_act_on_a_list_in_one_reply(office):
    both = call("send_mail", to="a@example.org") + call("send_mail", to="b@example.org")
    await office.agent(both + GUESS, done()).run("Write to a@example.org and b@example.org.")
    assert office.ran == ["a@example.org", "b@example.org"]


@pytest.mark.parametrize(
    "reply",
    [
        "".join(call("find_person", name=f"P{number}x") for number in range(200)),
        (FIND + BELL) * 200,
        '<tool>{"tool_name": "find_person", "arguments": {"name": "' + "la la " * 2000,
        '<tool>{"tool_name": "find_person", "arguments": {"name": "' + "1" * 12_000,
    ],
    ids=["calls", "cycle", "words", "digits"],
)
async def test_a_reply_that_runs_on_is_stopped_early(office, reply):
    read = []

    class Counting(ScriptedProvider):
        async def stream(self, request):
            async for chunk in super().stream(request):
                read.append(chunk.text)
                yield chunk

    result = await office.agent(reply, done(), provider=Counting).run("Find them.")
    assert len("".join(read)) < len(reply) / 2
    assert len(office.ran) <= 8
    assert result.reason is Reason.TASK_COMPLETION


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        (["Which address?"], Reason.ASK_QUESTION),
        (["Please provide the address."], Reason.ASK_QUESTION),
        (["I cannot do that."], Reason.CONVERSE),
        (["Hello! How can I help you?"], Reason.CONVERSE),
        ([FIND, "It is ada@example.org. Is there anything else?"], Reason.TASK_COMPLETION),
    ],
)
async def test_plain_text_asks_declines_or_answers_at_once(office, replies, reason):
    agent = office.agent(*replies, provider=ScriptedProvider)
    result = await agent.run("Ada?")
    assert result.reason is reason
    assert result.text == replies[-1]
    assert (agent.state is State.AWAITING_INPUT) is (reason is Reason.ASK_QUESTION)


async def test_a_plain_answer_meets_the_hosts_objection(office):
    environment = Environment(incomplete_work=iter(["Ring first.", None]).__next__)
    agent = office.agent("All is well.", BELL, "It rang.", environment=environment)
    assert (await agent.run("Go.")).text == "It rang."


async def test_a_typed_answer_is_still_a_call(office):
    agent = office.agent("Three.", done(3), output_type=int, provider=ScriptedProvider)
    assert (await agent.run("Count.")).output == 3


async def test_a_promise_is_sent_back_once(office):
    agent = office.agent("I will ring it now.", BELL, "I will ring it again.", "I will, really.")
    result = await agent.run("Ring the bell.")
    assert office.ran == ["bell"]
    assert result.text == "I will, really."


async def test_the_result_names_the_writes_whatever_the_model_says(tmp_path):
    def ring_bell(loud: bool = False) -> None:
        pass

    def send_mail(to: str) -> None:
        raise ToolError("The server is down.")

    look = as_tool(lambda: "seen", name="look", read_only=True)
    script = [call("look"), MAIL, call("spawn_agent", task="Ring."), BELL, done(), done("Sent.")]
    environment = Environment(
        [look, ring_bell, send_mail],
        before_tool=lambda c: ToolCall(c.name, {"loud": True}) if c.name == "ring_bell" else None,
    )
    path = tmp_path / "history.db"
    agent = DefaultAgent(ScriptedProvider(script), environment=environment, history=path)
    agent.register_tool(spawn_tool(agent))
    expected = (ToolCall("ring_bell", {"loud": True}),)
    assert (await agent.run("Go.")).writes == expected
    assert (await agent.run()).writes == expected
    with History(path) as history:
        assert history.get(agent.conversation_id).result.writes == expected


@pytest.mark.parametrize(
    ("command", "is_listed"), [("touch made; exit 1", True), ("sleep 9", True), (" ", False)]
)
async def test_a_command_that_ran_is_a_write_however_it_ended(tmp_path, command, is_listed):
    tools = coding_tools(LocalWorkspace(tmp_path), shell_timeout=0.2)
    agent = DefaultAgent(ScriptedProvider([call("shell", command=command), done()]), tools=tools)
    result = await agent.run("Go.")
    assert [each.name for each in result.writes] == ["shell"] * is_listed


@pytest.mark.parametrize("ending", ["cancel", "timeout"])
async def test_a_write_that_was_cut_off_is_listed(ending):
    async def ring_bell() -> None:
        if ending == "cancel":
            agent.cancel()
        await asyncio.Event().wait()

    limits = Limits(tool_timeout=0.01 if ending == "timeout" else None)
    environment = Environment([ring_bell], limits=limits)
    agent = DefaultAgent(ScriptedProvider([BELL, done()]), environment=environment)
    assert (await agent.run("Go.")).writes == (ToolCall("ring_bell", {}),)


@pytest.mark.parametrize(
    ("answer", "ran"),
    [
        ("The job is running, so I'll leave it for now.", []),
        ("The job is not done. I will stand by.", []),
        ("The job is running. I will try again later.", []),
        ("Let me check her email address.", []),
        ("Ada has not heard. I will tell her.", ["ada@example.org"]),
        ("Let me check, and then send it.", ["ada@example.org"]),
        ("I will see to it.", ["ada@example.org"]),
    ],
)
async def test_an_answer_that_is_sent_back_leads_only_to_an_act_that_it_chose(office, answer, ran):
    await office.agent(answer, MAIL, done()).run("Send a mail to ada@example.org.")
    assert office.ran == ran


async def test_a_refusal_does_not_end_in_another_action_after_a_lookup(office):
    await office.agent(GUESS, FIND, BELL, MAIL, done()).run("Send Ada a mail.")
    assert office.ran == ["find", "ada@example.org"]
    await office.agent(GUESS, FIND, BELL, BELL).run("Send Ada a mail.")
    assert "bell" not in office.ran
