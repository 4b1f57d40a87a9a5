"""`forge history`."""

import json
import os
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from forge._support.user_files import write_atomically
from forge.agentfiles.run.user_view import user_view
from forge.cli.display.terminal import show, show_table, tell
from forge.cli.display.wording import stored_line
from forge.cli.setup.conversations import (
    find_conversation,
    history_path,
    open_history,
    stored_conversation,
)
from forge.cli.setup.origin import folder_of, model_of
from forge.memory import ConversationInfo, History
from forge.messages import to_plain
from forge.providers.local.llama.store import forget_conversations

command = Typer()

_FOLDER_WIDTH = 40

Id = Annotated[str, Argument(metavar="ID", help="A conversation's id, or the start of it.")]
Agent = Annotated[str | None, Option(metavar="NAME", help="Show only this agent's conversations.")]
Machine = Annotated[
    str | None,
    Option(metavar="NAME", help="Show only the conversations that last ran on machine NAME."),
]
Limit = Annotated[int, Option(min=1, metavar="N", help="Show at most this many conversations.")]
Format = Annotated[Literal["text", "json"], Option("--format", help="Print text or JSON.")]


@command.command("list")
def list_conversations(
    agent: Agent = None, machine: Machine = None, limit: Limit = 50, form: Format = "text"
) -> None:
    """List conversations, latest first."""
    with open_history() as history:
        listed = history.conversations(agent=agent, machine=machine, limit=limit)
        found = [_described(history, info) for info in listed]
    _show_found(found, form, "TITLE", "title")


@command.command("show")
def show_conversation(conversation: Id, form: Format = "text") -> None:
    """Print a conversation, whole."""
    with open_history() as history:
        stored = history.get(find_conversation(history, conversation))
        origin = _origin(history, stored.info)
    if form == "json":
        _show_json(stored.to_dict() | origin)
        return
    info = stored.info
    ending = stored.result.reason if stored.result else "not ended"
    agent = info.agent or "unnamed agent"
    facts = [f"{agent} on {info.machine}", _when(info.updated), ending, *origin.values()]
    show(f"{info.id}: {', '.join(filter(None, facts))}")
    for item in user_view(stored.messages):
        show(stored_line(item))


@command.command()
def search(
    text: Annotated[
        str, Argument(metavar="TEXT", help="The text to find, in upper or lower case.")
    ],
    agent: Agent = None,
    machine: Machine = None,
    limit: Limit = 50,
    form: Format = "text",
) -> None:
    """Find the conversations that mention some text."""
    with open_history() as history:
        hits = history.search(text, agent=agent, machine=machine, limit=limit)
        found = [_described(history, hit.info) | {"excerpt": hit.excerpt} for hit in hits]
    _show_found(found, form, "MATCH", "excerpt")


@command.command()
def delete(conversation: Id) -> None:
    """Delete a conversation for good."""
    with open_history() as history:
        history.delete(found := find_conversation(history, conversation))
    forget_conversations()  # The embedded engine does not know which of its states is whose.
    tell(f"Deleted {found}.")


@command.command()
def export(
    conversation: Id,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="The file to write. Default: standard output."
        ),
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


def _origin(history: History, info: ConversationInfo) -> dict[str, Any]:
    return {"folder": folder_of(info), "model": model_of(history, info.id)}


def _described(history: History, info: ConversationInfo) -> dict[str, Any]:
    return {**to_plain(info), **_origin(history, info)}


def _show_found(found: list[dict[str, Any]], form: str, heading: str, last: str) -> None:
    """`last` is the key of the last column, which has `heading`."""
    if form == "json":
        _show_json(found)
    elif found:
        rows = [(*_columns(each), each[last]) for each in found]
        show_table(("ID", "UPDATED", "AGENT", "MACHINE", "MODEL", "FOLDER", heading), rows)
    else:
        tell(f"No conversations found in {history_path()}.")


def _columns(described: dict[str, Any]) -> tuple[str, ...]:
    return (
        described["id"],
        _when(described["updated"]),
        described["agent"],
        described["machine"],
        described["model"] or "-",
        _short_folder(described["folder"] or "-"),
    )


def _short_folder(folder: str) -> str:
    """Its end tells the most."""
    home = os.path.expanduser("~")
    if folder == home or folder.startswith(home + os.sep):
        folder = "~" + folder.removeprefix(home)
    return folder if len(folder) <= _FOLDER_WIDTH else f"...{folder[3 - _FOLDER_WIDTH :]}"


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
