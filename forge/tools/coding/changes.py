"""Changes to files, planned in memory and then written all together or not at all."""

from __future__ import annotations

import asyncio
import contextlib
import difflib
import re
from collections.abc import Iterable

from attrs import define

from forge._support.encoding import Encoding, printable
from forge._support.threads import in_thread
from forge.errors import ToolError
from forge.tools.coding.lines import split_lines, without_ending
from forge.tools.coding.omissions import (
    require_no_copy_of_view,
    require_no_partial_view,
    require_no_stand_in,
)
from forge.tools.coding.reading import LARGEST_LOADED, BinaryFileError, FileReader, missing
from forge.tools.coding.seen import version_of
from forge.tools.coding.syntax import syntax_error
from forge.tools.conversation import CallingConversation
from forge.tools.tool import ToolContext
from forge.workspace.host import DirectoryEntry

# difflib takes quadratic time on some texts.
_MOST_COMPARED = 5000
_BROKEN = "broken_files"


@define
class FileChange:
    """A file as it is (`before`) and as it will be (`after`). None stands for no file."""

    path: str
    entry: DirectoryEntry | None
    before: bytes | None
    after: bytes | None
    mode: int | None = None
    is_rewritten: bool = False

    def text(self) -> str:
        if (encoding := Encoding.of(self.after or b"")) is None:
            raise BinaryFileError(self.path, len(self.after or b""))
        try:
            return encoding.decode(self.after or b"")
        except UnicodeError:
            raise ToolError(f"{self.path} is damaged {encoding.name}. Write it anew.") from None

    def put(self, text: str, encoding: Encoding | None = None) -> None:
        """Set the text, by default in the encoding that the file has."""
        encoding = encoding or Encoding.of(self.after or b"") or Encoding()
        try:
            self.after = encoding.encode(text)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.path} is in {encoding.name}, which has no {text[error.start]!a}. "
                "Use another character or an escape."
            ) from None


def require_readable(conversation: CallingConversation, paths: Iterable[str]) -> None:
    """An edit's outcome tells what the file holds, and a move takes it out of a rule's reach."""
    for path in paths:
        if any(policy.withholds(path, is_named=True) for policy in conversation.policies):
            raise ToolError(f"Refused: the approval policy denies reading {path}, so editing too.")


