"""`forge history`."""

import json
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from forge._support.user_files import write_atomically
from forge.agentfiles.run.user_view import user_view
from forge.cli.display.terminal import show, show_table, tell
from forge.cli.display.wording import stored_line
from forge.cli.setup.conversations import find_conversation, open_history, stored_conversation
from forge.memory import ConversationInfo
from forge.messages import to_plain

command = Typer()

Id = Annotated[str, Argument(metavar="ID", help="A conversation's id, or the start of it.")]
Agent = Annotated[str | None, Option(metavar="NAME", help="Only this agent's.")]
Machine = Annotated[str | None, Option(metavar="NAME", help="Only those last run there.")]
Limit = Annotated[int, Option(min=1, metavar="N", help="At most this many.")]
Format = Annotated[Literal["text", "json"], Option("--format", help="How to print.")]


@command.command("list")
def list_conversations(
    agent: Agent = None, machine: Machine = None, limit: Limit = 50, form: Format = "text"
) -> None:
    """List conversations, latest first."""
    with open_history() as history:
        found = history.conversations(agent=agent, machine=machine, limit=limit)
    if form == "json":
        _show_json(found)
    else:
        _show_rows("TITLE", [(info, info.title) for info in found])


@command.command("show")
def show_conversation(conversation: Id, form: Format = "text") -> None:
    """Print a conversation, whole."""
    stored = stored_conversation(conversation)
    if form == "json":
        _show_json(stored.to_dict())
        return
    info = stored.info
    ending = stored.result.reason if stored.result else "not ended"
    agent = info.agent or "unnamed agent"
    show(f"{info.id}: {agent} on {info.machine}, {_when(info.updated)}, {ending}")
    for item in user_view(stored.messages):
        show(stored_line(item))


@command.command()
def search(
    text: Annotated[str, Argument(metavar="TEXT", help="Found in any case of letters.")],
    agent: Agent = None,
    machine: Machine = None,
    limit: Limit = 50,
    form: Format = "text",
) -> None:
    """Find the conversations that mention some text."""
    with open_history() as history:
        hits = history.search(text, agent=agent, machine=machine, limit=limit)
    if form == "json":
        _show_json([to_plain(hit.info) | {"excerpt": hit.excerpt} for hit in hits])
    else:
        _show_rows("MATCH", [(hit.info, hit.excerpt) for hit in hits])


@command.command()
def delete(conversation: Id) -> None:
    """Delete a conversation for good."""
    with open_history() as history:
        history.delete(found := find_conversation(history, conversation))
    tell(f"Deleted {found}.")


@command.command()
def export(
    conversation: Id,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Default: standard output.")
    ] = None,
) -> None:
    """Write the model's replies as a JSON list, which ScriptedProvider plays again."""
    script = stored_conversation(conversation).script
    if output is None:
        _show_json(script)
    else:
        write_atomically(output, json.dumps(script, indent=2) + "\n")
        tell(f"Wrote the script to {output}")


def _show_json(value: object) -> None:
    show(json.dumps(to_plain(value), indent=2))


def _show_rows(heading: str, found: list[tuple[ConversationInfo, str]]) -> None:
    rows = [(info.id, _when(info.updated), info.agent, info.machine, text) for info, text in found]
    if rows:
        show_table(("ID", "UPDATED", "AGENT", "MACHINE", heading), rows)
    else:
        tell("No conversations found.")


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
