"""Turning search text into patterns with which a database can rule out most stored entries.

An entry is ASCII JSON, so a letter may be stored as an escape, which differs between upper and
lower case. The patterns match every entry that has the text, and perhaps others, so the caller
checks each match.
"""

from __future__ import annotations

import json
import re
from functools import cache

from attrs import frozen

from forge.messages import Message
from forge.prompts import notes
from forge.prompts.listings import is_tool_listing
from forge.prompts.project import FILES_HEADING

_CHARACTERS_USED = 64  # A database limits the size of a pattern.
_LAST_CASED = 0x1FFFF
MESSAGE_OPENING = '{"kind":"message"'
_LIKE_UP_TO_CONTENT = MESSAGE_OPENING + '%"role":%":'
RECEIPT_OPENING = f'"role":"tool","content":"{notes.DELIVERED}"'
_NOT_A_RECEIPT = f"(?!{re.escape(RECEIPT_OPENING)})"
_UP_TO_CONTENT = r"^[^{]*\{[^{]*\{" + _NOT_A_RECEIPT + '"role":"(?:user|assistant|tool)"'
_NOT_IN_A_KEY = r'(?![a-z_]*":)'
# Nearly every call and result ends with an id of Forge's, and so has the word "call".
_NOT_IN_THE_LAST_ID = (
    r'(?![0-9a-z_]{0,20}(?<=id":"call_[0-9a-f]{16})"'
    r'(?:,"error":null,"note":null\}\]|,"is_error":true)?\}\}$)'
)


@frozen
class EntryPatterns:
    """`like` is quick and rough, for SQL's LIKE in any case of ASCII letters, with no escapes.

    It has a wildcard for each "i", "k" and "s", which have cases outside ASCII, and so lets most
    entries through for a word like "risk". An entry must therefore also match one of `narrower`:
    the text with those letters in ASCII, or any of their other cases.

    `regex` is for what passes both, and means the same to Python and to PostgreSQL. `text_regex`
    is its last part, by which PostgreSQL rules an entry out faster than by the whole.
    """

    like: str
    narrower: tuple[str, ...]
    text_regex: str
    regex: str

    @classmethod
    def of(cls, text: str) -> EntryPatterns:
        spellings = [_spellings(character) for character in text[:_CHARACTERS_USED]]
        like = "".join(map(_like, spellings))
        letters = "".join(f"(?:{'|'.join(map(re.escape, each))})" for each in spellings)
        text_regex = f"{letters}{_NOT_IN_A_KEY}{_NOT_IN_THE_LAST_ID}"
        usual = [_shortest(each) for each in spellings]
        rare = {one for each in spellings for one in each if one not in _shortest(each)}
        narrower = ["".join(map(_like, usual)), *sorted(rare)]
        return cls(
            like=f"{_LIKE_UP_TO_CONTENT}%{like}%",
            narrower=tuple(f"%{each}%" for each in narrower),
            text_regex=text_regex,
            regex=f"{_UP_TO_CONTENT}.*{text_regex}",
        )


def is_searched(message: Message) -> bool:
    """Instructions, lists of files or tools, and receipts are in most conversations."""
    is_tree = message.is_note and message.content.startswith(FILES_HEADING)
    is_receipt = message.role == "tool" and message.content == notes.DELIVERED
    return message.role != "system" and not (is_tree or is_receipt or is_tool_listing(message))


def _spellings(character: str) -> list[str]:
    """How an entry may write this character, in each of its cases."""
    cases = re.findall(re.escape(character), _cased_characters(), re.IGNORECASE) or [character]
    return [json.dumps(case)[1:-1] for case in cases]


def _shortest(spellings: list[str]) -> list[str]:
    length = min(map(len, spellings))
    return [each for each in spellings if len(each) == length]


def _like(spellings: list[str]) -> str:
    if len(set(map(len, spellings))) > 1:  # As for "k", one case of which is the Kelvin sign.
        return "%"
    columns = zip(*map(str.lower, spellings), strict=True)
    return "".join(column[0] if len(set(column)) == 1 else "_" for column in columns)


@cache
def _cased_characters() -> str:
    characters = map(chr, range(_LAST_CASED))
    return "".join(each for each in characters if each.lower() != each or each.upper() != each)
