"""Finding the lines of a project that have to do with a task, by the task's words."""

from __future__ import annotations

import asyncio
import contextlib
import math
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence

from forge._support.project_tests import speaks_of_failing_tests
from forge.errors import ToolError
from forge.tools.coding.named_settings import setting_pattern, setting_scores
from forge.tools.coding.overview import IsWithheld
from forge.workspace.search import ResultLine
from forge.workspace.workspace import Workspace

Search = Callable[[str], Awaitable[list[ResultLine] | None]]
"""Gives the lines that match a pattern, or None if there are too many."""

_SECONDS = 2  # Without the search, the model can still look.
_MOST_WORDS = 12
_MOST_MATCHES = 400
_MOST_DEFINITIONS = 3
_STEM = 6
# These weights are against 1, for a word that only one line has.
_WEIGHT_OF_AN_IDENTIFIER = 3
_WEIGHT_OF_A_DEFINITION = 10
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]")
_DEFINES = r"\b(?:def|class|function|func|fn|struct|enum|interface|const) +{0}\b|^{0} *[:=]"
_WORD = re.compile(r"\b\w{3,80}\b")
_ENDING = re.compile(r"(?<=\w{4})(?:s|ed|ing)$")
_COMMON_WORDS = """
    about add after all also and any append are but called can change code could create current
    currently defined defines does each end file files find fix for from function get has have how
    instead into its just line lines make many much need new not one our please project put repo
    return returns set should tell test tests than that the their them then there this update use
    used uses value want was what when where which with would you your
"""
_COMMON = frozenset(_COMMON_WORDS.split())
# Too common to search for, but they count in a name, as "line" does in `line-length`.
_PARTS_OF_NAMES = frozenset(("code", "file", "files", "line", "lines", "test", "tests", "value"))


async def relevant_lines(
    task: str, workspace: Workspace, skip: IsWithheld
) -> dict[ResultLine, float]:
    """Lines with a score each. A word counts for less, the more lines have it."""

    async def search(pattern: str) -> list[ResultLine] | None:
        found = await workspace.grep(
            pattern, case_insensitive=True, max_results=_MOST_MATCHES, skip=skip
        )
        return None if found.has_more else found.lines  # The first by name are not the best.

    if not (stems := stems_of_task(task)):
        return {}
    scores: Counter[ResultLine] = Counter()
    with contextlib.suppress(ToolError, TimeoutError):
        async with asyncio.timeout(_SECONDS):
            if (lines := await search("|".join(stems))) is not None:
                scores.update(_scored(lines, stems))
            else:
                defined = await _definitions(task, search)
                scores.update(defined or await _by_rare_words(stems, search))
            scores.update(await _settings(task, search))  # Last, as it is the slowest.
    return dict(scores)


async def _settings(task: str, search: Search) -> dict[ResultLine, float]:
    stems = [stem for stem in stems_of_task(task, _COMMON - _PARTS_OF_NAMES) if stem.isalpha()]
    if len(stems) < 2:
        return {}
    return setting_scores(await search(setting_pattern(stems)) or (), stems)


async def _definitions(task: str, search: Search) -> dict[ResultLine, float]:
    """Where the task's identifiers are defined. A large project uses each of them many times."""
    names = dict.fromkeys(filter(_LOOKS_LIKE_CODE.search, _WORD.findall(task)))
    scores: dict[ResultLine, float] = {}
    for name in list(names)[:_MOST_WORDS]:
        pattern = _DEFINES.format(name)
        lines = [line for line in await search(pattern) or () if re.search(pattern, line.text)]
        if len(lines) <= _MOST_DEFINITIONS:
            scores |= dict.fromkeys(lines, _WEIGHT_OF_A_DEFINITION)
    return scores


async def _by_rare_words(stems: Sequence[str], search: Search) -> dict[ResultLine, float]:
    """Lines with a rare word and one more. In a large project, one word alone is often chance."""
    found = {stem: await search(rf"(?:\b|_){stem}") for stem in stems}
    frequent = [stem for stem, lines in found.items() if lines is None]
    lines = dict.fromkeys(line for lines in found.values() for line in lines or ())
    scores = _scored(lines, stems, frequent)
    return {line: score for line, score in scores.items() if len(stems_in(line.text, stems)) > 1}


def _scored(
    lines: Iterable[ResultLine], stems: Sequence[str], frequent: Collection[str] = ()
) -> dict[ResultLine, float]:
    held = {line: stems_in(line.text, stems) for line in lines}
    counts = Counter(stem for stems_held in held.values() for stem in stems_held)
    counts |= Counter(dict.fromkeys(frequent, _MOST_MATCHES))
    return {
        line: sum(_weight(stem) / math.sqrt(counts[stem]) for stem in stems_held)
        for line, stems_held in held.items()
        if stems_held
    }


def stems_in(text: str, stems: Sequence[str]) -> list[str]:
    """Those that start a word, or a part of an identifier: "port" is not in "import"."""
    patterns = ((stem, rf"(?:(?<![A-Za-z])|(?=[A-Z]))(?i:{stem})") for stem in stems)
    return [stem for stem, pattern in patterns if re.search(pattern, text)]


def _weight(stem: str) -> int:
    return _WEIGHT_OF_AN_IDENTIFIER if "_" in stem else 1


def stems_of_task(task: str, left_out: Collection[str] = _COMMON) -> list[str]:
    """Plain words say nothing of which test fails, and a model would mend what it was shown."""
    words = [word.lower() for word in _WORD.findall(task)]
    if speaks_of_failing_tests(task):
        words = [word for word in words if "_" in word]
    stems = dict.fromkeys(_stem(word) for word in words if word not in left_out)
    return list(stems)[:_MOST_WORDS]


def _stem(word: str) -> str:
    """An identifier stays whole."""
    if not word.isalpha():
        return word
    return _ENDING.sub("", word)[:_STEM]
