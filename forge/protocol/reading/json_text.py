"""The text inside a reply that is all JSON: a plain reply, or the thought before a call."""

import json

from forge._support.regexes import regex

_OPENING = regex(r'\s*+(?:\[\s*+)?\{\s*+"(thought|text)"\s*+:\s*+"')
_LONGEST_OPENING = 200
# Whole characters only: not half an escape, nor the first half of a surrogate pair.
_WHOLE = regex(
    r'(?:[^"\\]++|\\[^u]|\\u[dD][89abAB]\w\w(?:\\u\w{4}|(?=[^\\]|\\[^u]))'
    r"|\\u(?![dD][89abAB])(?:\w{4}|(?=\w{0,3}\W)))*+"
)


class JsonTextReader:
    """Decodes the string that a reply opens with, as it arrives. `key` is its key, once seen."""

    def __init__(self) -> None:
        self.key = ""
        self.done = False
        self.rest = ""

    def feed(self, text: str) -> str:
        self.rest += text
        if not self.key:
            if not (opening := _OPENING.match(self.rest)):
                self.done = len(self.rest) > _LONGEST_OPENING
                return ""
            self.key = opening[1]
            self.rest = self.rest[opening.end() :]
        whole = _WHOLE.match(self.rest)
        body = whole[0] if whole else ""
        self.rest = self.rest[len(body) :]
        self.done = self.rest.startswith('"') or len(self.rest) > _LONGEST_OPENING
        try:
            return str(json.loads(f'"{body}"', strict=False))
        except ValueError:
            return body


def plain_reply(text: str) -> str | None:
    """The text of {"text": "..."}, which is worth having even if it was cut off."""
    reader = JsonTextReader()
    said = reader.feed(text)
    return said if reader.key == "text" and '"tool_name"' not in reader.rest else None
