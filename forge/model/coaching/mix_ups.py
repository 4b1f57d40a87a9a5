"""An act goes to a row that the task means, and not to whichever one a list happens to hold."""

from __future__ import annotations

import re
from collections.abc import Sequence

from forge.messages import Message, Reply, ToolCall, ToolSpec
from forge.model.coaching.annotating import Annotating
from forge.model.coaching.conversation import outcomes, short_task, writes_in
from forge.model.coaching.rows import (
    Row,
    Selection,
    has_phrase,
    id_label,
    is_hinted_at,
    is_label,
    list_in,
    listed_rows,
    parsed,
    selected_by,
    texts_of,
    words_in,
    words_in_every_row,
)
from forge.model.coaching.technique import Objection
from forge.model.coaching.values.arguments import values_of
from forge.model.coaching.words import (
    LONGEST_TASK,
    NEGATION,
    clauses,
    is_named,
    seems_to_act,
    stems,
    stems_of,
)
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_CAPITALISED = r"[A-Z][a-z]+(?: [A-Z][a-z]+){0,2}"
_NAME = re.compile(
    rf"\b(?:from|for|with|by|to|of|called|named|the|my|our) [\"“']?({_CAPITALISED})\b"
    rf"|(?<=[a-z] )({_CAPITALISED})['’]s\b"
)
_DAY_OR_MONTH = re.compile(
    r"\w+day|January|February|March|April|May|June|July|August|(?:Sept|Nov|Dec)ember|October"
)
_EXCLUDES = re.compile(
    r"(?i)\b(?:non|no|except|excluding|but|other|besides|apart|if|unless|keep|leave|rest"
    r"|nicht|außer|pas|sauf|excepto|exceto|menos|salvo|tranne|niet|behalve|не|кроме)\b|除|以外"
)
_ALL = re.compile(r"(?i)\b(?:all|every\w*|each|whole)\b")
_THEIRS = re.compile(r"(?i)\b(?:his|her|their)\b")
# What stands before a word that picks rows: "my late bills", but not "mark them late".
_PICKS = r"(?:the|my|our|all|every|each|any|many|is|are|by|from|for|with|of|in|at|on)"
# With one of these, the right row need share no word with the task.
_LEAVES_A_CHOICE = re.compile(
    r"(?i)\b(?:an?|any\w*|some\w*|another|others?|else|first|last|next|\w{3,}est|most|least"
    r"|than|over|under|above|below|before|after|or|and(?! \w+ (?:it|them)\b))\b"
)
_ID = re.compile(r"\b(?=[\w-]{0,24}\d)(?=[\w-]{0,24}[A-Za-z])\w[\w-]{1,23}\b")
_MOST_IDS = 6


class MixUps(Annotating):
    name = "mix_ups"

    def note(self, said: Sequence[Message], results: Sequence[Message], tool: ToolSpec) -> str:
        task = "\n".join(message.content for message in said)
        rows = listed_rows(parsed(results[-1]))
        if len(task) > LONGEST_TASK:
            return ""
        if absent := _absent_id(task, results[-1]):
            return advice.NOT_LISTED.format(name=absent)
        if not id_label(rows):
            return ""
        if selection := rows_meant(task, rows):
            return _only_these(selection)
        if results[1:] or tool.parameters.get("properties"):
            return ""  # The list may be the named one's own, which its rows need not repeat.
        name = _unmentioned(task, rows, results[0].content)
        return advice.NOT_LISTED.format(name=name) if name else ""

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        for call, tool in writes_in(reply, prompt):
            if seems_to_act(tool) and (meant := _passed_over(call, tool, prompt)):
                return Objection(
                    reason=f"The model called {tool.name} on an item that is not for {meant}.",
                    advice=advice.WRONG_ROW.format(name=meant),
                    refused=tool.name,
                )
        return reply


def _absent_id(task: str, result: Message) -> str | None:
    """The task's only id, if a list has others of the same form and not that one."""
    wanted = _ID.findall(task)
    if len(wanted) != 1 or not list_in(parsed(result)) or has_phrase(result.content, wanted[0]):
        return None
    forms = set(map(_form, _ID.findall(result.content)))
    return wanted[0] if _form(wanted[0]) in forms and is_label(wanted[0]) else None


def _form(identifier: str) -> str:
    return re.sub(r"\d", "0", re.sub("[A-Za-z]", "a", identifier))


