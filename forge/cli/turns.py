"""Running a turn that Ctrl-C cancels."""

import contextlib
import signal

from forge.agent import DefaultAgent
from forge.cli.terminal import on_signal
from forge.events import Emit, TurnEnd
from forge.messages import Result


async def watch_turn(agent: DefaultAgent, prompt: str | None, show: Emit) -> Result:
    """The first Ctrl-C lets the turn end in order, and a second does not wait for that.

    SIGTERM does the same, so that a command which the agent started does not outlive Forge.
    """
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        if interrupted:
            raise KeyboardInterrupt
        interrupted = True
        agent.cancel()

    with on_signal(signal.SIGINT, interrupt), on_signal(signal.SIGTERM, interrupt):
        async with contextlib.aclosing(agent.stream(prompt)) as stream:
            async for event in stream:
                show(event)
    assert isinstance(event, TurnEnd)
    return event.result
