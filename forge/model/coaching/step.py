"""One step of a coached model: it is asked until a reply passes, or too many were refused."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from attrs import evolve

from forge._support.tokens import message_tokens
from forge.events import Emit, RetryEvent, WarningEvent
from forge.messages import Message, Reason, Reply, Request
from forge.model.coaching.coach import MOST_REFUSALS, Coach
from forge.model.coaching.conversation import final_words, may_write, tool_named
from forge.model.coaching.reply_watch import ReplyWatch
from forge.model.coaching.technique import Objection
from forge.model.coaching.words import is_general, seems_to_act
from forge.prompts import advice
from forge.prompts.prompt import Prompt

Ask = Callable[[Request, Prompt, ReplyWatch | None], Awaitable[Reply]]
"""Shows the model a prompt, with the request's settings. The watch may stop its reply."""
Consult = Callable[[Request, Prompt], Awaitable[str]]
"""The same for a few words of text, which nobody else sees."""

_HELD_BACK = "Calls left out of this reply, as repeats or until results are in: {count}."
_ABANDONED = "Stopped after three refused replies. {reason} That call did not run."


async def coached_reply(
    coach: Coach, request: Request, prompt: Prompt, ask: Ask, consult: Consult, emit: Emit
) -> Reply:
    shown = coach.prepare(prompt)
    if request.tool_choice == "none" or not coach:
        return await ask(request, shown, ReplyWatch(coach, prompt) if coach else None)
    feedback: list[Message] = []
    has_objected = False
    may_only_look = False
    refusals = coach.refusals_in(prompt)
    prompt = evolve(prompt, refused_earlier=tuple(refusals))
    attempt = 1
    watch = ReplyWatch(coach, prompt)
    reply = await ask(request, shown, watch)
    usage = reply.usage  # Only the first prompt is the caller's own.
    while True:
        judged = _with_tools_of(reply, prompt)
        unchosen = _unchosen_act(reply, judged) if may_only_look else None
        refusal = unchosen or watch.objection
        verdict = refusal or coach.review(reply, judged, only_refusals=has_objected)
        while isinstance(verdict, Reply) and (inquiry := coach.inquire(verdict, prompt)):
            question = Message("user", inquiry.question, is_note=True)
            shown = coach.prepare(evolve(prompt, messages=(*prompt.messages, question)))
            verdict = inquiry.judge(await consult(request, shown)) or verdict
        if isinstance(verdict, Reply):
            if (held_back := len(reply.attempts) - len(verdict.attempts)) > 0:
                emit(WarningEvent(_HELD_BACK.format(count=held_back)))
            return evolve(verdict, usage=usage)
        if verdict.refused:
            prompt = evolve(prompt, refused=(*prompt.refused, verdict.refused))
            refusals.append(verdict.refused)
            if len(refusals) == MOST_REFUSALS:
                text = _ABANDONED.format(reason=verdict.reason)
                return Reply(text=text, usage=usage, ending=Reason.LOOP)
        else:
            has_objected = True
            may_only_look = verdict.only_to_look
        emit(RetryEvent(attempt, 0.0, verdict.reason))
        attempt += 1
        feedback += _feedback(reply, verdict)
        messages = (*prompt.messages, *feedback)
        shown = coach.prepare(evolve(prompt, messages=messages, thought_first=verdict.wants_words))
        if prompt.refused and len(refusals) + 1 == MOST_REFUSALS:  # One more would end the turn.
            writes = frozenset(tool.name for tool in request.tools if may_write(tool))
            shown = evolve(shown, withheld=writes)
        watch = ReplyWatch(coach, prompt)
        reply = await ask(_with_room_for(feedback, request), shown, watch)


def _unchosen_act(reply: Reply, prompt: Prompt) -> Objection | None:
    """By the first call, as later ones wait for that one's result. A shell can also look."""
    tool = tool_named(reply.attempts[0].name, prompt) if reply.attempts else None
    if tool is None or not (may_write(tool) and seems_to_act(tool)) or is_general(tool):
        return None
    return Objection(
        reason=f"The model called {tool.name}, though it was only sent back to look.",
        advice=advice.ONLY_LOOK,
        refused=tool.name,
        wants_words=True,
    )


def _with_tools_of(reply: Reply, prompt: Prompt) -> Prompt:
    """A call to a tool that was not shown is judged like any other."""
    names = {call.name for call in reply.attempts}
    called = tuple(tool for tool in prompt.unshown if tool.name in names)
    return evolve(prompt, preamble=evolve(prompt.preamble, tools=prompt.preamble.tools + called))


def _feedback(reply: Reply, objection: Objection) -> list[Message]:
    """The advice, after the words that it is about. A call is never shown: it would be copied."""
    note = Message("user", objection.advice, is_note=True)
    words = None if objection.refused or objection.wants_words else final_words(reply)
    return [Message("assistant", words), note] if words else [note]


def _with_room_for(feedback: list[Message], request: Request) -> Request:
    """The request's limit may be all the room that the window had left."""
    if request.max_tokens is None:
        return request
    left = request.max_tokens - 2 * sum(map(message_tokens, feedback))
    return evolve(request, max_tokens=max(left, request.max_tokens // 2, 1))
