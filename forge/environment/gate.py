"""Deciding which of a reply's calls may run, when one may wait for approval after the turn ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from forge._support.logs import log
from forge.environment.approval import declined
from forge.environment.calling import UNKNOWN_EFFECT, AdmittedCall, Caller, copied, effect_of
from forge.events import Emit
from forge.memory.suspension import Suspension
from forge.messages import LOOP_BREAKING, Reason, Result, ToolCall, to_plain
from forge.tools.tool import ToolContext


class Gate:
    """Settles whether a call may run before its start is stored, so a held call has not begun.

    Without `may_hold`, the gate only honours what an earlier turn held.
    """

    def __init__(
        self,
        caller: Caller,
        suspension: Suspension,
        context_for: Callable[[str], ToolContext],
        emit: Emit,
        *,
        may_hold: bool,
    ) -> None:
        self._caller = caller
        self._suspension = suspension
        self._context_for = context_for
        self._emit = emit
        self._may_hold = may_hold
        self._verdicts: dict[str, AdmittedCall | Exception] = {}
        self._held: list[ToolCall] = []

    async def holds(self, call: ToolCall) -> bool:
        """Whether the call must wait. If not, `admitted` has the verdict on it."""
        if call.name in LOOP_BREAKING:
            return False
        if self._suspension.is_undecided(call.id):
            return True
        try:
            verdict = await self._admit(call)
        except Exception as error:
            self._verdicts[call.id] = error
            return False
        if verdict is not None:
            self._verdicts[call.id] = verdict
        return verdict is None

    def admitted(self, call: ToolCall) -> AdmittedCall:
        """Raises what kept the call from running."""
        verdict = self._verdicts[call.id]
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    async def suspend(self, later: Sequence[ToolCall]) -> Result:
        """The turn's ending, with the calls that are newly held. `later` follow the one that waits.

        They are looked at now, so that one person can decide on the whole reply at once.
        """
        if self._held:
            for call in later:
                if call.id not in self._suspension.held:
                    await self.holds(call)
        for call in self._held:
            log("policy", decision="suspend", tool=call.name, call_id=call.id)
        return Result("Waiting for approval.", Reason.APPROVAL, pending=tuple(self._held))

    async def _admit(self, call: ToolCall) -> AdmittedCall | None:
        decision = self._suspension.decisions.get(call.id)
        if decision is not None and decision is not True:
            raise declined(decision)
        tool, prepared = await self._caller.prepare(call, self._context_for(call.id))
        if decision is True:  # The hooks could still refuse it, but no longer change it.
            prepared = self._suspension.as_shown(call.id)
            tool = self._caller.check(prepared)
        effect = UNKNOWN_EFFECT
        for approval in self._caller.approvals:
            effect = await effect_of(tool, copied(prepared))
            if approval.decide(prepared.name, effect) == "ask":
                if decision is True:
                    continue
                if self._may_hold:
                    self._held.append(
                        ToolCall(prepared.name, to_plain(prepared.arguments), call.id)
                    )
                    return None
            await approval.require(copied(prepared), effect, self._emit)
        return AdmittedCall(tool, prepared, effect)
