"""The part of each request that comes before the conversation, and who supplies it."""

from __future__ import annotations

from typing import Protocol

from attrs import evolve, frozen

from forge.events import Emit
from forge.messages import Message, ModelInfo, Reply, Request, ToolChoice, ToolSpec


class Replier(Protocol):
    """What memory needs of a `Model`."""

    @property
    def native(self) -> bool: ...

    async def describe(self, emit: Emit) -> ModelInfo: ...

    def overhead(self, preamble: Request) -> int: ...

    async def reply(self, request: Request, emit: Emit) -> Reply: ...


class OutputStore(Protocol):
    def keep(self, call_id: str, text: str) -> str: ...


class Surroundings(Protocol):
    """What memory needs of an `Environment`, which is a layer above it."""

    expects_output: bool

    @property
    def outputs(self) -> OutputStore: ...

    @property
    def specs(self) -> tuple[ToolSpec, ...]: ...

    def instructions(self) -> list[str]: ...

    def open_work(self) -> str: ...


@frozen
class Preamble:
    environment: Surroundings
    model: Replier
    allow_text: bool
    settings: Request

    @property
    def text_is_an_answer(self) -> bool:
        return (self.allow_text or self.model.native) and not self.environment.expects_output

    def build(self) -> Request:
        messages = [Message("system", text) for text in self.environment.instructions()]
        choice: ToolChoice = "auto" if self.text_is_an_answer else "required"
        tools = self.environment.specs
        return evolve(self.settings, messages=messages, tools=tools, tool_choice=choice)
