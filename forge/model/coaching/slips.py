"""A model that wants a small change may wipe the file, or add a second copy of what it holds."""

from __future__ import annotations

import re

from forge.messages import Reply, ToolCall
from forge.model.coaching.chore_words import may_discard, names_a_change
from forge.model.coaching.conversation import has_built_in, short_task
from forge.model.coaching.seen_files import (
    DEFINITION,
    has_a_fixed_end,
    lines_known,
    lines_of,
    loses_most,
)
from forge.model.coaching.technique import Objection, Technique
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_FEWEST_LINES = 3
"""A shorter file may well be replaced whole, and a shorter addition may well repeat its lines."""
_TOP_LEVEL_DEFINITION = re.compile(f"(?m)^{DEFINITION.pattern}")
_WANTS_A_COPY = re.compile(
    r"(?i)\b(?:again|another|copy|duplicate|like|repeat|same|second|twice)\b"
)


class Slips(Technique):
    name = "slips"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        if not has_built_in("edit_file", prompt):
            return reply
        objections = (
            _to_a_wipe(call, prompt) or _to_an_addition(call, prompt) for call in reply.calls
        )
        return next(filter(None, objections), reply)


def _to_a_wipe(call: ToolCall, prompt: Prompt) -> Objection | None:
    """A much shorter file is questioned once. It is refused if empty, or if definitions go."""
    task = short_task(prompt.messages)
    if call.name != "write_file" or not task or may_discard(task):
        return None
    path = call.arguments["path"]
    content = call.arguments["content"]
    lines = lines_known(path, prompt)
    is_much_shorter = len(lines) >= _FEWEST_LINES and len(lines_of(content)) * 2 < len(lines)
    if not (is_much_shorter and loses_most(lines, content)):
        return None
    is_grave = not content.strip() or _defined_in("\n".join(lines)) - _defined_in(content)
    is_sure = is_grave and names_a_change(task)
    return Objection(
        reason=f"The model would have wiped most of {path}.",
        advice=advice.KEEP_THE_REST,
        refused=call.name if is_sure else None,
    )


def _to_an_addition(call: ToolCall, prompt: Prompt) -> Objection | None:
    if call.name != "edit_file" or call.arguments.get("old_string") != "":
        return None
    path = call.arguments["path"]
    added = call.arguments.get("new_string", "")
    lines = lines_known(path, prompt)
    is_a_fragment = path.lower().endswith(".html") and not any("</html>" in it for it in lines)
    if lines and has_a_fixed_end(path) and not is_a_fragment:
        return Objection(
            reason=f"The model would have added text after the end of {path}.",
            advice=advice.NOT_AT_THE_END,
            refused=call.name,
        )
    is_a_copy = _is_mostly_from(lines, added)
    if not is_a_copy and _defined_in("\n".join(lines)).isdisjoint(_defined_in(added)):
        return None
    # A method may share a new function's name, and a new section the settings of an old one.
    opens_anew = added.strip().partition("\n")[0] not in lines and "\n" in added.strip()
    is_sure = is_a_copy and not opens_anew and not _WANTS_A_COPY.search(short_task(prompt.messages))
    return Objection(
        reason=f"The model would have added to {path} what it already holds.",
        advice=advice.ONLY_WHAT_IS_NEW,
        refused=call.name if is_sure else None,
    )


def _is_mostly_from(lines: set[str], text: str) -> bool:
    """Whether the text repeats most of the file and little else, even run together as one line."""
    repeated = [line for line in lines if line in text]
    is_most_of_the_file = len(repeated) >= _FEWEST_LINES and len(repeated) * 2 > len(lines)
    return is_most_of_the_file and sum(map(len, repeated)) * 2 > sum(map(len, lines_of(text)))


def _defined_in(text: str) -> set[str]:
    return set(_TOP_LEVEL_DEFINITION.findall(text))
