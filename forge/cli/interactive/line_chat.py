"""The chat that reads one line at a time. It needs neither Textual nor a terminal."""

import asyncio
import signal
import sys
from collections.abc import Sequence

from forge._support.binary import without_binary
from forge._support.user_files import LONGEST_TEXT, too_long
from forge.agent.agent import Agent
from forge.agentfiles.run.user_view import user_view
from forge.cli.display.changes import show_coloured
from forge.cli.display.output import Output, OutputFlags
from forge.cli.display.questions import Choice
from forge.cli.display.terminal import (
    complain,
    on_signal,
    read_line,
    show,
    someone_is_there,
    tell,
    tolerate_any_text,
)
from forge.cli.display.wording import stored_line
from forge.cli.exits import Exit, exit_code
from forge.cli.interactive.completion import WordCompleter
from forge.cli.interactive.conversation import Conversation
from forge.cli.interactive.line_editing import line_editing
from forge.cli.interactive.slash import is_command, is_exit, run_command
from forge.cli.signals import interruptible, watch_turn
from forge.errors import ForgeError
from forge.events import Event, ToolCallEnd


def chat(agent: Agent) -> None:
    """Talk with `agent` in the terminal until /exit or the end of input. The agent stays open."""
    tolerate_any_text()
    with Output(OutputFlags()) as output:
        asyncio.run(talk(Conversation(agent), output))


async def talk(conversation: Conversation, output: Output, recalled: Sequence[str] = ()) -> Exit:
    """Run the chat. The exit code tells a script that pipes lines in whether one failed.

    `recalled` are earlier prompts, for the Up key.
    """
    for item in user_view(conversation.earlier):
        tell(stored_line(item))
    completer = WordCompleter(conversation.workspace)
    if not someone_is_there():
        conversation.workspace = None  # Piped text may be someone else's, so it runs no command.
        return await _take_lines(conversation, output, completer)
    tell("Type a message, or /help. Ctrl-C cancels a task, and Ctrl-D leaves.")
    with line_editing(completer, recalled):
        await _take_lines(conversation, output, completer)
    return Exit.OK


async def _take_lines(conversation: Conversation, output: Output, completer: WordCompleter) -> Exit:
    offered = Choice("")
    code = Exit.OK
    while (line := _next_line(conversation)) is not None and not is_exit(line):
        completer.forget()
        try:
            if is_command(line):
                show_coloured(await interruptible(run_command(line, conversation)) or "Cancelled.")
            elif conversation.is_for_shell(line):
                await _run_in_shell(line, conversation, output)
            elif line:
                with conversation.turn() as agent:
                    result = await watch_turn(agent, offered.read(line), output.show)
                output.finish(result, agent)
                offered = Choice("", result.suggestions)
                if (ended := exit_code(result.reason)) in (Exit.ERROR, Exit.LIMIT):
                    code = ended
                elif ended is Exit.CANCELLED and not someone_is_there():
                    return ended
        except ForgeError as error:
            complain(str(error))
            code = Exit.ERROR
    return code


async def _run_in_shell(line: str, conversation: Conversation, output: Output) -> None:
    async def show_event(event: Event) -> None:
        if isinstance(event, ToolCallEnd):
            output.stop()
            show(event.output)  # Whole, where a model's call would get a few lines.
        else:
            output.show(event)

    await interruptible(conversation.run_in_shell(line, show_event))


def _next_line(conversation: Conversation) -> str | None:
    prompt = "plan> " if conversation.is_planning else "> "
    try:
        line = read_line(prompt) if sys.stdin.isatty() else _piped_line()
        return line.removeprefix("\ufeff").strip()
    except (EOFError, KeyboardInterrupt):
        if someone_is_there():
            tell("")
        return None


def _piped_line() -> str:
    with on_signal(signal.SIGINT, signal.default_int_handler):
        line = sys.stdin.readline(LONGEST_TEXT + 1)
    if not line:
        raise EOFError
    if len(line) > LONGEST_TEXT:
        raise too_long("a line of standard input")
    return without_binary(line)
