"""How a program drives an agent, whatever that agent does in a turn."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Self

from forge.agent.slot import TurnSlot
from forge.agent.turn import EventStream, Turn
from forge.environment import Environment
from forge.messages import Result
from forge.tools.tool import Tool, ToolLike


class Controls:
    """An agent supplies the two attributes, `_start` and `_release`."""

    environment: Environment
    _slot: TurnSlot

    @abstractmethod
    async def _start(self, prompt: str | None, *, queued: bool = False) -> Turn:
        """Begin a turn in the slot."""

    @abstractmethod
    async def _release(self) -> None:
        """Close what the agent created."""

    def register_tool(self, tool: ToolLike, *, replace: bool = False) -> Tool:
        """Add a `Tool`, or any typed function, sync or async."""
        return self.environment.register_tool(tool, replace=replace)

    def unregister_tool(self, name: str) -> None:
        self.environment.unregister_tool(name)

    def get_tools(self) -> list[Tool]:
        return self.environment.get_tools()

    async def run(self, prompt: str | None = None) -> Result:
        """Run one turn. A failure is raised as a `ForgeError` that carries the `result`.

        With no prompt, go on with the last turn, or give its result again if it had finished.
        """
        return await (await self._start(prompt)).result()

    def run_sync(self, prompt: str | None = None) -> Result:
        """`run` for synchronous code. It also works where an event loop is already running."""
        return self._slot.block_on(partial(self.run, prompt))

    def stream(self, prompt: str | None = None) -> EventStream:
        """Run one turn and yield its events, `TurnEnd` last. Abandoning it cancels the turn."""
        return EventStream(partial(self._start, prompt, queued=True))

    def steer(self, text: str) -> None:
        """Give the model a message after the current tool round. Safe from any thread."""
        self.environment.inbox.steer(text)

    def pause(self) -> None:
        """Hold the loop before its next model call. Safe from any thread."""
        self.environment.inbox.pause()

    def resume(self) -> None:
        self.environment.inbox.resume()

    def cancel(self) -> None:
        """End the running turn, if any, and a pause. Safe from any thread."""
        self._slot.cancel()
        self.resume()

    async def aclose(self) -> None:
        """Cancel the running turn and release what the agent created."""
        await self._slot.aclose(self._release)

    def close(self) -> None:
        self._slot.close(self._release)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()
