"""What the words of a task say about making one call several times."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from forge.messages import ToolCall, ToolSpec
from forge.model.coaching.conversation import may_write
from forge.model.coaching.values.numbers import NUMBER, numbers_in
from forge.model.coaching.words import NEGATION, clauses, is_named

# In English, Spanish, French, German, Italian, Portuguese, Dutch, Russian, Chinese and Japanese.
_WAITING = re.compile(
    r"(?i)\b(?:until|till|poll\w*|wait\w*|as soon as|monitor\w*|watch|hasta"
    r"|jusqu\w*|bis|finch[eé]|fino a|até|totdat|пока)\b|直到|まで"
)
_LATER = re.compile(r"(?i)\b(?:again|once|when)\b")
_ON_AND_ON = re.compile(
    r"(?i)\b(?:keep (?:on )?\w+ing|repeatedly|repeat(?=.{0,40} until)|again and again"
    r"|over and over|as (?:often|many times) as)\b"
)
_TWICE = re.compile(r"(?i)\b(?:twice|two identical|zweimal|дважды)\b")
_TIMES = re.compile(
    rf"(?i)({NUMBER}) ?(?:(?:more|separate) )?(?:times|copies|veces|fois|mal|volte|vezes|keer)\b"
    r"|(?<!\d)(\d{1,9}) ?(?:раза?\b|x\b(?! ?\d)|次|回)"
)
_VERB_AND_COUNT = re.compile(rf"(?i)\b(\w+) ({NUMBER}) \w")
_ONCE_MORE = re.compile(r"(?i)\b(?:again|once more|one more|(?:a second|another) time|repeat)\b")
_SAME_AGAIN = re.compile(
    r"(?i)\W*(?:(?:please|then|now) )*(?:do|again|once|one|a|another|repeat)\b"
)
# "Tell her that I called three times" asks for one message.
_REPORTED = re.compile(r'(?i)\b(?:saying|that (?:I|we|he|she|they|it|you))\b.*|["“][^"“”]*["”]')


def times_wanted(task: str, call: ToolCall, tool: ToolSpec, tools: Sequence[ToolSpec]) -> float:
    """How often the task asks for the call. A clause that names another tool is about that one."""
    others = [other for other in tools if may_write(other) and other is not tool]
    wanted = 1.0
    for position, whole_clause in enumerate(clauses(task)):
        clause = _REPORTED.sub("", whole_clause)
        names_it = is_named(tool, clause)
        if NEGATION.search(clause):
            continue
        if names_it and _ON_AND_ON.search(clause):
            return math.inf
        if not names_it and any(is_named(other, clause) for other in others):
            continue
        times = _count_in(clause, call, tool)
        # In a first clause, "again" speaks of something before the task.
        asks_for_more = position > 0 and (_ONCE_MORE.search(clause) or " more times" in clause)
        if asks_for_more and (names_it or times > 1 or _SAME_AGAIN.match(clause)):
            wanted += times
        else:
            wanted = max(wanted, times)
    return wanted


def waits(task: str) -> bool:
    """Whether the task says to wait for something."""
    return bool(_WAITING.search(task) or _ON_AND_ON.search(task))


def may_wait(task: str) -> bool:
    """Whether it says so, or only hints at it, as "tell me when it is done" does."""
    return waits(task) or _LATER.search(task) is not None


def _count_in(clause: str, call: ToolCall, tool: ToolSpec) -> float:
    """The number of calls that a clause names, or 1."""
    if _TWICE.search(clause):
        return 2
    if found := _TIMES.search(clause):
        count = max(numbers_in(found[1] or found[2]), default=1)
        is_an_argument = str(int(count)) in map(str, call.arguments.values())
        return 1 if is_an_argument else count  # One call orders "3 copies" if it takes the 3.
    if not tool.parameters.get("properties"):  # "Skip two songs" can only mean two calls.
        for verb, number in _VERB_AND_COUNT.findall(clause):
            if is_named(tool, verb):
                return max(numbers_in(number), default=1)
    return 1
