"""The labels that a program puts on a stored conversation.

They are stored as its first entry, so a store needs no extra table for them. They never change, so
nobody can take over a conversation by changing the label that names its owner.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

from forge.errors import ConfigError

OPENING = '{"kind":"labels","labels":'

# With no quote in a name, the text of a pair occurs in an entry only if the entry has that pair.
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def checked_labels(labels: Mapping[str, str] | None) -> dict[str, str]:
    if not isinstance(labels, Mapping | None):
        raise ConfigError(f"labels must be a dict such as {{'user': '42'}}, not {labels!r:.60}.")
    for name, value in (labels or {}).items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)):
            raise ConfigError(
                f"{name!r:.70} cannot name a label. Use up to 64 letters, digits, '_', '.' and '-'."
            )
        if not isinstance(value, str):
            raise ConfigError(f"The label {name!r} must be text, not {value!r:.60}.")
    return dict(labels or {})


def labels_entry(labels: Mapping[str, str]) -> str:
    return OPENING + "{" + ",".join(written_pairs(labels)) + "}}"


def written_pairs(labels: Mapping[str, str]) -> list[str]:
    return [f'"{name}":{json.dumps(value)}' for name, value in labels.items()]


def labels_in(first_entry: str | None) -> dict[str, str]:
    """A damaged entry has none, so that it does not keep other conversations from being listed."""
    if not (first_entry and first_entry.startswith(OPENING)):
        return {}
    try:
        return checked_labels(json.loads(first_entry)["labels"])
    except ValueError:
        return {}
