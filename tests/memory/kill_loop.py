"""Runs conversations in forked children, kills them at random moments, and checks what is left.

A program of its own, as forking is safe only in a process without threads:

    python -m tests.memory.kill_loop HISTORY FOLDER KILLS
"""

import asyncio
import json
import os
import random
import re
import signal
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

from forge import DefaultAgent, Environment
from forge.errors import ConversationBusyError
from forge.memory import History
from tests.conversations import Responder, assert_whole, text_of
from tests.scripting import call, done

PAYMENTS = 30
LOCATION, FOLDER = sys.argv[1], Path(sys.argv[2])


def note(name, value):
    with open(FOLDER / name, "a", encoding="utf-8") as file:
        file.write(json.dumps(value) + "\n")


def notes(name):
    path = FOLDER / name
    return list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []


def respond(request):
    """Pays twice a reply, going on from the last payment that it is shown may have been made."""
    shown = re.findall(r"paid (\d+)|(Interrupted)|(Not run)", text_of(request))
    number = 0
    for paid, interrupted, _ in shown:
        number = int(paid) + 1 if paid else number + bool(interrupted)
    if number >= PAYMENTS:
        return done()
    return call("pay", number=number) + call("pay", number=number + 1)


def work(name, ready):
    async def pay(number: int) -> str:
        """Pay."""
        await asyncio.sleep(0)
        note(f"{name}.effects", number)
        await asyncio.sleep(0)
        return f"paid {number}"

    def acknowledge(event):
        if event.type in ("user_input", "tool_call_end", "turn_end"):
            note(f"{name}.heard", event.to_dict())

    environment = Environment([pay], on_event=acknowledge)
    options = {"history": LOCATION, "conversation_id": name, "max_iterations": 99}
    os.write(ready, b".")
    with DefaultAgent(Responder(respond, 100_000), environment=environment, **options) as agent:
        while True:
            try:
                return agent.run_sync(None if len(agent.memory) else "Pay everyone.")
            except ConversationBusyError:  # A server has yet to notice the last kill.
                time.sleep(0.001)


def attempt(name, seconds):
    """Whether the child was killed before it could finish."""
    readable, ready = os.pipe()
    if not (child := os.fork()):
        try:
            work(name, ready)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(ready)
    os.read(readable, 1)
    os.close(readable)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def check(name, finished):
    """Gives the number of calls that were reported as interrupted."""
    effects = Counter(notes(f"{name}.effects"))
    assert max(effects.values(), default=1) == 1, f"A payment was doubled: {effects}"
    if not (heard := notes(f"{name}.heard")):
        return 0
    with History(LOCATION) as history:
        stored = history.get(name)
    assert [message.content for message in stored.messages].count("Pay everyone.") == 1
    results = {message.call_id: message.content for message in stored.messages}
    for event in heard:
        if event["type"] == "tool_call_end" and event["name"] == "pay":
            assert results[event["call_id"]] == event["output"]
        elif event["type"] == "turn_end" and event["result"]["reason"] != "error":
            assert stored.result.text == event["result"]["text"]
    if not finished:
        return 0
    assert_whole(stored.messages)
    calls = [each for message in stored.messages for each in message.calls if each.name == "pay"]
    paid, unknown = (
        {each.arguments["number"] for each in calls if results[each.id].startswith(start)}
        for start in ("paid", "Interrupted")
    )
    assert paid <= set(effects) <= paid | unknown >= set(range(PAYMENTS))
    return len(unknown)


def main(wanted):
    with open(os.devnull, "wb") as nowhere:
        for name in ("cold", "warm"):
            started = time.monotonic()
            work(name, nowhere.fileno())
    chance, span = random.Random(0), (time.monotonic() - started) / 2
    kills = interrupted = conversations = tries = 0
    while kills < wanted or tries:
        name, tries = f"c{conversations}", tries + 1
        # Slowly more patient, so that a conversation ends on a loaded machine too.
        killed = attempt(name, chance.uniform(0, span * 1.1**tries))
        kills += killed
        interrupted += check(name, finished=not killed)
        if not killed:
            conversations, tries = conversations + 1, 0
    print(json.dumps({"kills": kills, "interrupted": interrupted, "conversations": conversations}))


main(int(sys.argv[3]))
