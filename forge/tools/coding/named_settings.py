"""Lines that give a value to a name which the task spells out in plain words.

"Raise the line length" means `line-length = 100`, though a large project has both words everywhere.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from forge.workspace.search import ResultLine

_SHORT_FORMS = ("dir", "len", "max", "min", "num", "sec")
# Against 1, for a word that only one line has.
_WEIGHT_OF_A_PART = 2
_IN_A_NAME = "[a-z0-9_-]{0,40}"
# As in ` = 100`, `": true` or `: int | None = 4`.
_GETS_A_VALUE = r"""["']? *(?:: *[\w.\[\]| ]{1,40})?[:=] *(?:["'0-9]|-[0-9]|true\b|false\b)"""
# The name may follow `export const`, a quote or `self.`.
_SETTING = re.compile(rf"""(?i)\s*(?:\w+ ){{0,3}}["']?(?:\w+\.)?(\w{_IN_A_NAME}){_GETS_A_VALUE}""")
# Of `max_wait`, `MAX-WAIT` or `maxWait`.
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def setting_pattern(stems: Sequence[str]) -> str:
    """For a search that ignores case. It finds more than `setting_scores` keeps."""
    starts = "|".join(dict.fromkeys(stem[:3] for stem in stems))
    return f"(?:{starts}){_IN_A_NAME}(?:{starts}){_IN_A_NAME}{_GETS_A_VALUE}"


def setting_scores(lines: Iterable[ResultLine], stems: Sequence[str]) -> dict[ResultLine, float]:
    """The task must have most parts of the name, and two at least. A name set often counts less."""
    names = {line: found[1] for line in lines if (found := _SETTING.match(line.text))}
    times_set = Counter(names.values())
    scores = {}
    for line, name in names.items():
        parts = {part.lower() for part in _PART.findall(name)}
        said = sum(any(_is_the_same_word(part, stem) for stem in stems) for part in parts)
        if said > 1 and said * 2 > len(parts):
            share = said / len(parts)
            scores[line] = _WEIGHT_OF_A_PART * said * share / math.sqrt(times_set[name])
    return scores


def _is_the_same_word(part: str, stem: str) -> bool:
    """Either may be the longer, but "all" is not short for "allow"."""
    may_be_shorter = len(part) > 3 or part in _SHORT_FORMS
    return part.startswith(stem) or (may_be_shorter and stem.startswith(part))
