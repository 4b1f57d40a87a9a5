"""The tools that change files. Each plans its change once for approval, and again to make it."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from forge._support.encoding import Encoding
from forge._support.threads import in_thread
from forge.errors import ToolError
from forge.tools.coding.changes import ChangeSet, FileChange, require_readable
from forge.tools.coding.lines import split_lines, without_ending
from forge.tools.coding.matching import replace
from forge.tools.coding.patch import FilePatch, apply_hunks, parse_patch
from forge.tools.coding.reading import FileReader
from forge.tools.effect import Effect
from forge.tools.function import FunctionTool
from forge.tools.sets import with_brief
from forge.tools.tool import ToolContext, ToolResult

Plan = Callable[..., Awaitable[str]]
"""Takes `ChangeSet` and a call's arguments, plans the changes, and returns the report."""

_TEXT = {"type": "string"}
_EDIT = {
    "old_string": _TEXT,
    "new_string": _TEXT,
    "expected_replacements": {"type": "integer"},
    "replace_all": {"type": "boolean"},
}
_PATCH = """Add, change or delete files with a patch:
*** Begin Patch
*** Update File: a.py
@@ def f():
 kept line
-old line
+new line
*** Add File: b.py
+line
*** Delete File: c.py
*** End Patch"""


def editing_tools(reader: FileReader) -> list[FunctionTool]:
    def make(name: str, description: str, schema: Mapping[str, Any], plan: Plan) -> FunctionTool:
        failures: dict[str, tuple[str, Sequence[str]]] = {}

        async def effect(arguments: dict[str, Any]) -> Effect:
            failures.pop(repr(arguments), None)
            try:
                await plan(changes := ChangeSet(reader), **arguments)
                await changes.require_whole()
            except ToolError as error:
                if not changes.files:
                    raise
                # The error may quote a file that a rule hides, so it must pass approval as a read.
                # `run` then gives this error and does not try again, as nobody approved a write.
                paths = await changes.paths()
                failures[repr(arguments)] = (str(error), paths)
                return Effect("read", paths, preview=str(error))
            return Effect("write", await changes.paths(), preview=await in_thread(changes.diff))

        async def run(context: ToolContext, **arguments: Any) -> ToolResult:
            if failures and (failure := failures.pop(repr(arguments), None)):
                error, paths = failure
                require_readable(context.conversation, paths)
                if _is_any_withheld(context, paths):
                    raise ToolError("That change does not fit. Read the file, and try again.")
                raise ToolError(error)
            async with reader.workspace.exclusive():
                report = await plan(changes := ChangeSet(reader, context), **arguments)
                await changes.require_whole()
                await changes.commit()
            faults = await in_thread(changes.syntax_errors)
            if faults and _is_any_withheld(context, await changes.paths()):
                faults = []  # Each quotes a line of its file.
            return ToolResult("\n".join([report, *faults]), value=list(changes.files))

        return FunctionTool(name, description, schema, run, effect=effect)

    edits = {"type": "array", "items": _object(_EDIT, "old_string", "new_string")}
    edit_file = make(
        "edit_file",
        "Replace old_string with new_string in a file. An empty old_string adds to its end.",
        _object({"path": _TEXT, **_EDIT, "edits": edits}, "path"),
        _edit,
    )
    return [
        make(
            "write_file",
            "Create or overwrite a file.",
            _object({"path": _TEXT, "content": _TEXT}, "path", "content"),
            _write,
        ),
        with_brief(edit_file, "path", "old_string", "new_string"),
        make("apply_patch", _PATCH, _object({"patch": _TEXT}, "patch"), _patch),
    ]


def _is_any_withheld(context: ToolContext, paths: Sequence[str]) -> bool:
    policies = context.conversation.policies
    return any(policy.withholds(path) for policy in policies for path in paths)


def _object(properties: Mapping[str, Any], *required: str) -> dict[str, Any]:
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {**schema, "additionalProperties": False}


async def _write(changes: ChangeSet, path: str, content: str) -> str:
    change = await changes.change_to(path)
    replaced = _what_is_replaced(change, content)
    _overwrite(change, content)
    return f"Wrote {change.path} ({_counted(len(split_lines(content)))}).{replaced}"


