"""A read gets no optional number that the model had no cause to give.

A small model fills in every argument that it is offered. With `limit=1` or `end_line=1` it then
sees too little, and goes on a line at a time.
"""

from __future__ import annotations

import re

from attrs import evolve

from forge.messages import Reply, ToolCall
from forge.model.coaching.conversation import outcomes, task_text, tool_named
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.values.numbers import numbers_in
from forge.prompts.prompt import Prompt

# A letter outside ASCII counts too, as it may spell a number in a language that is not known here.
_QUANTITY = re.compile(
    r"(?i)\d|[^\W\x00-\x7f]|\b(?:half|few|last|latest|top|minute|hour|day|night|week|month|year)s?\b"
)
_PLAIN_KEYWORDS = {"type", "properties", "required", "additionalProperties", "title", "description"}


class OptionalNumbers(Technique):
    name = "optional_numbers"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        return evolve(reply, attempts=tuple(_without_them(call, prompt) for call in reply.attempts))


def _without_them(call: ToolCall, prompt: Prompt) -> ToolCall:
    tool = tool_named(call.name, prompt)
    # Only a plain list of arguments says which of them are optional.
    if call.error or not (tool and tool.read_only and tool.parameters.keys() <= _PLAIN_KEYWORDS):
        return call
    required = tool.parameters.get("required") or ()
    numbers = [name for name, value in call.arguments.items() if type(value) in (int, float)]
    optional = [name for name in numbers if name not in required]
    if not optional or _has_cause(call, optional, prompt):
        return call
    arguments = {name: value for name, value in call.arguments.items() if name not in optional}
    return evolve(call, arguments=arguments)


def _has_cause(call: ToolCall, names: list[str], prompt: Prompt) -> bool:
    """Whether the user named a quantity, another tool gave one, or a result asked for one."""
    task = task_text(prompt.messages)
    if _QUANTITY.search(task) or numbers_in(task):
        return True
    for earlier, result in outcomes(prompt.messages):
        if earlier.name != call.name and re.search(r"\d", result.content):
            return True
        may_be_a_page = result.content.startswith(("{", "["))
        if may_be_a_page or any(name in result.content for name in names):
            return True
    return False
