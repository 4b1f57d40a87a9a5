"""What stands under the chat log: the choices, the text box and the status line."""

from __future__ import annotations

from attrs import evolve, frozen
from textual import events
from textual.content import Content
from textual.message import Message
from textual.widgets import OptionList, Static, TextArea

from forge.cli.display.questions import Choice
from forge.cli.display.terminal import one_line
from forge.events import UsageEvent


class Choices(OptionList, can_focus=False):
    """The answers on offer. The text box keeps the focus, and passes the arrow keys on."""

    question = Choice("")

    def offer(self, question: Choice) -> None:
        self.question = question
        self.clear_options().add_options([Content(line) for line in question.numbered()])
        self.display = bool(question.choices)
        self.highlighted = 0 if question.choices else None

    def withdraw(self) -> None:
        self.offer(Choice(""))

    def read(self, typed: str) -> str:
        """What the user means by pressing Enter."""
        if typed.strip() or self.highlighted is None:
            return self.question.read(typed)
        return self.question.choices[self.highlighted]


class Composer(TextArea):
    """The box for the user's message. An `Input` would keep only the first line of a paste."""

    class Sent(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, choices: Choices) -> None:
        super().__init__(highlight_cursor_line=False)
        self._choices = choices

    def on_key(self, event: events.Key) -> None:
        match event.key:
            case "enter":
                self.post_message(self.Sent(self.text))
                self.clear()
            case "ctrl+j" | "shift+enter":
                self.insert("\n")
            case "up" if self._choices.display:
                self._choices.action_cursor_up()
            case "down" if self._choices.display:
                self._choices.action_cursor_down()
            case _:
                return
        event.prevent_default().stop()


@frozen
class Status:
    """What the status line shows. The figures are those of the last model call."""

    model: str = ""
    window: int = 0
    last: UsageEvent | None = None
    busy: bool = False

    def __str__(self) -> str:
        parts = [one_line(self.model, 44)]
        used = self.last.usage.total_tokens if self.last else 0
        parts.append(f"context {used:,}/{self.window:,}")
        if self.last and self.last.usage.input_tokens and self.last.seconds:
            usage = self.last.usage
            share = usage.cached_tokens / usage.input_tokens
            parts.append(f"cache {share:.0%}" if share else "cache -")  # Ollama reports none.
            parts.append(f"{usage.output_tokens / self.last.seconds:.1f} tokens/s")
        return " · ".join([*parts, "working, Esc cancels" if self.busy else "/help"])


class StatusLine(Static):
    status = Status()

    def change(self, **changes: object) -> None:
        self.status = evolve(self.status, **changes)  # type: ignore[arg-type]
        self.update(Content(str(self.status)))
