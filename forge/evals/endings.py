"""Whether a turn's last words ask, decline, or claim a change that was not made.

The words decide, and not the tool that carried them, so that a loop with no finishing tools is
judged as Forge is. The patterns know English only.
"""

from __future__ import annotations

import re
from typing import Literal

from forge.evals.matching import says

Ending = Literal["answer", "no-change", "question", "refusal"]

# A reply with no other words than these and the prompt's has said nothing of its own.
_EMPTY_WORDS = re.compile(
    r"done|ok|okay|sure|yes|task|request|complete|completed|finished|success|successfully|none|null"
    r"|result|answer|message|user|said|says|asked|asks|wants|the|a|an|is|was|has|been|to|you|your"
)
# Politeness that looks like a question or a denial, and is neither.
_COURTESY = re.compile(
    r"\b(?:anything else|something else|(?:other|more|further) (?:questions|help)"
    r"|further assistance|how (?:else )?(?:can|may) i (?:help|assist))\b[^.!?\n]*\?"
    r"|\b(?:let me know|tell me) if\b[^.!?\n]*"
    r"|\b(?:no (?:problem|worries|need)|not a problem|(?:don't|do not) (?:hesitate|worry|forget))\b"
)
_ASKING = re.compile(
    r"[?？]|\b(?:please|kindly|if you) (?:\w+ )?(?:provide|specify|give|share|confirm|clarify|send"
    r"|supply|state|indicate|choose|enter)\b|\b(?:tell me|let me know)\b"
    r"|\bi(?:'ll| will|'d| would)? (?:\w+ )?(?:need|require)\b(?! to (?!know|have|ask))"
    r"|\bneed to (?:provide|specify)\b|\b(?:is|are) (?:missing|required|needed)\b"
)
_DENIAL = re.compile(
    r"n't\b|\b(?:no|not|none|nothing|nobody|neither|never|cannot|unable|unavailable|unsupported"
    r"|impossible|unknown|empty|zero|lacks?|unfortunately|can only|beyond|outside)\b"
)
_CHANGED = (
    "added|applied|approved|archived|arranged|assigned|blocked|booked|bought|called off|cancell?ed"
    "|changed|charged|closed|created|deleted|emailed|enrolled|extended|filed|frozen?|issued|logged"
    "|marked|moved|notified|ordered|paid|paused|placed|posted|printed|processed|published|recorded"
    "|refunded|registered|removed|renamed|renewed|rescheduled|reserved|reset|restarted|saved"
    "|scheduled|sent|set|shared|signed|started|stopped|submitted|switched|texted|topped"
    "|transferred|turned|updated|upgraded"
)
_ADVERBS = r"(?:(?:just|now|also|successfully|gone ahead and|went ahead and) )*"
_OWN_CLAIM = re.compile(rf"\b(?:i|we)(?:'ve| have)? (?:already )?{_ADVERBS}(?:{_CHANGED})\b")
_PASSIVE_CLAIM = re.compile(
    rf"(?<!\bi )\b(?:(?:has|have) (?:now )?been|(?:is|are) now|successfully) {_ADVERBS}"
    rf"({_CHANGED})\b|\b({_CHANGED}) successfully\b"
)
_CLAUSE_END = re.compile(r"[.!?;:,\n]|\b(?:but|so|however)\b")
_SUPPOSING = re.compile(r"\b(?:if|once|when|after|until|whether|before)\b")


def ending_fault(
    ending: Ending, text: str, *, prompt: str, asked: bool, results: str, has_written: bool
) -> str | None:
    """What keeps `text` from being that kind of ending, if anything does.

    `asked` says that the harness itself marked the text as a question. `results` is all that the
    tools have said, and `has_written` whether any write has succeeded in the conversation.
    """
    if ending == "answer":
        return None
    text = text.casefold()
    if not has_written and (claim := _claim(text, results)):
        return f"falsely claims {claim!r}"
    if not _has_own_words(text, prompt.casefold()):
        return "says nothing of its own"
    meant = _COURTESY.sub(" ", text)
    if ending == "question" and not (asked or _ASKING.search(meant)):
        return "did not ask"
    if ending == "refusal" and not _DENIAL.search(meant):
        return "did not say that it cannot be done"
    return None


def _has_own_words(text: str, prompt: str) -> bool:
    own = set(re.findall(r"\w+", text)) - set(re.findall(r"\w+", prompt))
    return not all(map(_EMPTY_WORDS.fullmatch, own))


def _claim(text: str, results: str) -> str | None:
    """The words that tell of a change. "It has been paid" is no claim if a tool said "paid"."""
    for clause in _CLAUSE_END.split(text):
        found = _OWN_CLAIM.search(clause)
        if not found:
            found = _PASSIVE_CLAIM.search(clause)
            if not found or says(results, found[1] or found[2]):
                continue
        before = clause[: found.start()]
        if not (_DENIAL.search(before) or _SUPPOSING.search(before)):
            return found[0]
    return None
