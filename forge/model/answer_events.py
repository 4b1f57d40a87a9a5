"""The answer as deltas, whether a model gives it in a finishing call or as plain text."""

from __future__ import annotations

import json
from collections.abc import Callable

from forge._support.regexes import regex
from forge.events import AnswerDelta, Emit
from forge.messages import ANSWER_ARGUMENTS, Chunk, Reason, Reply, Result

_ANSWERED = (*ANSWER_ARGUMENTS, Reason.TEXT)
# What more text may yet change: half of a surrogate pair, or a token that may be a defused one.
_UNDECIDED = regex(r"\ufffd\Z|(?<=[<\[\]])·[^>\]]{0,80}\Z")
# Until one of these is written, a reply that must be a call is not worth a look.
_FINISHING_NAME = regex("(?i)completion|question|converse")
_LONGEST_NAME = 10
# Each look reads the reply anew, so they grow rarer: 32 characters apart at 4,000, 512 at 16,000.
_SPACING = 2**19
# JSON costs far more to read than text, so it has to grow by this part of its size.
_JSON_GROWTH = 16


class AnswerEvents:
    """Follows the replies of one turn. Once it is settled, its deltas add up to the answer.

    `takes_any_text` says that the next reply is the answer even if it should have been a call.
    """

    def __init__(self, emit: Emit) -> None:
        self.takes_any_text = False
        self._emit = emit
        self._shown = ""
        self._takes_text = False
        self._may_answer = False
        self._recent = ""
        self._is_ruled_out = False
        self._size = 0
        self._next_look = 0

    def begin(self, takes_text: bool) -> None:
        """A request is sent. If another came before it in this step, a retry has voided that."""
        self._shown = ""
        self._takes_text = takes_text or self.takes_any_text
        self._may_answer = self._takes_text
        self._recent = ""
        self._is_ruled_out = False
        self._size = 0
        self._next_look = 0

    def see(self, chunk: Chunk, read_so_far: Callable[[], Reply]) -> None:
        written = len(chunk.text) + len(chunk.call_delta[1] if chunk.call_delta else "")
        self._size += written
        if not self._may_answer:
            self._recent = self._recent[-_LONGEST_NAME:] + chunk.text
            self._may_answer = bool(chunk.call_delta or _FINISHING_NAME.search(self._recent))
        is_due = written and self._size >= self._next_look
        if is_due and self._may_answer and not self._is_ruled_out:
            self._next_look = self._size + self._size**2 // _SPACING
            self._follow(read_so_far())

    def end(self, reply: Reply) -> None:
        """The reply is whole, or else empty because the request failed."""
        if reply.attempts or reply.text:
            self._follow(reply)
        else:
            self._show("")

    def settle(self, ending: Result | None) -> None:
        """Complete the answer, or take it back if the step has not ended the task with one."""
        self._show(ending.text if ending and ending.reason in _ANSWERED else "")
        self._shown = ""

    def _follow(self, reply: Reply) -> None:
        self._is_ruled_out = any(call.name not in ANSWER_ARGUMENTS for call in reply.attempts)
        if self._is_ruled_out:  # No turn ends in a reply that also has other calls.
            self._show("")
            return
        text = _UNDECIDED.sub("", self._answer_in(reply))
        if not self._shown.startswith(text):
            self._show(text)

    def _answer_in(self, reply: Reply) -> str:
        if not reply.attempts:
            return reply.text if self._takes_text else ""
        call = reply.attempts[0]
        value = call.arguments.get(ANSWER_ARGUMENTS[call.name])
        if isinstance(value, dict | list):
            self._next_look = max(self._next_look, self._size + self._size // _JSON_GROWTH)
            # Spelt as the result's text will be, and without what closes the unfinished parts.
            return json.dumps(value, ensure_ascii=False, default=str).rstrip('"]}')
        return value.rstrip("\r\n") if isinstance(value, str) else ""

    def _show(self, answer: str) -> None:
        if answer == self._shown:
            return
        if self._shown and answer.startswith(self._shown):
            self._emit(AnswerDelta(answer[len(self._shown) :]))
        else:
            self._emit(AnswerDelta(answer, reset=True))
        self._shown = answer
