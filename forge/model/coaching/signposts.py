"""A model that looks or writes in the wrong place is pointed back to the project's file tree."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from attrs import evolve

from forge.messages import Message, Reply
from forge.model.coaching.conversation import has_built_in, short_task, with_calls
from forge.model.coaching.rows import has_phrase
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import stems
from forge.prompts import advice
from forge.prompts.project import listed_files, may_exist
from forge.prompts.prompt import Prompt

_DESCRIBES_A_PLACE = re.compile(r"(?i)\b(?:folder|directory|next to|beside|alongside)\b")
_AT_THE_TOP = re.compile(r"(?i)\b(?:root|top|this folder|this directory|current|new folder)\b")
# The name is all of the object: not "write tests for calc.py", or "write a three.js demo".
_NEW_FILE = re.compile(
    r"(?i)\b(?:create|write|start|need|called|named) (?:an? )?(?:new )?(?:file |script )?"
    r"([\w-]+\.[a-z]+)(?=[,:;]|\.(?:\s|$)|$| (?:which|that|to|with)\b)"
)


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
            if objection := _to_the_folder(path, task, paths) or _to_the_name(path, task, paths):
                return objection
        return reply


def _to_the_folder(path: str, task: str, paths: Sequence[str]) -> Objection | None:
    if not _DESCRIBES_A_PLACE.search(task) or _AT_THE_TOP.search(task):
        return None
    folder, name = posixpath.split(path)
    meant = _folders_spoken_of(task.replace(name, ""), paths)
    if len(meant) != 1 or folder in meant:
        return None
    target = f"{meant[0]}/{name}"
    if target in paths:
        return None
    return Objection(
        reason=f"The model would have created {path}, outside {meant[0]}/.",
        advice=(
            advice.WRITE_IT_THERE.format(path=target)
            if _is_known_to_be_free(target, paths)
            else advice.CHECK_THE_FOLDER.format(folder=meant[0])
        ),
    )


def _to_the_name(path: str, task: str, paths: Sequence[str]) -> Objection | None:
    """If the task asks for one new file of this type, and names no place, that is its path."""
    folder = posixpath.dirname(path)
    if _DESCRIBES_A_PLACE.search(task) or not stems(folder).isdisjoint(stems(task)):
        return None
    ending = posixpath.splitext(path)[1]
    name = next(iter(_NEW_FILE.findall(task)), "")
    if not (ending and name.endswith(ending) and task.count(ending) == 1) or name == path:
        return None
    is_listed = any(posixpath.basename(each) == name for each in paths)
    if is_listed or not _is_known_to_be_free(name, paths):
        return None
    return Objection(
        reason=f"The model would have created {path}, though the task names {name}.",
        advice=advice.WRITE_IT_THERE.format(path=name),
    )


def _is_known_to_be_free(path: str, paths: Sequence[str]) -> bool:
    return bool(paths) and not may_exist(path, paths)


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
