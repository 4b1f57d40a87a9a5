"""Markdown files that open with YAML between two lines of dashes."""

from __future__ import annotations

import re
from collections.abc import Container

from attrs import evolve, frozen

from forge._support.user_files import Entry, parse_yaml
from forge.errors import ConfigError

_OPENING = re.compile(r"\s*---[^\S\n]*\n")
_CLOSING = re.compile(r"^(---|\.\.\.)[^\S\n]*(\n|\Z)", re.MULTILINE)
# What looks like a field ends a description, unless it is a part of an example's dialogue.
_FIELD = r"""(?![ \t]*(?:Context|Examples?|user|assistant):)(?:[\w"'-]+|[ \t]+[a-z][\w-]*) *:"""
_DESCRIPTION = re.compile(rf"^description:(.*(?:\n(?!{_FIELD}).*)*)", re.MULTILINE)
_ONE_LINE_FIELD = re.compile(r"^([\w-]+): .*$(?!\n+[ \t])", re.MULTILINE)


def has_front_matter(text: str) -> bool:
    return _OPENING.match(text) is not None


@frozen
class FrontMatter:
    """A file in its two parts, with the line on which each starts."""

    source: str
    header: str
    header_line: int
    body: str
    body_line: int

    @classmethod
    def of(cls, text: str, source: str) -> FrontMatter:
        if (opening := _OPENING.match(text)) is None:
            raise ConfigError(
                f"{source}:1: the file has no front matter. "
                "Start it with three lines: '---', 'name: NAME' and '---'."
            )
        if (closing := _CLOSING.search(text, opening.end())) is None:
            raise ConfigError(
                f"{source}:1: the front matter never ends. Add a line with --- after it."
            )
        return cls(
            source=source,
            header=text[opening.end() : closing.start()],
            header_line=opening[0].count("\n") + 1,
            body=text[closing.end() :],
            body_line=text.count("\n", 0, closing.end()) + 1,
        )

    def document(self, needed: Container[str] | None = None) -> Entry:
        """Other hosts take a description with ': ' in it, which YAML does not, so many have one.

        If only some fields are `needed`, a one-line value of any other need not be YAML.
        """
        try:
            return self._parsed(self.header)
        except ConfigError:
            header = _DESCRIPTION.sub(_quoted, self.header, count=1)
        if needed is not None:
            header = _ONE_LINE_FIELD.sub(
                lambda field: field[0] if field[1] in needed else f"{field[1]}:", header
            )
        return self._parsed(header)

    def _parsed(self, header: str) -> Entry:
        document = parse_yaml(header, self.source, first_line=self.header_line)
        return evolve(document, name="the front matter")


def _quoted(description: re.Match[str]) -> str:
    """On one line, with empty ones after it, so that the other fields keep their line numbers."""
    text = " ".join(description[1].split()).replace("'", "''")
    return f"description: '{text}'" + "\n" * description[1].count("\n")
