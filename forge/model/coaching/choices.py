"""Questions that a model answers with a letter. The last option always rejects the others."""

from __future__ import annotations

import re
from collections.abc import Sequence

_LETTERS = "ABCDEFGH"  # The next one would be the word "I".
_ANSWER = re.compile(rf"\W*([{_LETTERS}])(?:\Z|[^\w ])")
_LONGEST_OPTION = 120

MOST_OPTIONS = len(_LETTERS) - 1


def lettered(options: Sequence[str], last: str) -> str:
    texts = [" ".join(option.split())[:_LONGEST_OPTION] for option in options]
    lines = zip(_LETTERS, [*texts, last], strict=False)
    return "\n".join(f"{letter}. {text}" for letter, text in lines)


def picked_in(answer: str) -> int | None:
    """The position of the option that the answer opens with."""
    found = _ANSWER.match(answer.strip())
    return _LETTERS.index(found[1]) if found else None