class ChangeSet:
    """With no `context`, the changes are only planned, for approval."""

    def __init__(self, reader: FileReader, context: ToolContext | None = None) -> None:
        self.workspace = reader.workspace
        self._seen = reader.seen
        self._conversation = context.conversation if context else CallingConversation()
        # What the model has seen says nothing of what a program knows.
        self._known_to = CallingConversation() if context and context.raw else self._conversation
        self.files: dict[str, FileChange] = {}
        self._written: list[str] = []

    async def change_to(self, path: str, *, must_exist: bool = False) -> FileChange:
        name = await self.workspace.resolve(path)
        self._written.append(path)
        if must_exist and self._conversation.policies:
            require_readable(self._conversation, await self.workspace.names(path))
        if name not in self.files:
            entry = await self.workspace.stat(name)
            if must_exist and not entry:
                raise await missing(self.workspace, path, "To create it, call write_file.")
            if not entry:
                _require_plain(path)
            if entry and entry.size > LARGEST_LOADED:
                raise ToolError(f"{path} is too large to change this way. Use the shell.")
            data = await self.workspace.read(name) if entry else None
            self._seen.require_unchanged(self._known_to, name, data)
            self.files[name] = FileChange(name, entry, data, data)
        if must_exist and self.files[name].after is None:
            raise ToolError(f"{path} does not exist at this point of the patch.")
        return self.files[name]

    async def paths(self) -> tuple[str, ...]:
        names = [name for path in self._written for name in await self.workspace.names(path)]
        return tuple(dict.fromkeys([*self.files, *names]))

    async def require_whole(self) -> None:
        """Refuse to save a part of a file as all of it."""
        for change in self._changed():
            if change.after is None or (change.before is None and not change.is_rewritten):
                continue
            before = _shown(change.before)
            after = _shown(change.after)
            ranges = self._seen.lines_read(self._known_to, change.path)
            try:
                await in_thread(require_no_stand_in, before, after)
                if change.is_rewritten:
                    await in_thread(require_no_copy_of_view, before, after)
                if change.is_rewritten and ranges:
                    await in_thread(require_no_partial_view, before, after, ranges)
            except ToolError as error:
                raise ToolError(f"Nothing was changed. In {change.path}: {error}") from None

    def syntax_errors(self) -> list[str]:
        """Only in files that the conversation broke. Another may be a template, or a dialect."""
        broken = list(self._conversation.state.get(_BROKEN, ()))
        faults = []
        for change in self._changed():
            fault = change.after and syntax_error(change.path, _shown(change.after))
            if was_broken := change.path in broken:
                broken.remove(change.path)
            if fault and (was_broken or not syntax_error(change.path, _shown(change.before))):
                broken.append(change.path)
                has = "still has" if was_broken else "now has"
                faults.append(printable(f"{change.path} {has} {fault}\nFix it with an edit."))
        if broken or _BROKEN in self._conversation.state:
            self._conversation.state[_BROKEN] = broken
        return faults

    def diff(self) -> str:
        return printable("".join(map(_diff, self._changed())))

    async def commit(self) -> None:
        # A cancel between two files would leave half a patch.
        writing = asyncio.create_task(self._write_all())
        try:
            await asyncio.shield(writing)
        except asyncio.CancelledError:
            await asyncio.wait([writing], timeout=1)
            raise

    def _changed(self) -> list[FileChange]:
        """Deletions last, so that a moved file always exists somewhere."""
        changed = [change for change in self.files.values() if change.after != change.before]
        return sorted(changed, key=lambda change: change.after is None)

    async def _write_all(self) -> None:
        written = []
        try:
            for change in self._changed():
                await self._set(change, change.after, change.mode)
                written.append(change)
        except ToolError:
            for change in reversed(written):
                mode = change.entry.mode if change.entry else None
                with contextlib.suppress(ToolError):
                    await self._set(change, change.before, mode)
            raise
        for change in self.files.values():
            if change.is_rewritten and change.after == change.before:
                self._seen.note(self._conversation, change.path, version_of(change.after))

    async def _set(self, change: FileChange, data: bytes | None, mode: int | None) -> None:
        if data is None:
            await self.workspace.delete(change.path)
            self._seen.forget(self._conversation, change.path)
            return
        await self.workspace.write(change.path, data, mode=mode)
        lines = self._seen.lines_read(self._conversation, change.path)
        is_known = change.is_rewritten or change.before is None
        self._seen.note(
            self._conversation, change.path, version_of(data), None if is_known else lines
        )


def _require_plain(path: str) -> None:
    """Refuse new names that are slips. A folder named ~ invites `rm -r ~`."""
    if path.endswith("/"):
        raise ToolError(f"{path} names a folder. Add a file name; its folders are made for you.")
    if path.partition("/")[0] == "~":
        raise ToolError(f"{path} is in the home directory. Use a path relative to the workspace.")
    if path != path.strip() or re.search(r"[\0-\x1f]", path):
        raise ToolError(f"The path {path!r} has stray space or a control character. Remove it.")


def _diff(change: FileChange) -> str:
    old_name = "/dev/null" if change.before is None else f"a/{change.path}"
    new_name = "/dev/null" if change.after is None else f"b/{change.path}"
    old = split_lines(_shown(change.before))
    new = split_lines(_shown(change.after))
    skipped = max(_common(old, new) - 3, 0)
    old = old[skipped:]
    new = new[skipped:]
    tail = max(_common(old[::-1], new[::-1]) - 3, 0)
    old = old[: len(old) - tail]
    new = new[: len(new) - tail]
    if min(len(old), len(new)) > _MOST_COMPARED:
        body = [f"@@ -1,{len(old)} +1,{len(new)} @@", *(f"-{x}" for x in old)]
        body += [f"+{x}" for x in new]
    else:
        body = list(difflib.unified_diff(old, new))[2:]
    shifted = (
        re.sub(r"(?<=[-+])\d+", lambda n: str(int(n[0]) + skipped), x) if x[0] == "@" else x
        for x in body
    )
    return f"--- {old_name}\n+++ {new_name}\n" + "".join(f"{without_ending(x)}\n" for x in shifted)


def _common(old: list[str], new: list[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _shown(data: bytes | None) -> str:
    # Even a binary file is shown: a NUL must not hide a script from whoever approves it.
    encoding = Encoding.of(data or b"") or Encoding()
    return encoding.decoder().decode((data or b"")[len(encoding.bom) :], True)
