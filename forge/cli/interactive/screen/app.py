"""The chat screen: routes what is typed to the agent, a command or an open question."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList
from textual.worker import Worker

from forge.cli.display.questions import Choice
from forge.cli.display.wording import writes_summary
from forge.cli.interactive.screen.chat_log import ChatLog, Fold
from forge.cli.interactive.screen.controls import Choices, Composer, StatusLine
from forge.cli.interactive.slash import Conversation, is_command, is_exit, run_command
from forge.errors import ForgeError
from forge.events import TurnEnd, UsageEvent

KEYS = """
Enter sends, and steers a running task. Ctrl-J adds a line. Up and Down pick a choice.
Esc cancels. Ctrl-O opens or closes every fold. Page Up and Page Down scroll. Ctrl-Q leaves."""


class ChatApp(App[None]):
    """The full-screen chat.

    It is also the agent's `Prompter`, so it is made before the agent, and gets `conversation`
    later.
    """

    CSS_PATH = "chat.tcss"
    AUTO_FOCUS = "Composer"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "cancel", priority=True),
        Binding("ctrl+c", "interrupt", priority=True),
        Binding("ctrl+o", "unfold", priority=True),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    can_answer = True
    conversation: Conversation

    def __init__(self) -> None:
        super().__init__()
        self._chat_log = ChatLog()
        self._choices = Choices()
        self._composer = Composer(self._choices)
        self._status = StatusLine()
        self._job: Worker[None] | None = None
        self._in_turn = False
        self._drawing = False
        self._one_question = asyncio.Lock()
        self._answer: asyncio.Future[str] | None = None
        self._early: list[str] = []

    def compose(self) -> ComposeResult:
        yield from (self._chat_log, self._choices, self._composer, self._status)

    async def on_mount(self) -> None:
        self._reset_status()
        await self._chat_log.replay(self.conversation.earlier)
        for text in self._early:
            self.tell(text)

    def tell(self, text: str) -> None:
        if self._chat_log.is_attached:
            self._chat_log.note(text, "warning")
        else:
            self._early.append(text)

    async def ask(self, question: Choice) -> str:
        async with self._one_question:
            await asyncio.sleep(0.01)  # Lets the events that led here be shown first.
            while self._drawing:
                await asyncio.sleep(0.01)
            if question.detail:
                self._chat_log.note(question.coloured_detail(), "detail")
            self._chat_log.note(question.text, "question")
            self._chat_log.anchor()
            self._choices.offer(question)
            self._answer = asyncio.get_running_loop().create_future()
            try:
                return await self._answer
            finally:
                self._answer = None
                self._choices.withdraw()

    def on_composer_sent(self, sent: Composer.Sent) -> None:
        self._send(self._choices.read(sent.text))

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        self._send(self._choices.read(""))

    def action_cancel(self) -> None:
        if self._in_turn:
            self.conversation.agent.cancel()
        elif self._job:
            self._job.cancel()
        else:
            self._choices.withdraw()

    def action_interrupt(self) -> None:
        """Ctrl-C does the mildest thing that applies."""
        if selection := self.screen.get_selected_text():
            self.copy_to_clipboard(selection)
            self.screen.clear_selection()
        elif self._job:
            self.action_cancel()
        elif self._composer.text:
            self._composer.clear()
        else:
            self.exit()

    def action_unfold(self) -> None:
        folds = list(self.query(Fold))
        closing = not any(fold.collapsed for fold in folds)
        for fold in folds:
            fold.collapsed = closing

    def action_page(self, pages: int) -> None:
        self._chat_log.scroll_relative(y=pages * self._chat_log.size.height, animate=False)

    def _reset_status(self) -> None:
        model = self.conversation.model
        window = self.conversation.info.context_window
        self._status.change(model=model, window=window, last=None)

    def _send(self, text: str) -> None:
        if not text:
            return
        if is_exit(text):
            self.exit()
            return
        self._chat_log.anchor()
        if self._job and (is_command(text) or not self._in_turn):
            self._chat_log.note("Wait for this to finish, or press Esc.", "warning")
            self._composer.insert(text)
            return
        self._chat_log.note(text, "user")
        if self._answer is not None and not self._answer.done():
            self._answer.set_result(text)
        elif self._in_turn:
            self.conversation.agent.steer(text)
        else:
            self._choices.withdraw()
            self._in_turn = not is_command(text)
            work = self._turn(text) if self._in_turn else self._command(text)
            self._job = self.run_worker(self._busy_with(work))

    async def _busy_with(self, work: Awaitable[None]) -> None:
        self._status.change(busy=True)
        try:
            await work
        except ForgeError as error:
            self._chat_log.note(f"Error: {error}", "error")
        finally:
            self._job = None
            self._in_turn = False
            self._status.change(busy=False)

    async def _turn(self, prompt: str) -> None:
        agent = self.conversation.agent
        async for event in agent.stream(prompt):
            if event.agent is None and isinstance(event, UsageEvent):
                self._status.change(last=event)
            elif event.agent is None and isinstance(event, TurnEnd):
                self._in_turn = False  # Too late to steer.
                self._choices.offer(Choice("", event.result.suggestions))
            self._drawing = True
            await self._chat_log.show(event)
            self._drawing = False
            if isinstance(event, TurnEnd) and (writes := writes_summary(event.result, agent)):
                self._chat_log.note(writes)

    async def _command(self, line: str) -> None:
        agent = self.conversation.agent
        said = await run_command(line, self.conversation)
        if line == "/clear":
            await self._chat_log.remove_children()
        if self.conversation.agent is not agent:
            self._reset_status()
        self._chat_log.note(f"{said}\n{KEYS}" if line == "/help" else said)
