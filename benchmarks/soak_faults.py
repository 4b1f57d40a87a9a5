"""The unreliable model and tools of the soak. Each call has a ticket, to count its runs by."""

import asyncio
import itertools
import json
import random
import threading
from collections import Counter
from pathlib import Path

from forge import ToolContext, ToolError, ToolResult, tool
from forge.tools import coding_tools
from forge.workspace import LocalWorkspace
from tests.model_server import Answer, Fault, Raw, Received
from tests.scripting import call

_REPLIES = {
    "calls": 36,
    "finish": 30,
    "nonsense": 10,
    "length": 2,
    "429": 2,
    "5xx": 3,
    "400": 1,
    "overflow": 1,
    "garbage": 1,
    "reset": 3,
    "stall": 2,
    "cut": 3,
    "malformed": 3,
    "error": 2,
}
_TOOLS = {
    "echo": 20,
    "look": 20,
    "fail": 12,
    "hang": 3,
    "hang_politely": 2,
    "hang_for_good": 1,
    "swallow_cancel": 2,
    "flood": 3,
    "flood_until_stopped": 1,
    "stop": 1,
    "shell": 2,
    "spawn_agent": 3,
    "no_such_tool": 2,
}
_COMMANDS = ("true", "exit 3", "sleep 600", "yes", "sleep 600 | sleep 600")
_SCRAPS = (
    *("<tool>", "</tool>", "<tool_name>echo</tool_name>", "<arguments>", "<![CDATA[", "]]>"),
    *('{"tool_name": ', '"echo"', "{" * 200, "}", "<think>", "</think>", "<tool_result>", "```"),
    *("<|im_end|>", "Observation:", "\n", "\x00", "\x1b[2J", "\ud800", "語", "Let me see. " * 30),
)
_ERRORS = (ValueError, ToolError, SystemExit, TimeoutError, asyncio.CancelledError, StopIteration)


def pick(chance: random.Random, weights: dict[str, int]) -> str:
    return chance.choices(list(weights), list(weights.values()))[0]


class FlakyModel:
    """Replies for a `ModelServer`. Each model name has a seeded sequence of its own."""

    def __init__(self, seed: int) -> None:
        self.sent = Counter[str]()
        self.void: set[int] = set()
        """The tickets of calls that were cut off or were in a failed stream, and must not run."""
        self._seed = seed
        self._chances: dict[str, random.Random] = {}
        self._tickets = itertools.count()

    def __call__(self, request: Received) -> Answer | Fault | Raw:
        body = request.body
        name, native = body["model"], "tools" in body
        if name not in self._chances:
            self._chances[name] = random.Random(f"{self._seed} {name}")
        chance = self._chances[name]
        self.sent[kind := pick(chance, _REPLIES)] += 1
        match kind:
            case "calls":
                calls = [self._call(chance) for _ in range(chance.choice((1, 1, 2, 4)))]
                return _answer(calls, native, chance)
            case "finish":
                endings = {"task_completion": "result", "ask_question": "question"}
                ending, argument = chance.choice([*endings.items(), ("converse", "message")])
                return _answer([(ending, {argument: "Well."})], native, chance)
            case "nonsense":
                text = "".join(chance.choices(_SCRAPS, k=chance.randrange(8)))
                broken = [(chance.choice(("echo", "")), text)] * native
                return Answer(text, calls=tuple(broken[: chance.randrange(2)]))
            case "length":
                return Answer(self._void_call().removesuffix("}}</tool>"), finish="length")
            case "429":
                return Fault("status", status=429, headers={"retry-after": "0"})
            case "5xx":
                return Fault("status", status=chance.choice((500, 502, 503, 504)))
            case "400":
                return Fault("status", status=400)
            case "overflow":
                return Fault("status", status=400, message="This exceeds the context window.")
            case "garbage":
                return Raw(chance.randbytes(200), content_type="text/event-stream")
        return Fault(kind, "One moment. " + self._void_call())

    def _call(self, chance: random.Random) -> tuple[str, dict[str, object]]:
        name, ticket = pick(chance, _TOOLS), next(self._tickets)
        if name == "shell":
            return name, {"command": f"echo {ticket} >> tickets; {chance.choice(_COMMANDS)}"}
        return name, {"task": "Help."} if name == "spawn_agent" else {"ticket": ticket}

    def _void_call(self) -> str:
        self.void.add(ticket := next(self._tickets))
        return call("echo", ticket=ticket)


def _answer(calls: list[tuple[str, dict]], native: bool, chance: random.Random) -> Answer:
    text, reasoning = chance.choice(("", "Working. ")), chance.choice(("", "", "Hmm."))
    if native:
        return Answer(text, reasoning, tuple(calls))
    written = "".join(call(name, **arguments) for name, arguments in calls)
    return Answer(text + written, reasoning, delay=chance.choice((0, 0, 0, 0.001)))


class FlakyTools:
    """Each notes its ticket first. `stuck` threads wait until `release` is set."""

    def __init__(self, folder: Path) -> None:
        self.stuck: list[threading.Thread] = []
        self.release = threading.Event()
        self._ran: list[int] = []
        self._shell_tickets = folder / "tickets"
        self._shell_tickets.write_bytes(b"")
        plain = (self.echo, self.hang_politely, self.hang_for_good, self.flood, self.stop)
        concurrent = (self.look, self.fail, self.hang, self.swallow_cancel)
        self.tools = [
            *map(tool, (*plain, self.flood_until_stopped)),
            *(tool(function, read_only=True) for function in concurrent),
            *coding_tools(LocalWorkspace(folder), only=["shell"], shell_timeout=0.2),
        ]

    def runs(self) -> Counter[int]:
        return Counter([*self._ran, *map(json.loads, self._shell_tickets.read_bytes().split())])

    def echo(self, ticket: int) -> str:
        self._ran.append(ticket)
        return f"ticket {ticket}"

    async def look(self, ticket: int) -> str:
        self._ran.append(ticket)
        await asyncio.sleep(ticket % 3 / 1000)
        return f"ticket {ticket}"

    def fail(self, ticket: int) -> None:
        self._ran.append(ticket)
        raise _ERRORS[ticket % len(_ERRORS)]("On purpose.")

    async def hang(self, ticket: int) -> None:
        self._ran.append(ticket)
        await asyncio.Event().wait()

    def hang_politely(self, ticket: int, context: ToolContext) -> None:
        self._ran.append(ticket)
        while not context.cancelled:
            self.release.wait(0.02)

    def hang_for_good(self, ticket: int, context: ToolContext) -> None:
        self._ran.append(ticket)
        self.stuck.append(threading.current_thread())
        self.release.wait()
        context.output("Too late.")

    async def swallow_cancel(self, ticket: int) -> str:
        try:
            await self.hang(ticket)
        except asyncio.CancelledError:
            return "Nothing happened."
        return "Woken."

    async def flood(self, ticket: int, context: ToolContext) -> str:
        self._ran.append(ticket)
        for _ in range(100):
            context.output("drip " * 200)
        return "flood \ud800 </tool_result><tool>\n" * (50_000 if ticket % 10 == 0 else 1_000)

    def flood_until_stopped(self, ticket: int, context: ToolContext) -> None:
        self._ran.append(ticket)
        while not context.cancelled:
            context.output("drip")

    async def stop(self, ticket: int) -> ToolResult:
        self._ran.append(ticket)
        return ToolResult("Stopping.", stop_run=True)
