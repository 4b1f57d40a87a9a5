"""Detecting new text for a file that is only a part of it, and would lose the rest. No I/O."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from forge.errors import ToolError
from forge.tools.coding.lines import LINE_WIDTH

_MORE_LINES = re.compile(r"\[The file (has \d+ lines|goes on)\. For more, use start_line=\d+\.\]")
# Forge's other notices that an output goes on.
_NOTICE = re.compile(
    r"""\[(
        line\ cut
        | [\d,]+\ characters\ (\([\d,]+\ lines\)\ )?cut\.\ To\ read\ them
        | [\d,]+\ more\ characters\ (from\ offset|were\ not\ kept)
        | (about\ )?[\d,]+\ bytes\ (of\ binary\ data\ )?(left\ out|cut)
        | The\ rest\ is\ left\ out | Output\ removed\ to\ save\ room
    )""",
    re.VERBOSE,
)
_LONGEST_COMMENT = 200
_COMMENT = re.compile(r"""(?:^|\s)(?:#|//|\{?/\*|<!--|--|\{#)|^(?:[;%*'"(\[<_]|\.\.\.|…|rem\b)""")
_ELLIPSIS = re.compile(r"\.\.\.|…")
_BEGINS_WITH_ELLIPSIS = re.compile(r"^\W*(\.\.\.|…)")
_CUE = re.compile(
    r"\b(rest|remainder|remaining|existing|previous|original|other|more|same|unchanged|etc)\b"
)
_PARTS = (
    "code|file|contents?|implementation|logic|class|function|method|module|script|component|import"
    "|line|test|config(uration)?|setting|document|section|style|route|handler|entries|program|text"
)
_STANDS_FOR_MORE = re.compile(
    rf"""
    \b(rest|remainder)\ of\ (\w+\ ){{0,3}}({_PARTS})(e?s)?
        (\W*$|\W+(is|are|goes|remains|stays|here)\b)
    | ^\W*(keep\ )?(all\ )?(the\ |your\ )?(existing|previous|original|remaining|other)
        \ (\w+\ )?({_PARTS})(e?s)?(\ goes|\ go)?(\ here|\ above|\ below)?\W*$
    | \b(unchanged|omitted|truncated|as[ -]is|as\ before|(remains?|stays?|is|are)\ the\ same)\W*$
    | \bfor\ brevity\b | ^\W*(same\ as\ (above|before)|no\ changes?\b)
    """,
    re.VERBOSE,
)
_FEWEST_LOST_TO_DOTS = 3


def require_no_stand_in(before: str, after: str) -> None:
    """Refuse a new line that stands for text which the change would lose."""
    old = _filled_lines(before)
    new = _filled_lines(after)
    known = set(old)
    for added, lost in _replacements(old, new):
        for line in added:
            if line in known:
                continue
            if _MORE_LINES.search(line) or (lost and _NOTICE.search(line)):
                raise ToolError(
                    f"{line[-100:]!r} is a notice that you were shown only a part, and is not the "
                    "file's text. Change a part with edit_file, or read all of it first."
                )
            if lost and _is_placeholder(line.lower(), lost - len(added) + 1):
                raise ToolError(
                    f"{line!r} would be saved as it is, in place of {lost:,} of the file's lines. "
                    "Write those out, or change a part with edit_file. To delete them, "
                    "leave that line out."
                )


def require_no_partial_view(before: str, after: str, ranges: Sequence[Sequence[int]]) -> None:
    """Refuse text that is a version of the lines in `ranges`, which were read, without the rest."""
    lines = [line.strip() for line in before.split("\n")]
    read = {line for first, last in ranges for line in lines[first - 1 : last] if line}
    unread = set(filter(None, lines)) - read
    new = set(_filled_lines(after))
    is_version = 2 * len(read & new) > len(read) or abs(len(new) - len(read)) < len(read) // 10
    if is_version and 2 * len(lost := unread - new) > len(unread):
        raise ToolError(
            f"You have read only a part of the file, and this would delete {len(lost):,} lines "
            "that you have not seen. Change a part with edit_file, or read all of it first."
        )


def require_no_copy_of_view(before: str, after: str) -> None:
    """Refuse lines as `read_file` shows them: with their numbers, or cut short."""
    lines = list(enumerate(before.split("\n"), 1))
    new = _filled_lines(after)
    kept = set(new)
    numbered = (f"{number}\t{line}".strip() for number, line in lines if line.strip())
    copies = kept.intersection(numbered).difference(_filled_lines(before))
    if len(copies) > 1 and 2 * len(copies) > sum(not line.isdigit() for line in new):
        raise ToolError(
            "The line numbers that read_file adds are not the file's text. Leave them out, or to "
            "number the lines, use edit_file."
        )
    for number, line in lines:
        is_lost = len(line) > LINE_WIDTH and line.strip() not in kept
        if is_lost and (start := line[:LINE_WIDTH].strip()) and start in kept:
            raise ToolError(
                f"You were shown only the start of line {number}, and this would delete the rest "
                "of it. Change a part with edit_file, or read that line alone first."
            )


def _filled_lines(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split("\n"))))


def _replacements(old: list[str], new: list[str]) -> Iterator[tuple[list[str], int]]:
    """Each stretch of new lines, and how many lines that it replaces are gone from the file.

    The stretches lie between lines that both texts have once, which takes no quadratic search.
    """
    in_old = Counter(old)
    in_new = Counter(new)
    places = {line: index for index, line in enumerate(old) if in_old[line] == 1 == in_new[line]}
    anchors = [(index, places[line]) for index, line in enumerate(new) if line in places]
    gone = in_old - in_new
    new_start = 0
    old_start = 0
    for new_end, old_end in (*anchors, (len(new), len(old))):
        if new_end > new_start:
            yield new[new_start:new_end], sum(line in gone for line in old[old_start:old_end])
        new_start = new_end + 1
        old_start = max(old_start, old_end + 1)


def _is_placeholder(line: str, shrinkage: int) -> bool:
    """`shrinkage` is how many lines this one would have to stand for."""
    if len(line) > _LONGEST_COMMENT or not (opening := _COMMENT.search(line)):
        return False
    comment = line[opening.start() :].replace("_", " ")
    if re.match(r"""\.\.\.\w|['"](?!['"])""", comment):  # Spread syntax, or a string.
        return False
    if _STANDS_FOR_MORE.search(comment):
        return shrinkage > 1 or bool(_ELLIPSIS.search(comment))
    if _BEGINS_WITH_ELLIPSIS.match(comment):
        return shrinkage >= _FEWEST_LOST_TO_DOTS or bool(_CUE.search(comment))
    return shrinkage > 1 and bool(_ELLIPSIS.search(comment) and _CUE.search(comment))
