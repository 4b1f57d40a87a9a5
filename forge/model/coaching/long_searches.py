"""A search with too many matches is shown as its best few, which are much quicker to read."""

from __future__ import annotations

import re
from functools import lru_cache

from attrs import evolve

from forge.model.coaching.conversation import has_built_in, with_calls
from forge.model.coaching.seen_files import DEFINITION
from forge.model.coaching.technique import Technique
from forge.model.coaching.words import LONGEST_TASK, stems
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_IS_PARTIAL = re.compile(r"(?m)^\[(?:First \d+ results\. |.* cut\. To read them, )")
_MATCH = re.compile(r"(?m)^[^:\n]+:\d+:.*")
_MOST_LINES = 10
_LINE_WIDTH = 200


class LongSearches(Technique):
    """A whole result is left alone, as a task such as a rename needs every match."""

    name = "long_searches"

    def __init__(self) -> None:
        self._best_of = lru_cache(maxsize=64)(_best_of)

    def prepare(self, prompt: Prompt) -> Prompt:
        if not has_built_in("grep", prompt):
            return prompt
        shown = []
        task = ""
        for message, call in with_calls(prompt.messages):
            if message.role == "user" and not (message.is_note or message.is_steering):
                task = message.content[-LONGEST_TASK:]
            elif call and call.name == "grep" and _IS_PARTIAL.search(message.content):
                message = evolve(message, content=self._best_of(message.content, task))
            shown.append(message)
        return evolve(prompt, messages=tuple(shown))


def _best_of(result: str, task: str) -> str:
    """The lines that share the most words with the task, and of those, definitions first."""
    lines = [line[:_LINE_WIDTH] for line in _MATCH.findall(result)]
    if len(lines) <= _MOST_LINES:
        return result
    said = stems(task)

    def fit(line: str) -> tuple[int, bool]:
        return len(said & stems(line)), DEFINITION.search(line) is not None

    best = sorted(lines, key=fit, reverse=True)[:_MOST_LINES]
    return "\n".join([*best, f"[{advice.TOO_MANY_MATCHES}]"])
