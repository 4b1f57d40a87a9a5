"""Finding what changed in a prompt, to explain why the server's prompt cache missed."""

from __future__ import annotations

from forge.messages import Message, Request, ToolSpec


class PromptCache:
    """What a server's cache holds, as far as the requests that were sent can tell."""

    def __init__(self) -> None:
        self._preamble: Request | None = None
        self._messages: list[Message] = []

    def remember(self, preamble: Request, messages: list[Message]) -> None:
        self._preamble = preamble
        self._messages = messages

    def miss(
        self, preamble: Request, messages: list[Message], shrunk_by: str | None, *, is_native: bool
    ) -> str | None:
        """What has changed in the part of the prompt that the server has seen, if anything."""
        if self._preamble is None:
            return None
        if shrunk_by:
            return shrunk_by
        if _in_prompt(preamble, is_native) != _in_prompt(self._preamble, is_native):
            return "tools"
        if preamble.messages != self._preamble.messages:
            return "instructions"
        seen = len(self._messages)
        if messages[:seen] == self._messages and not _system(messages[seen:]):
            return None
        return "memory" if _system(messages) == _system(self._messages) else "instructions"


def _in_prompt(preamble: Request, is_native: bool) -> list[ToolSpec]:
    return [tool for tool in preamble.tools if is_native or tool.is_listed]


def _system(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.role == "system"]
