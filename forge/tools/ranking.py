"""Finding the tools or skills that a text is about, by the words that they share (BM25).

It needs no model and no download. `benchmarks/tool_ranking.py` measures it.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from forge._support.regexes import regex
from forge.messages import ToolSpec

# BM25's k1 and b: how soon a repeated word stops counting, and how much a long text is discounted.
_SATURATION = 1.0
_LENGTH_DISCOUNT = 0.5
# How many times a word counts, by where it stands.
_IN_NAME = 3.0
_IN_ARGUMENTS = 0.5
# What is left of a word's weight once a result has it, so that a task's other parts get a turn.
_ONCE_MATCHED = 0.9

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = regex(rf"([{_UNSPACED}]+)|[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_{_UNSPACED}]+")
_PLAIN_WORD = regex("[A-Za-z][a-z]*")
_ACCENTS = regex("[\u0300-\u036f]")
_ENDING = regex(r"(?<=\w{3})(?:ies|ied|ing|ed|es|(?<!s)s|e|y)$")
_STEM_LETTERS = 6
_COMMON_WORDS = """
    a about also am an and any are as at be been but by can could did do does for from had has have
    he her his how i if in into is it its just know let like me my need of on or our please s she
    should so some tell than that the their them then there these they this those to us want was we
    were what when where which who will with would you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())


class WordIndex:
    """Ranks named things. Each is given as the number of times that it has each word."""

    def __init__(self, entries: Mapping[str, Mapping[str, float]]) -> None:
        self._names = list(entries)
        lengths = {name: sum(counts.values()) for name, counts in entries.items()}
        usual_length = sum(lengths.values()) / max(len(lengths), 1) or 1
        having = Counter(word for counts in entries.values() for word in counts)
        self._scores: dict[str, dict[str, float]] = defaultdict(dict)
        for name, counts in entries.items():
            length = 1 - _LENGTH_DISCOUNT + _LENGTH_DISCOUNT * lengths[name] / usual_length
            for word, count in counts.items():
                rarity = math.log(1 + (len(entries) - having[word] + 0.5) / (having[word] + 0.5))
                self._scores[word][name] = rarity * count / (count + _SATURATION * length)

    def search(self, query: str) -> Iterator[str]:
        """The names that the query spells out, then those that share a word with it, best first."""
        spelled = set(re.findall(r"[\w-]+", query))
        # A name that is a plain word, such as `search`, may be in the query by chance.
        spelled = {word for word in spelled if word == query or not _PLAIN_WORD.fullmatch(word)}
        named = [name for name in self._names if name in spelled]
        yield from named
        weights = {word: 1.0 for word in _words(query) if word in self._scores}
        totals: dict[str, float] = defaultdict(float)
        for word in weights:
            for name, score in self._scores[word].items():
                totals[name] += score
        for name in named:
            totals.pop(name, None)
        while totals:
            best = max(totals, key=totals.__getitem__)
            del totals[best]
            yield best
            for word in (word for word in weights if best in self._scores[word]):
                lost = weights[word] * (1 - _ONCE_MATCHED)
                weights[word] -= lost
                for name in totals.keys() & self._scores[word].keys():
                    totals[name] -= lost * self._scores[word][name]


def word_counts(name: str, description: str, details: str = "") -> dict[str, float]:
    counts: dict[str, float] = defaultdict(float)
    for text, weight in ((name, _IN_NAME), (description, 1.0), (details, _IN_ARGUMENTS)):
        for word in _words(text):
            counts[word] += weight
    return counts


def words_of_tool(tool: ToolSpec) -> dict[str, float]:
    server = "" if tool.server_name == "local" else tool.server_name
    details = " ".join(_schema_texts(tool.parameters))
    return word_counts(tool.name, f"{server} {tool.description}", details)


def _schema_texts(schema: Any) -> Iterator[str]:
    """The names, descriptions and choices of the arguments, at any depth."""
    if isinstance(schema, list):
        for part in schema:
            yield from _schema_texts(part)
    elif isinstance(schema, Mapping):
        for key, value in schema.items():
            if key == "description" and isinstance(value, str):
                yield value
            elif key in ("properties", "enum") and isinstance(value, Mapping | list):
                yield from map(str, value)
            yield from _schema_texts(value)


def _words(text: str) -> list[str]:
    """Stems, with snake_case and camelCase taken apart. A script with no spaces gives pairs."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    words = []
    for found in _WORD.finditer(plain):
        word = found[0].lower()
        if found[1]:
            words += [word[start : start + 2] for start in range(max(len(word) - 1, 1))]
        elif word not in _COMMON:
            words.append(_ENDING.sub("", word)[:_STEM_LETTERS])
    return words
