"""Measuring a pattern before the `regex` package compiles it.

That package expands counted repeats, so a short pattern can fill memory, and no timeout applies.
"""

import re

MOST_ITEMS = 100_000
ESCAPE = r"\\[pPuN]\{[^{}]*\}|\\k<\w+>|\\c[A-Za-z]|\\."
_TOKEN = rf"(?s){ESCAPE}|\[\^\](?![^[]*\])|\[\^?\]?(?:\\.|[^]\\])*+\]?|\{{(?:\d+|\d*,\d*)\}}|."


def tokens_of(pattern: str) -> list[str]:
    """Its escapes, sets, counts and single characters."""
    return re.findall(_TOKEN, pattern)


def is_too_large(pattern: str) -> bool:
    return len(pattern) > MOST_ITEMS or _written_out(tokens_of(pattern)) > MOST_ITEMS


def _written_out(tokens: list[str]) -> int:
    """How many items the pattern has if x{3} counts as xxx, and x+ as xx*."""
    groups = [0]
    last = 0
    for token in tokens:
        if token == "(":
            groups.append(0)
        elif token == ")" and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token == "+" or (token.startswith("{") and token != "{"):
            least = 1 if token == "+" else int(token[1:-1].partition(",")[0][:9] or 0)
            groups[-1] += last * least
            last *= least + 1
        else:
            last = 1
            groups[-1] += 1
        if groups[-1] > MOST_ITEMS:
            break
    return sum(groups)
