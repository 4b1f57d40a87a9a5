"""A change to a file that the model has not seen becomes a read of that file.

If it has seen one line with a number, and replaces that number, it means the one in that line.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import Message, Reply, ToolCall
from forge.model.coaching.conversation import fresh_briefing, has_built_in
from forge.model.coaching.technique import Objection, Technique
from forge.prompts.project import SOME_LINES, attachment_tag, lines_shown, listed_files, may_exist
from forge.prompts.prompt import Prompt

_SHOWING = ("read_file", "write_file")
_NUMBER = re.compile(r"-?\d[\d_.]*")


class ReadFirst(Technique):
    name = "read_first"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        if not has_built_in("read_file", prompt):
            return reply
        if len(reply.calls) == len(reply.attempts) == 1:
            briefing = fresh_briefing(prompt.messages)
            reply = evolve(reply, attempts=(_with_the_name(reply.calls[0], briefing),))
        for position, call in enumerate(reply.attempts):
            if call.error is None and _is_blind(call, prompt.messages):
                path = call.arguments["path"]
                kept = reply.attempts[:position]
                if not _has_call_on(posixpath.normpath(path), kept):
                    kept = (*kept, ToolCall("read_file", {"path": path}))
                return evolve(reply, text="", attempts=kept)
        return reply


def _with_the_name(call: ToolCall, briefing: str) -> ToolCall:
    """Shown only `WAIT = 60`, a model replaces "60", which the whole file may have ten times."""
    if call.name != "edit_file" or call.arguments.keys() != {"path", "old_string", "new_string"}:
        return call
    old = call.arguments["old_string"]
    new = call.arguments["new_string"]
    shown = lines_shown(briefing, posixpath.normpath(call.arguments["path"]))
    if not (_NUMBER.fullmatch(old) and _NUMBER.fullmatch(new)) or shown.count(old) != 1:
        return call
    setting = re.search(rf"(?m)^([^<&\n]*[:=] *){re.escape(old)}(?![\w.])", shown)
    if setting is None:
        return call
    named = {"old_string": setting[1] + old, "new_string": setting[1] + new}
    return evolve(call, arguments=call.arguments | named)


def _is_blind(call: ToolCall, messages: Sequence[Message]) -> bool:
    path = call.arguments.get("path")
    if call.name not in ("edit_file", "write_file") or not isinstance(path, str):
        return False
    path = posixpath.normpath(path)
    if any(_shows(message, path) for message in messages):
        return False
    given = [message.content for message in messages if message.role != "assistant"]
    if call.name == "write_file":
        return posixpath.isabs(path) or any(_may_hold(text, path) for text in given)
    old = call.arguments.get("old_string")
    from_files = (m.content for m in messages if m.role == "tool" or m.is_note)
    return not (old and isinstance(old, str) and any(old in text for text in from_files))


def _may_hold(text: str, path: str) -> bool:
    """Whether a listing, a search or the briefing shows that the file exists, or that it may."""
    is_listed = any(line == path or line.startswith(f"{path}:") for line in text.split("\n"))
    is_quoted = attachment_tag(SOME_LINES + path) in text
    return is_listed or is_quoted or may_exist(path, listed_files(text))


def _shows(message: Message, path: str) -> bool:
    """A read that failed counts too, or it would be made again for ever."""
    if message.role == "user":
        return attachment_tag(path) in message.content
    return _has_call_on(path, message.calls)


def _has_call_on(path: str, calls: Sequence[ToolCall]) -> bool:
    named = (call.arguments.get("path") for call in calls if call.name in _SHOWING)
    return any(isinstance(each, str) and posixpath.normpath(each) == path for each in named)
