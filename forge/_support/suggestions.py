"""The "Did you mean ...?" that follows a name which does not exist."""

from __future__ import annotations

import difflib
from collections.abc import Iterable

# Comparing takes quadratic time, and a model can write a name of any length.
_LONGEST_NAME = 100


def close_matches(
    name: str, known: Iterable[str], *, count: int = 1, cutoff: float = 0.6
) -> list[str]:
    """The known names most like `name`, best first. `cutoff` is the least likeness, up to 1."""
    return difflib.get_close_matches(name, list(known), n=count, cutoff=cutoff)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, with its leading space. Empty if no name is close."""
    matches = close_matches(name[:_LONGEST_NAME], known)
    return f" Did you mean {matches[0]}?" if matches else ""


def choices(name: str, known: Iterable[str]) -> str:
    """A sentence with the known name closest to a wrong one, or else with all of them."""
    names = list(known)
    if suggestion := did_you_mean(name.lower(), names):
        return suggestion.lstrip()
    return f"Choose from: {', '.join(names)}." if names else "There are none yet."