def _passed_over(call: ToolCall, tool: ToolSpec, prompt: Prompt) -> str | None:
    """What the task names, if the call takes the id of a row that has nothing to do with it."""
    task = short_task(prompt.messages)
    if _LEAVES_A_CHOICE.search(task) or _excludes(task):
        return None
    request = _request_for(tool, task)
    given = {str(value.value): value.name for value in values_of(call, tool)}
    for _, result in reversed(outcomes(prompt.messages)):
        rows = listed_rows(parsed(result))
        label = id_label(rows)
        picked = [row for row in rows if label and str(row.get(label)) in given]
        if not picked:
            continue
        if any(is_hinted_at(row, rows, task) for row in picked):
            return None
        selection = rows_meant(task, rows)
        if selection is None:
            kind = stems(given[str(picked[0].get(label))])
            if kind and kind.isdisjoint(stems(f"{task} {tool.name}")):
                return None  # The rows are a means to the act, as printers are for Ada's report.
            return _unmentioned(request, rows, _all_but_the_task(prompt, call))
        if not has_phrase(request, selection.text):
            return None
        is_the_outcome = stems(selection.text) & stems_of(tool)  # "Close them all", and "closed".
        refers_to_it = given.keys() & texts_of(selection.rows)  # As with the id of Ada's manager.
        is_safe_to_quote = is_label(selection.text)
        return selection.text if is_safe_to_quote and not (is_the_outcome or refers_to_it) else None
    return None


def _request_for(tool: ToolSpec, task: str) -> str:
    """The parts that have the tool's verb. All of the task if none has, or they refer back."""
    parts = (part for clause in clauses(task) for part in clause.split(", "))
    request = "\n".join(part for part in parts if is_named(tool, part))
    return request if request and not _THEIRS.search(request) else task


def rows_meant(task: str, rows: Sequence[Row]) -> Selection | None:
    """The rows that the task names, unless it may mean the others, or names what they become."""
    selection = None if _excludes(task) else selected_by(task, rows)
    if selection is None or not _picks_rows(selection, task):
        return None
    others = [row for row in rows if row not in selection.rows]
    is_elsewhere = any(has_phrase(text, selection.text) for text in texts_of(others))
    return None if is_elsewhere else selection


def _picks_rows(selection: Selection, task: str) -> bool:
    """Whether the words say which rows, by where they stand in the task."""
    phrase = re.escape(selection.text)
    if re.search(rf"(?i)\b(?:to|as|into) {phrase}", task):
        return False
    if selection.rows[0].get("name") == selection.text and re.search(f"(?i){phrase}['’]s", task):
        return False  # "Ada's manager" is another row than Ada's own.
    if _ALL.search(task) and not _THEIRS.search(task):
        return bool(re.search(rf"(?i)(?=\b(?:all|every|each))[^,.;]*\b{_PICKS} {phrase}", task))
    return not selection.text.islower() or bool(re.search(rf"(?i)\b{_PICKS} {phrase}", task))


def _only_these(selection: Selection) -> str:
    label = id_label(selection.rows)
    ids = [str(row.get(label, "")) for row in selection.rows]
    if len(ids) > _MOST_IDS or not all(is_label(each) and " " not in each for each in ids):
        return ""
    return advice.ONLY_THESE.format(name=selection.text, label=label, ids=" and ".join(ids))


def _unmentioned(task: str, rows: Sequence[Row], elsewhere: str) -> str | None:
    """The task's name for something, if rows have names and none of its names is found."""
    if _ALL.search(task) or _LEAVES_A_CHOICE.search(task):
        return None
    found = (after or before for after, before in _NAME.findall(task))
    names = [name for name in found if not _DAY_OR_MONTH.fullmatch(name)]
    if any(has_phrase(elsewhere, name) for name in names):
        return None
    rows_have_names = any(re.match("[A-Z][a-z]", text) for text in texts_of(rows))
    is_found = words_in(names) & (words_in([elsewhere]) - words_in_every_row(rows))
    return names[0] if names and rows_have_names and not is_found else None


def _all_but_the_task(prompt: Prompt, call: ToolCall) -> str:
    calls = [call, *(earlier for message in prompt.messages for earlier in message.calls)]
    results = [message.content for message in prompt.messages if message.role == "tool"]
    return "\n".join([*prompt.preamble.instructions, *results, *(str(c.arguments) for c in calls)])


def _excludes(task: str) -> bool:
    return bool(NEGATION.search(task) or _EXCLUDES.search(task))
