"""Telling when a model has fallen into a loop."""

from collections.abc import Sequence

WINDOWS = (600, 4000)
_TEXT_ROUNDS = 5
_CALL_ROUNDS = 3
_LONGEST_CYCLE = 8


def surplus_calls(calls: Sequence[object]) -> int:
    """How many calls at the end only repeat a cycle. Twice may be meant; three times is a loop."""
    for size in range(1, min(_LONGEST_CYCLE, len(calls) // _CALL_ROUNDS) + 1):
        surplus = size * (_CALL_ROUNDS - 1)
        if all(calls[-back] == calls[-back - size] for back in range(1, surplus + 1)):
            return surplus
    return 0


def loop_period(text: str, *, tables_too: bool = False) -> int:
    """The length of the passage that the text ends by repeating, or 0.

    Rows and digits may repeat honestly. With `tables_too` they count once they fill every window.
    """
    for window in WINDOWS:
        tail = text[-window:]
        period = tail.find(tail[: window - window // _TEXT_ROUNDS], 1)
        if len(tail) == window and period > 0 and tail[period:] == tail[:-period]:
            unit = tail[:period]
            is_table = "|" in unit or sum(map(str.isdigit, unit)) > sum(map(str.isalpha, unit))
            if not is_table or (tables_too and window == WINDOWS[-1]):
                return period
    return 0


def without_loop(text: str) -> str:
    """The text up to the end of the first round of its loop."""
    if not (period := loop_period(text)):
        return text
    start = len(text) - period
    while start and text[start - 1] == text[start - 1 + period]:
        start -= 1
    return text[: start + period]
