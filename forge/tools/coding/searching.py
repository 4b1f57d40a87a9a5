"""The tools that find files, by content and by name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

from attrs import frozen

from forge._support.binary import without_binary
from forge._support.encoding import printable
from forge.errors import ToolError
from forge.tools.coding.reading import existing, listing
from forge.tools.tool import ToolContext, ToolResult
from forge.workspace.search import Mode, ResultLine
from forge.workspace.workspace import Workspace

_MOST_RESULTS = 10_000
_MOST_CONTEXT = 100
_LOOKS_LIKE_CODE = re.compile(r"\w[(\[]")
_SPECIAL = re.compile(r"[\\.+*?()|\[\]{}^$]")
_NOT_SEARCHED = "[Any files that the approval policy covers are left out.]"


@frozen
class Searcher:
    workspace: Workspace

    async def grep(
        self,
        context: ToolContext,
        pattern: str,
        path: str = ".",
        glob_filter: str = "",
        case_insensitive: bool = False,
        context_lines: int = 0,
        output_mode: Mode = "content",
        max_results: int = 100,
    ) -> ToolResult:
        """Search inside files with a regular expression."""
        if not pattern or "\n" in pattern:
            raise ToolError("The pattern must be one line of text. Lines are matched one by one.")
        target = await existing(self.workspace, path)
        policies = context.conversation.policies

        def is_withheld(name: str) -> bool:
            # A file that the call names has been asked about, so only a denial holds it back.
            return any(p.withholds(name, "grep", is_named=name == target.path) for p in policies)

        around = min(max(context_lines, 0), _MOST_CONTEXT)
        limit = min(max_results, _MOST_RESULTS) if max_results > 0 else 100
        search = partial(
            self.workspace.grep,
            path=path,
            glob=glob_filter,
            case_insensitive=case_insensitive,
            context_lines=around,
            mode=output_mode,
            max_results=limit,
            skip=is_withheld,
        )
        found = await search(pattern)
        # A model that copies `f(x)` or `a[0]` from a file means that text.
        if not (found.files or found.lines or context.raw) and _LOOKS_LIKE_CODE.search(pattern):
            found = await search(_SPECIAL.sub(r"\\\g<0>", pattern))
        if output_mode == "content":
            rows = list(_rows(found.lines, apart=around > 0))
        else:
            rows = [f"{p}:{n}" if output_mode == "count" else p for p, n in found.files.items()]
        more = [
            f"[First {limit} results. Narrow the search or raise max_results.]"
        ] * found.has_more
        content = printable("\n".join(rows + more)) or _no_matches(pattern, glob_filter)
        # Said whether or not such a file matched, or a pattern could spell out what it holds.
        if target.is_directory and any(policy.withholds_some("grep") for policy in policies):
            content += f"\n{_NOT_SEARCHED}"
        return ToolResult(content, value=found.files if output_mode == "count" else rows)

    async def glob(self, pattern: str, path: str = ".") -> ToolResult:
        """Find files by name, such as *.py."""
        await existing(self.workspace, path)
        entries = await self.workspace.glob(pattern, path)
        return listing([entry.path for entry in entries], "No files match.")


def _no_matches(pattern: str, glob: str) -> str:
    """Some habits from other tools find nothing here, which must not pass for an answer."""
    advice = {
        "Lines are matched one by one, so leave out \\n.": re.search(r"(?<![\\^])\\n", pattern),
        "For either of two patterns, write a|b, not a\\|b.": "\\|" in pattern,
        "Write glob_filter like *.py, *.{js,ts} or src/**.": glob
        and ("*" not in glob or re.match(r"[^{]*[, ]", glob)),
    }
    return " ".join(["No matches.", *(text for text, applies in advice.items() if applies)])


def _rows(lines: list[ResultLine], *, apart: bool) -> Iterator[str]:
    """As grep prints them."""
    for before, line in zip([None, *lines], lines, strict=False):
        if apart and before and (before.path, before.number + 1) != (line.path, line.number):
            yield "--"
        sign = ":" if line.is_match else "-"
        yield f"{line.path}{sign}{line.number}{sign}{without_binary(line.text)}"
