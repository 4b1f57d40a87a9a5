"""The parts of a project that fit a task, which a small model is shown before its first step."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from attrs import frozen

from forge._support.binary import without_binary
from forge._support.encoding import Encoding, printable
from forge._support.project_tests import is_test_file
from forge._support.tokens import estimate_tokens
from forge.errors import ToolError
from forge.tools.coding.overview import IsWithheld, is_hidden
from forge.tools.coding.places import heading_of
from forge.tools.coding.relevance import relevant_lines, stems_in, stems_of_task
from forge.tools.coding.seen import version_of
from forge.workspace.host import DirectoryEntry
from forge.workspace.search import ResultLine
from forge.workspace.workspace import Workspace

_MOST_FILES = 3
_MOST_LINES = 4
_LINE_WIDTH = 160
_LARGEST_FILE = 1_000_000
_SHARE_OF_A_GUESS = 0.5  # The first file may be the wrong one, so it leaves room for the next.
_SHARE_OF_THE_BEST_LINE = 0.25
# These weights are against 1, for a word that only one line has.
_WEIGHT_OF_A_NAME = 1
_WEIGHT_OF_A_TEST = 0.4


@frozen
class Excerpt:
    """Some of a file's text. With a `version`, it is the whole file."""

    path: str
    text: str
    version: str | None = None


async def excerpts_for(
    task: str,
    workspace: Workspace,
    entries: Sequence[DirectoryEntry],
    is_withheld: IsWithheld,
    tokens: int,
) -> list[Excerpt]:
    """The files that the task names or, if it names none, those that best match its words.

    A short file comes whole, and a longer one as its best lines. A hidden file, such as .env, comes
    only if it is named.
    """
    files = [entry.path for entry in entries if entry.is_file]
    named = _named_in(task, files)
    matches = await relevant_lines(
        task, workspace, lambda path: is_withheld(path) or is_hidden(path)
    )
    excerpts = []
    chosen = (named or _best_files(task, files, matches))[:_MOST_FILES]
    for path in chosen:
        room = tokens if named or path == chosen[-1] else int(tokens * _SHARE_OF_A_GUESS)
        excerpt = await _excerpt(workspace, path, matches, room)
        if excerpt and excerpt.text and (cost := estimate_tokens(excerpt.text)) <= tokens:
            tokens -= cost
            excerpts.append(excerpt)
    return excerpts


def _named_in(task: str, paths: Sequence[str]) -> list[str]:
    """By its path, or by its name if no other file has that. "README" names README.md."""
    said = {word.removeprefix("./").rstrip(".") for word in re.findall(r"[\w./-]+", task)}
    by_name: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        name = posixpath.basename(path)
        if is_hidden(path) and "." not in name:  # "credentials" is a word, not .aws/credentials.
            continue
        if re.fullmatch(r"\.\w+ignore", name):  # People say "gitignore it".
            by_name[name[1:]].append(path)
        stem = posixpath.splitext(name)[0]
        has_a_title = stem.isupper() and not is_hidden(path)
        for each in {name, stem, stem.lower()} if has_a_title else {name}:
            by_name[each].append(path)
    unique = {found[0] for name, found in by_name.items() if name in said and len(found) == 1}
    return [path for path in paths if path in said or path in unique]


def _best_files(task: str, paths: Sequence[str], matches: Mapping[ResultLine, float]) -> list[str]:
    """By their name and their best line. One that matches much less than the first is left out."""
    scores: defaultdict[str, float] = defaultdict(float)
    for line, score in matches.items():
        scores[line.path] = max(scores[line.path], score)
    visible = [path for path in paths if not is_hidden(path)]
    for stem in stems_of_task(task):
        holding = [path for path in visible if stems_in(posixpath.basename(path), [stem])]
        for path in holding:
            scores[path] += _WEIGHT_OF_A_NAME / len(holding)
    for path in filter(is_test_file, scores):
        scores[path] *= _WEIGHT_OF_A_TEST
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return [path for path in ranked if scores[path] >= scores[ranked[0]] / 2]


async def _excerpt(
    workspace: Workspace, path: str, matches: Mapping[ResultLine, float], tokens: int
) -> Excerpt | None:
    try:
        entry = await workspace.stat(path)
        if entry is None or entry.size > _LARGEST_FILE:
            return None
        data = await workspace.read(path)
    except ToolError:
        return None
    if (encoding := Encoding.of(data)) is None:
        return None
    text = encoding.decoder().decode(data[len(encoding.bom) :], True).replace("\r\n", "\n")
    if estimate_tokens(text) <= tokens:
        return Excerpt(path, printable(without_binary(text)), version_of(data))
    own = {line.number - 1: score for line, score in matches.items() if line.path == path}
    return Excerpt(path, printable(without_binary(_best_lines(text.split("\n"), own))))


def _best_lines(lines: Sequence[str], scores: Mapping[int, float]) -> str:
    """Each comes with the line that it stands under, such as the head of its function."""
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    least = min(max(scores.values(), default=0) * _SHARE_OF_THE_BEST_LINE, 1)
    best = [i for i in ranked[:_MOST_LINES] if i < len(lines) and scores[i] >= least]
    shown = {*best, *(heading_of(lines, index) for index in best)}
    return "\n".join(line[:_LINE_WIDTH] for index, line in enumerate(lines) if index in shown)
