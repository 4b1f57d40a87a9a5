"""Finding the closest match in a file for quoted text that is not in it. It does no I/O."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from forge._support.encoding import printable
from forge.tools.coding.lines import without_ending

_WIDTH = 300
_MOST_SHOWN = 20
_MOST_SOUGHT = 8
_CANDIDATES = 10
_LEAST_LIKENESS = 0.4
_NOTHING_ALIKE = "Call read_file, and copy the text exactly."


def closest(lines: Sequence[str], wanted: Sequence[str]) -> str:
    """Advice that shows the part of the file most like `wanted`."""
    quoted = [_plain(line)[:_WIDTH] for line in wanted]
    if not lines or not any(quoted):
        return _NOTHING_ALIKE

    def block(start: int) -> list[str]:
        return list(map(_excerpt, lines[start : start + len(quoted)], quoted))

    def likeness(start: int) -> float:
        actual = " ".join(map(_plain, block(start)))
        return SequenceMatcher(None, actual[:1000], " ".join(quoted)[:1000], autojunk=False).ratio()

    start = max(_candidates(lines, quoted), key=likeness)
    if likeness(start) < _LEAST_LIKENESS:
        return _NOTHING_ALIKE
    found = block(start)
    differing = next((i for i, line in enumerate(found) if _plain(line) != quoted[i]), 0)
    skipped = max(min(differing - _MOST_SHOWN // 2, len(found) - _MOST_SHOWN), 0)
    numbered = enumerate(found[skipped : skipped + _MOST_SHOWN], start + skipped + 1)
    shown = "\n".join(f"{number}\t{line}" for number, line in numbered)
    return printable(f"Copy the text exactly. The closest lines are:\n{shown}")


def _candidates(lines: Sequence[str], quoted: list[str]) -> list[int]:
    """The likeliest starts, best first, from one pass over the whole file."""
    present = set(map(_plain, lines))
    # A line that the file lacks is where the slip is, and a long one says more than a short one.
    offsets = sorted(range(len(quoted)), key=lambda i: (quoted[i] in present, -len(quoted[i])))
    sought = {i: _trigrams(quoted[i]) for i in offsets[:_MOST_SOUGHT] if quoted[i]}
    totals = [0.0] * len(lines)
    best = dict.fromkeys(sought, (0.0, 0))

    @lru_cache(maxsize=4096)
    def scores(line: str) -> list[float]:
        own = _trigrams(line)
        # A very long line is judged by what it holds, as only a part of it can be meant.
        size = len(own) if len(line) <= _WIDTH else 0
        return [len(own & each) / (len(each) + (size or len(each))) for each in sought.values()]

    for number, line in enumerate(lines):
        for offset, score in zip(sought, scores(_plain(line)), strict=True):
            if number >= offset:
                totals[number - offset] += score
            if score > best[offset][0]:
                best[offset] = (score, max(number - offset, 0))
    # With a line left out or added, the quotation does not line up, but single lines still tell.
    together = heapq.nlargest(_CANDIDATES, range(len(lines)), key=totals.__getitem__)
    return list(dict.fromkeys([*together, *(start for _, start in best.values())]))


def _excerpt(line: str, quoted: str) -> str:
    """The line, or of a very long one the part that is most like `quoted`."""
    line = without_ending(line)
    if len(line) <= _WIDTH or not quoted:
        return line[:_WIDTH]
    sought = _trigrams(quoted)
    size = 2 * len(quoted) + 20
    windows = (line[start : start + size] for start in range(0, len(line), size // 2))
    window = max(windows, key=lambda text: sum(trigram in text for trigram in sought))
    common = SequenceMatcher(None, window, quoted, autojunk=False).find_longest_match()
    start = max(common.a - common.b - 5, 0)
    return window[start : start + len(quoted) + 10]


def _trigrams(text: str) -> set[str]:
    padded = f" {text} "
    return {padded[start : start + 3] for start in range(len(text))}


def _plain(line: str) -> str:
    return " ".join(line.split())
