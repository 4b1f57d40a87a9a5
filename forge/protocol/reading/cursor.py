"""What the readers of calls share: a place in the reply, what they give, and how they fail."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from attrs import define, field, frozen

from forge._support.regexes import regex
from forge.protocol.catalog import Catalog
from forge.protocol.limits import DEFAULT_LIMITS

SPACE = regex(r"\s*")
NAME = r"[^\W\d][\w.-]{0,127}+"


class Unreadable(Exception):
    """A call cannot be read. The message is for the model."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The call could not be read: {reason}. Write it again.")


class CutOff(Unreadable):
    """`so_far` is the unfinished value. Each reader that it passes puts its own part around it."""

    def __init__(self, so_far: Any = None) -> None:
        self.so_far = so_far
        Exception.__init__(
            self,
            "The reply was cut off inside a call, so that call did not run. "
            "Write it again in full, with every value closed; split long content over calls.",
        )

    def add_to(self, members: Mapping[str, Any], key: str | None) -> None:
        """The cut fell among these members: in the value of `key`, if there is one."""
        has_begun = key is not None and self.so_far is not None
        self.so_far = {**members, key: self.so_far} if has_begun else members


class TooDeep(Unreadable):
    def __init__(self, limit: int) -> None:
        super().__init__(f"it is nested more than {limit} levels deep")


class Word(str):
    """A number or keyword as it was written: for a string argument, 1.50 is not 1.5."""


class Markup(str):
    """The text between two tags, which says nothing of its own type."""


@frozen
class WrittenCall:
    """A call as written, before the schema has decided its types.

    `xml` is its source, if it has tags. `thought` is text that came inside it. One with neither
    name nor fault is only that text.
    """

    name: str = ""
    arguments: Any = field(factory=dict)
    server_name: str | None = None
    fault: str | None = field(default=None, kw_only=True)
    xml: str = field(default="", kw_only=True, eq=False)
    thought: str = field(default="", kw_only=True, eq=False)


@frozen
class Wrappers:
    """What opens and closes a call, in any dialect."""

    opener: re.Pattern[str]
    closer: re.Pattern[str]


_NOTHING = regex(r"(?!)")


@define
class Cursor:
    """`truncated` says that the model had more to write, so the end of the text closes nothing."""

    text: str
    at: int = 0
    max_depth: int = DEFAULT_LIMITS.max_depth
    truncated: bool = False
    catalog: Catalog = field(factory=lambda: Catalog(()))
    wrappers: Wrappers = Wrappers(_NOTHING, _NOTHING)
    repairs: list[str] = field(factory=list)

    def sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.at)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def at_end(self) -> bool:
        return self.at >= len(self.text)

    def repair(self, what: str) -> None:
        if what not in self.repairs:
            self.repairs.append(what)

    def parameters(self, name: str, server_name: str | None = None) -> Mapping[str, Any]:
        """The declared parameters of a tool; none if it is unknown."""
        spec = self.catalog.find(name, server_name)
        return (spec and spec.parameters.get("properties")) or {}

    def unexpected(self, wanted: str) -> Unreadable:
        if self.at_end():
            return CutOff()
        return Unreadable(f"expected {wanted} at {self.text[self.at : self.at + 30]!r}")
