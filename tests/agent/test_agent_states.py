"""An agent's states, against a model of them, under any order of what a user can do."""

import asyncio
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from forge import AgentStateError, Chunk, DefaultAgent, Environment, ProviderError, State
from tests.conversations import assert_whole
from tests.scripting import call, done

ANSWERS = {"task_completion": done(), "converse": call("converse", message="Hello.")}
LIMIT = 4


class Puppet:
    """A model, and a tool, that wait to be told what to do."""

    def __init__(self):
        self.waiting = None
        self.gate = None

    async def stream(self, request):
        yield Chunk(await self._wait("model"))

    async def work(self) -> str:
        return await self._wait("tool")

    async def _wait(self, where):
        self.waiting, self.gate = where, asyncio.get_running_loop().create_future()
        try:
            return await self.gate
        finally:
            self.waiting = None


def at(*places):
    return precondition(lambda self: self.place in places)


class AgentMachine(RuleBasedStateMachine):
    """`place` is where a turn should be waiting: "model", "tool", "pause", or None."""

    def __init__(self):
        super().__init__()
        self.runner, self.folder = asyncio.Runner(), tempfile.TemporaryDirectory()
        self.puppet, self.events = Puppet(), []
        self.place, self.turn, self.step = None, None, 0
        self.endings, self.said = [], []
        self.create()

    def create(self):
        environment = Environment([self.puppet.work], on_event=self.events.append)
        stored = {"history": Path(self.folder.name, "history.db"), "conversation_id": "c"}
        self.agent = DefaultAgent(
            self.puppet, environment=environment, max_iterations=LIMIT, **stored
        )
        self.closed = self.paused = False
        self.steering, self.follow_ups = [], []

    def teardown(self):
        with self.runner, self.folder:
            self.runner.run(self.agent.aclose())

    # The model of the loop.

    def begin_task(self, prompt):
        self.said.append(prompt)
        self.step = 0
        self.iterate()

    def iterate(self):
        if self.step == LIMIT:
            self.end("max_iterations")
        elif self.paused:
            self.place = "pause"
        else:
            self.said += self.steering
            self.place, self.step, self.steering = "model", self.step + 1, []

    def end(self, reason):
        self.place = None
        self.endings.append(reason)

    # What the user does.

    @rule()
    def run(self):
        if self.place or self.closed:
            with pytest.raises(AgentStateError):
                self.runner.run(self.agent.run("Refused."))
        else:
            self.turn = self.runner.get_loop().create_task(self.agent.run("Task."))
            self.begin_task("Task.")

    @rule()
    def steer(self):
        self.steering.append(f"Steering {len(self.said)}.{len(self.steering)}")
        self.agent.steer(self.steering[-1])

    @rule()
    def follow_up(self):
        self.follow_ups.append(f"Follow-up {len(self.said)}.{len(self.follow_ups)}")
        self.agent.follow_up(self.follow_ups[-1])

    @rule()
    def pause_or_resume(self):
        self.paused = not self.paused
        (self.agent.pause if self.paused else self.agent.resume)()
        if self.place == "pause":
            self.iterate()

    @rule()
    def cancel(self):
        self.agent.cancel()
        self.paused = False
        if self.place:
            self.end("cancelled")

    @precondition(lambda self: self.endings)
    @rule(reopen=st.booleans())
    def close(self, reopen):
        self.runner.run(self.agent.aclose())
        self.closed = True
        if self.place:
            self.end("cancelled")
        if reopen:
            self.create()

    # What the model and the tool do.

    @at("model")
    @rule(reason=st.sampled_from(sorted(ANSWERS)))
    def answer(self, reason):
        self.puppet.gate.set_result(ANSWERS[reason])
        if self.steering:
            self.iterate()
        elif self.follow_ups:
            self.begin_task(self.follow_ups.pop(0))
        else:
            self.end(reason)

    @at("model")
    @rule()
    def ask(self):
        self.puppet.gate.set_result(call("ask_question", question="Which?"))
        self.end("ask_question")

    @at("model")
    @rule()
    def fail(self):
        self.puppet.gate.set_exception(ProviderError("Down."))
        self.end("error")

    @at("model")
    @rule()
    def call_the_tool(self):
        self.puppet.gate.set_result(call("work"))
        self.place = "tool"

    @at("tool")
    @rule()
    def finish_the_tool(self):
        self.puppet.gate.set_result(f"Result {len(self.events)}")
        self.iterate()

    @invariant()
    def agrees_with_the_model(self):
        self.runner.run(self.settle())
        asked = self.endings[-1:] == ["ask_question"]
        at_rest = State.AWAITING_INPUT if asked else State.IDLE
        expected = State.CLOSED if self.closed else State.PROCESSING if self.place else at_rest
        assert self.agent.state is expected
        assert [e.result.reason for e in self.events if e.type == "turn_end"] == self.endings
        messages = self.agent.memory.all()
        assert [m.content for m in messages if m.role == "user" and not m.is_note] == self.said
        if not self.place and self.turn:
            assert self.events[-1].type == "turn_end"
            assert isinstance(self.turn.exception(), ProviderError) == (self.endings[-1] == "error")
            assert_whole(messages)

    async def settle(self):
        for _ in range(30):
            await asyncio.sleep(0)
        # A paused loop looks up only now and then, and the history is written on a thread.
        async with asyncio.timeout(30):
            while not self.has_arrived():
                await asyncio.sleep(0.002)

    def has_arrived(self):
        if self.place is None:
            return self.turn is None or self.turn.done()
        if self.place != "pause":
            return self.puppet.waiting == self.place
        said = [m for m in self.agent.memory.all() if m.role == "user" and not m.is_note]
        return self.puppet.waiting is None and len(said) >= len(self.said)


TestAgentStates = pytest.mark.slow(AgentMachine.TestCase)
TestAgentStates.settings = settings(max_examples=100, stateful_step_count=40)
