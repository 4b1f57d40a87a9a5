"""Cutting the middle out of a long text. Pure."""

from __future__ import annotations

from forge._support.tokens import estimate_tokens
from forge.tools.tool import OutputLimit

_MOST_TOKENS_A_CHARACTER = 4


def gap_in(text: str, limit: OutputLimit, tokens: int) -> tuple[int, int] | None:
    """The start and end of what must go, by characters and then by lines, if anything must."""
    size = len(text)
    half = min(limit.characters, size) // 2
    fits = size <= limit.characters and _within(text, tokens)
    if fits and (limit.lines is None or text.count("\n", 0, size - 1) < limit.lines):
        return None
    start = size
    end = 0
    if not fits:
        start = fitting(text[:half], tokens // 2)
        end = size - fitting(text[size - half :], tokens // 2, from_end=True)
        # Whole lines read better, as long as that costs little.
        start = text.rfind("\n", start // 2, start) + 1 or start
        end = text.find("\n", end - 1, (end + size) // 2) + 1 or end
    if limit.lines is not None and text.count("\n", 0, size - 1) >= limit.lines:
        first = (limit.lines + 1) // 2
        last = limit.lines // 2
        start = min(start, sum(map(len, text.split("\n", first)[:first])) + first)
        end = max(end, min(size, len(text.removesuffix("\n").rsplit("\n", last)[0]) + 1))
        end = end if last else size
    return start, end


def fitting(text: str, tokens: int, *, from_end: bool = False) -> int:
    """The length of a beginning, or an end, of `text` that costs at most `tokens`."""
    length = len(text)
    while length:
        cost = estimate_tokens(text[-length:] if from_end else text[:length])
        if cost <= tokens:
            break
        length = length * tokens // cost
    return length


def _within(text: str, tokens: int) -> bool:
    return len(text) * _MOST_TOKENS_A_CHARACTER <= tokens or estimate_tokens(text) <= tokens
