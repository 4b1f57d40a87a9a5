"""How files are put before a model."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

FILES_HEADING = "The project's files:"
SOME_LINES = "Some lines of "
RUN_THE_TESTS = "To see which test fails, first run: "

_ATTACHMENT = re.compile(r'(?ms)^<attachment name="([^"\n]*)">\n(.*?)\n</attachment>')


def file_list(paths: Sequence[str]) -> str:
    return "\n".join([FILES_HEADING, *paths]) if paths else f"{FILES_HEADING} none yet."


def attachment(name: str, text: str) -> str:
    """Wrap text in an attachment tag, escaped so that it cannot close the tag itself."""
    inside = re.sub(r"<(?=\s*+/?\s*+attachment\b)", "&lt;", text.rstrip("\n"), flags=re.IGNORECASE)
    return f"{attachment_tag(name)}\n{inside}\n</attachment>"


def attachment_tag(name: str) -> str:
    label = json.dumps(name, ensure_ascii=False).replace("<", "&lt;")
    return f"<attachment name={label}>"


def listed_files(note: str) -> list[str]:
    """The paths of a note that opens with `file_list`."""
    heading, *paths = note.partition("\n\n")[0].split("\n")
    return paths if heading == FILES_HEADING else []


def may_exist(path: str, listed: Sequence[str]) -> bool:
    """A tree may leave folders closed, or end in a count of what it has no room for."""
    if path in listed or any(each.endswith("/") and path.startswith(each) for each in listed):
        return True
    return any(re.fullmatch(r"\[[\d,]+ more]", each) for each in listed)


def command_in(note: str) -> str | None:
    """The command that runs the tests, if the note ends with it."""
    last_part = note.rpartition("\n\n")[2]  # A file's name or text is never a part by itself.
    is_a_command = last_part.startswith(RUN_THE_TESTS) and "\n" not in last_part
    return last_part.removeprefix(RUN_THE_TESTS) if is_a_command else None


def whole_files(note: str) -> list[tuple[str, str]]:
    """The name and text of each attachment in a note, but for those that are only some lines."""
    return [file for file in _ATTACHMENT.findall(note) if not file[0].startswith(SOME_LINES)]


def lines_shown(note: str, path: str) -> str:
    """The text of the attachment that has only some lines of this file, if the note has one."""
    texts: dict[str, str] = dict(_ATTACHMENT.findall(note))
    return texts.get(SOME_LINES + path, "")