def _what_is_replaced(change: FileChange, content: str) -> str:
    """A sentence for the report, by which a model can notice that it has lost text."""
    if not change.after:
        return ""
    try:
        old = Counter(map(without_ending, split_lines(change.text())))
    except ToolError:
        return f" It replaced {len(change.after):,} bytes that were not text."
    gone = old - Counter(map(without_ending, split_lines(content)))
    return f" It replaced {_counted(old.total())}: {gone.total()} changed or gone."


def _counted(lines: int) -> str:
    return f"{lines} line{'s' * (lines != 1)}"


def _overwrite(change: FileChange, content: str) -> None:
    """A model sees neither a file's encoding nor its CRLF, so it does not mean to change them."""
    change.is_rewritten = True
    try:
        before = change.text()
        if before.count("\r\n") * 2 > before.count("\n") and "\r" not in content:
            content = content.replace("\n", "\r\n")
        has_bom = (Encoding.of(change.after or b"") or Encoding()).bom
        change.put(content.removeprefix("\ufeff") if has_bom else content)
    except ToolError:
        change.put(content, Encoding())


async def _edit(
    changes: ChangeSet, path: str, edits: list[dict[str, Any]] | None = None, **single: Any
) -> str:
    if edits and (single.get("old_string") or single.get("new_string")):
        raise ToolError("Give either old_string and new_string, or edits, not both.")
    if not edits and not {"old_string", "new_string"} <= single.keys():
        raise ToolError("Give both old_string (the text to replace) and new_string.")
    change = await changes.change_to(path, must_exist=True)
    text = change.text()
    remarks = []
    for number, edit in enumerate(edits or [single], 1):
        expected = None if edit.get("replace_all") else max(edit.get("expected_replacements", 1), 1)
        try:
            text, remark = await in_thread(
                replace, text, edit["old_string"], edit["new_string"], expected
            )
        except ToolError as error:
            which = f"Edit {number} failed, so none was made. " if edits else ""
            raise ToolError(f"{which}{error}") from None
        remarks += [f"edit {number}: {remark}" if edits else remark] if remark else []
    change.put(text)
    if change.after == change.before:
        raise ToolError(f"That leaves {change.path} as it is. Call read_file to see it.")
    return f"Edited {change.path}{': ' * bool(remarks)}{'; '.join(remarks)}."


async def _patch(changes: ChangeSet, patch: str) -> str:
    reports = []
    for section in parse_patch(patch):
        try:
            reports.append(await _apply(changes, section))
        except ToolError as error:
            raise ToolError(f"Nothing was changed. In {section.path}: {error}") from None
    return "\n".join(reports)


async def _apply(changes: ChangeSet, section: FilePatch) -> str:
    change = await changes.change_to(section.path, must_exist=section.action != "Add")
    if section.action == "Add":
        replaced = _what_is_replaced(change, section.added_text)
        _overwrite(change, section.added_text)
        return f"{'Added' if change.before is None else 'Replaced'} {change.path}.{replaced}"
    if section.action == "Delete" or section.move_to:
        folder, name = posixpath.split(posixpath.normpath(section.path))
        own_path = posixpath.join(await changes.workspace.resolve(folder), name)
        if posixpath.normpath(own_path) != change.path:  # Its target would be what is removed.
            raise ToolError("It is a symbolic link. Use the shell to move or delete it.")
    if section.action == "Delete":
        change.after = None
        return f"Deleted {change.path}."
    report = f"Updated {change.path}"
    if section.hunks:
        text, loose = await in_thread(apply_hunks, before := change.text(), section.hunks)
        if text == before and not section.move_to:
            raise ToolError("That leaves the file as it is. Mark old lines with -, new with +.")
        change.put(text)
        report += " (loose match)" * loose
        # The format says so, but whoever wrote an anchor may have meant to insert there.
        if any(hunk.anchors and not hunk.old for hunk in section.hunks):
            report += " (+ lines with no context lines went to the end of the file)"
    if section.move_to and (target := await changes.change_to(section.move_to)) is not change:
        if target.after is not None:
            raise ToolError(f"{target.path} exists already. Delete it earlier in the patch.")
        target.mode = change.entry.mode if change.entry else change.mode
        target.after = change.after
        change.after = None
        report += f" and moved it to {target.path}"
    return f"{report}."
