"""A model that looks or writes in the wrong place is pointed back to the project's file tree."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import Message, Reply
from forge.model.coaching.conversation import has_built_in, short_task, with_calls
from forge.model.coaching.rows import has_phrase
from forge.model.coaching.seen_files import lines_known
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import stems
from forge.prompts import advice
from forge.prompts.project import listed_files
from forge.prompts.prompt import Prompt

_DESCRIBES_A_PLACE = re.compile(r"(?i)\b(?:folder|directory|next to|beside|alongside)\b")
_AT_THE_TOP = re.compile(r"(?i)\b(?:root|top|this folder|this directory|current|new folder)\b")
# Not a name such as Node.js.
_FILE_NAME = re.compile(r"(?<![\w./-])(?![A-Z][a-z]+\.js)[\w/-]+\.[a-z]+\b")


class Signposts(Technique):
    name = "signposts"

    def prepare(self, prompt: Prompt) -> Prompt:
        """`grep` searches inside files, so it misses a file that has the word only as its name."""
        if not has_built_in("grep", prompt):
            return prompt
        shown = []
        paths: list[str] = []
        for message, call in with_calls(prompt.messages):
            if message.is_note:
                paths = listed_files(message.content) or paths
            elif call and call.name == "grep" and message.content.startswith("No matches."):
                message = _with_the_file_named(message, str(call.arguments.get("pattern")), paths)
            shown.append(message)
        return evolve(prompt, messages=tuple(shown))

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        """A new file is questioned once if it is not where the task wants it."""
        if not has_built_in("edit_file", prompt):
            return reply
        task = short_task(prompt.messages)
        paths = [path for m in prompt.messages if m.is_note for path in listed_files(m.content)]
        for call in reply.calls:
            if call.name != "write_file":
                continue
            path = posixpath.normpath(call.arguments["path"])
            folder = posixpath.dirname(path)
            is_spelt_out = folder and (path in task or has_phrase(task, folder))
            if is_spelt_out or path in paths:
                continue
            if objection := _to_the_folder(path, task, paths) or _to_the_name(path, task, prompt):
                return objection
        return reply


def _to_the_folder(path: str, task: str, paths: Sequence[str]) -> Objection | None:
    if not _DESCRIBES_A_PLACE.search(task) or _AT_THE_TOP.search(task):
        return None
    folder, name = posixpath.split(path)
    meant = _folders_spoken_of(task.replace(name, ""), paths)
    if len(meant) != 1 or folder in meant:
        return None
    return Objection(
        reason=f"The model would have created {path}, outside {meant[0]}/.",
        advice=advice.WRITE_IT_THERE.format(path=f"{meant[0]}/{name}"),
    )


def _to_the_name(path: str, task: str, prompt: Prompt) -> Objection | None:
    """If the task names one new file of this type, and no place for it, that name is its path."""
    folder = posixpath.dirname(path)
    if _DESCRIBES_A_PLACE.search(task) or not stems(folder).isdisjoint(stems(task)):
        return None
    ending = posixpath.splitext(path)[1]
    named = {name for name in _FILE_NAME.findall(task) if posixpath.splitext(name)[1] == ending}
    if len(named) != 1 or path in named:
        return None
    name = named.pop()
    shown = (m for m in prompt.messages if m.is_note or (m.role == "tool" and not m.is_error))
    if any(name in message.content for message in shown) or lines_known(path, prompt):
        return None
    return Objection(
        reason=f"The model would have created {path}, though the task names {name}.",
        advice=advice.WRITE_IT_THERE.format(path=name),
    )


def _with_the_file_named(result: Message, pattern: str, paths: Sequence[str]) -> Message:
    sought = stems(pattern)
    files = (path for path in paths if not path.endswith("/"))
    named = [path for path in files if sought and sought <= stems(posixpath.basename(path))]
    if len(named) != 1:
        return result
    return evolve(result, content=f"{result.content}\n[{advice.NAMED_SO.format(path=named[0])}]")


def _folders_spoken_of(task: str, paths: Sequence[str]) -> list[str]:
    folders = dict.fromkeys(map(posixpath.dirname, paths))
    said = stems(task)
    return [each for each in folders if not said.isdisjoint(stems(posixpath.basename(each)))]
