"""Before an act on a listed row that nothing points to, the model says which row is meant.

A small model that lacks a detail takes it from the first row of a list. But the user may have
described the row in other words than its own, so the call runs if the model picks that row again.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from attrs import frozen

from forge.messages import Message, Reply
from forge.model.coaching.choices import MOST_OPTIONS, lettered, picked_in
from forge.model.coaching.conversation import final_words, short_task, writes_in
from forge.model.coaching.rows import Row, has_phrase, id_label, is_hinted_at, listed_rows, parsed
from forge.model.coaching.technique import Inquiry, Objection, Technique
from forge.model.coaching.values.arguments import ID, Value, values_of
from forge.model.coaching.words import EACH, seems_to_act, stems
from forge.prompts import advice
from forge.prompts.prompt import Prompt

_PICKS_BY_A_RULE = re.compile(
    r"(?i)\b(?:wh(?:o|at|ich)ever|both|first|second|third|last|next|\w{3,}est|most|least"
    r"|than|over|under|above|below|before|after)\b"
)


@frozen
class _Guess:
    task: str
    tool: str
    argument: str
    row: str
    other_rows: tuple[str, ...]


class Guesses(Technique):
    name = "guesses"

    def __init__(self) -> None:
        self._is_meant: dict[_Guess, bool] = {}

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        refused = (each for each in _guesses(reply, prompt) if self._is_meant.get(each) is False)
        return next(map(_refusal, refused), reply)

    def inquire(self, reply: Reply, prompt: Prompt) -> Inquiry | None:
        for guess in _guesses(reply, prompt):
            if guess not in self._is_meant:
                # The row comes last, since a model that guesses takes the first.
                options = lettered([*guess.other_rows, guess.row], advice.NOT_SAID)
                question = advice.WHICH_ROW.format(options=options)
                return Inquiry(question, partial(self._judge, guess))
        return None

    def _judge(self, guess: _Guess, answer: str) -> Objection | None:
        self._is_meant = {k: v for k, v in self._is_meant.items() if k.task == guess.task}
        self._is_meant[guess] = picked_in(answer) in (None, len(guess.other_rows))
        return None if self._is_meant[guess] else _refusal(guess)


def _refusal(guess: _Guess) -> Objection:
    return Objection(
        reason=f"The model guessed the {guess.argument} for {guess.tool}.",
        advice=advice.ASK_WHICH.format(name=guess.argument),
        refused=guess.tool,
        wants_words=True,
    )


def _guesses(reply: Reply, prompt: Prompt) -> Iterator[_Guess]:
    task = short_task(prompt.messages)
    if not task or EACH.search(task) or _PICKS_BY_A_RULE.search(task):
        return
    for call, tool in writes_in(reply, prompt):
        for value in filter(_may_be_an_id, values_of(call, tool)) if seems_to_act(tool) else ():
            rows = _only_list_with(str(value.value), prompt.messages)
            label = id_label(rows)
            row = next((row for row in rows if str(row.get(label)) == str(value.value)), None)
            is_a_choice = rows[1:] or _is_another_kind(label, value.name)
            if row and is_a_choice and not is_hinted_at(row, rows, _said(prompt)):
                others = [_shown(other) for other in rows if other != row][: MOST_OPTIONS - 1]
                yield _Guess(task, tool.name, value.name, _shown(row), tuple(others))


def _may_be_an_id(value: Value) -> bool:
    """A small number, such as a quantity, is the id of some row only by chance."""
    return value.kind in ID or not re.fullmatch(r"\d{1,3}", str(value.value))


def _only_list_with(text: str, messages: Sequence[Message]) -> list[Row]:
    """The latest list that has the text, unless a result gave it by itself."""
    results = (each for each in messages if each.role == "tool" and has_phrase(each.content, text))
    lists = [listed_rows(parsed(result)) for result in results]
    is_only_listed = len(lists) == 1 or all(rows[1:] for rows in lists)
    return lists[-1] if lists and is_only_listed else []


def _is_another_kind(label: str, argument: str) -> bool:
    """As a loan_id is for a book_id. The only row of a list is then no reason to take it."""
    kinds = stems(label), stems(argument)
    return all(kinds) and kinds[0].isdisjoint(kinds[1])


def _said(prompt: Prompt) -> str:
    """With the model's earlier answers, to which "that one" may refer."""
    said = list(prompt.preamble.instructions)
    for message in prompt.messages:
        if message.role == "user" and not message.is_note:
            said.append(message.content)
        elif message.role == "assistant":
            said.append(final_words(Reply(text=message.content, attempts=message.calls)) or "")
    return "\n".join(said)


def _shown(row: Row) -> str:
    return ", ".join(f"{key}: {value}" for key, value in row.items())
