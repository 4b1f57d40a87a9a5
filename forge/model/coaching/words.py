"""What the words of a task and of a tool's name and description suggest. These are guesses.

They know English. None is ever a reason to run a call that the model has not made.
"""

from __future__ import annotations

import re

from forge._support.regexes import regex
from forge.messages import ToolSpec

LONGEST_TASK = 1000
"""In a longer task, such as one with a file attached, a single word means little."""
EACH = regex(r"(?i)\b(?:all|every\w*|each|any\w*|those|them|these)\b")
NEGATION = regex(r"(?i)n['’]t\b|\b(?:not|never|dont|avoid|without|no need)\b")
UNFINISHED = regex(r"(?i)pending|running|progress|processing|queued|waiting|not (?:yet|ready)")

_WORD = regex(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_ENDING = regex(r"(?:ing|ed|es|e|s)$")
_PLURAL = regex(r"\w+[^su]s")
_CLAUSE_END = regex(r"[.;!?](?:\s|$)|\n|,? (?:and )?then\b|,? (?:and|but) (?!again|over)")
_ACTS = """
    accept activate add adjust allow announce append apply approve assign cancel confirm create
    deactivate delete deliver deny destroy disable discard dismiss dispense donate enable enrol
    enroll erase escalate execute extend fix hide insert install lend modify notify postpone promote
    publish reassign reject remind remove rename renew reopen replace reschedule resolve retire
    revoke sell send submit subscribe suspend terminate unassign unblock uninstall unlock unmute
    unpin unpublish unsubscribe waive withdraw
"""
# A name that opens with one of these may be a noun, as in order_history.
_ACTS_OR_NOUNS = """
    alert archive award ban bill block book buy call change charge clear close commit complete copy
    credit debit deploy deposit dispatch drop edit email flag forward freeze grant hire invite issue
    kill launch lock log mail make mark merge message move mute order pause pay pin place play post
    print purchase purge push put raise reboot record redirect refill refund register release rent
    reorder reply request reserve reset restart restock restore resume run save schedule set share
    ship sign start stop switch tag text toggle transfer turn update upgrade upload void wipe write
"""
_READS = """
    a an browse calculate compute count describe fetch find get gives inspect is list look lookup
    ping poll query read retrieve return returns search see show tell the view
    all current every how latest this upcoming what when where whether which who
"""
_ONLY_VERBS = frozenset(_ACTS.split())
_ACT_VERBS = _ONLY_VERBS | frozenset(_ACTS_OR_NOUNS.split())
_READ_VERBS = frozenset(_READS.split())
_GENERAL_VERBS = frozenset({"shell", "run", "execute", "exec", "call", "request", "spawn", "ask"})
_FILLERS = frozenset({"the", "and", "for", "from", "has", "been", "that", "not", "its", "with"})
# With no description, or one that only spells it out, such a name opens with a noun.
_ABOUT_A_THING = regex(
    r"(?:book|mail|order|purchase|refund|schedule|transfer)"
    r" (?:details|history|info|lookup|search|status)"
)
_NOUN_PHRASE = regex(
    r"\w+['’]s? |(?!Dispose)\w+ of |\w+,? (?!(?:an?|the|all|one|it|rid|out|then) )(?:\w+ ){1,4}of "
)
_ORDER = regex(r"(?!All )[A-Z][a-z]+(?<!s)(?<!ing) (?:an?|the|one) ")  # "Water a field."
_DOES = regex(r"[A-Z][a-z]+s (?:an?|the|one) ")  # "Waters a field."
_FACTS = frozenset({"status", "state", "result", "info", "progress", "details"})
_LOOKING = frozenset({"check", "get", "index", "list", "lookup", "search"})


def words_of(text: str) -> list[str]:
    """In lower case, with snake_case and camelCase taken apart."""
    return [word.lower() for word in _WORD.findall(text)]


def stems(text: str) -> set[str]:
    return {_stem(word) for word in words_of(text) if len(word) > 2}


def stems_and_digits(text: str) -> set[str]:
    return stems(text) | set(re.findall(r"\d+", text))


def stems_of(tool: ToolSpec) -> set[str]:
    return stems(f"{tool.name} {tool.description}") - _FILLERS


def is_an_act(verb: str) -> bool:
    """Whether a verb, in any regular form, stands for a change."""
    stem = _stem(re.sub("ied$", "y", verb))
    return any(stem == _stem(act) for act in _ACT_VERBS)


def clauses(text: str) -> list[str]:
    return [clause for clause in _CLAUSE_END.split(text) if clause.strip()]


def is_named(tool: ToolSpec, text: str) -> bool:
    """Whether the text has the verb of the tool's name, or of its description."""
    return not stems(text).isdisjoint(map(_stem, _verbs(tool)))


def is_about(tool: ToolSpec, text: str) -> bool:
    """Whether the text has the tool's verb, or any word of its name."""
    return is_named(tool, text) or not stems(text).isdisjoint(stems(tool.name) - _FILLERS)


def seems_to_read(tool: ToolSpec) -> bool:
    name = words_of(tool.name)
    verbs = _verbs(tool)
    if verbs[0] == "check":
        return name[1:2] not in (["in"], ["out"])
    if _ABOUT_A_THING.fullmatch(" ".join(name)) and words_of(tool.description)[:2] in ([], name):
        return True
    if verbs[-1] in _ACT_VERBS or verbs[0] == "return":  # As in return_book.
        return False
    if _is_named_as_an_act(tool):
        return False
    if not (_READ_VERBS.isdisjoint(verbs) and _FACTS.isdisjoint(name)):
        return True
    if name[1:] and name[-1] in _LOOKING and not any(map(is_an_act, name)):
        return True  # As in customs_check.
    return _opens_with_a_noun(tool)


def seems_to_act(tool: ToolSpec, *, by_known_verb: bool = False) -> bool:
    """By a known verb, or else by a description that is an order or opens as the name does."""
    if tool.read_only or seems_to_read(tool):
        return False
    verbs = _verbs(tool)
    if verbs[0].endswith("s") and verbs[0][:-1] in _ACT_VERBS and verbs[-1] not in _ACT_VERBS:
        return False  # A name such as `orders` is a noun.
    if verbs[-1].removesuffix("s") in _ACT_VERBS or verbs[0] == "check":  # As in check_in.
        return True
    if _is_named_as_an_act(tool):
        return True
    is_an_order = bool(_ORDER.match(tool.description) or _DOES.match(tool.description))
    if is_an_order and verbs[0] in _ACT_VERBS:
        return True
    return not by_known_verb and (is_an_order or verbs[1:] == verbs[:1])


def is_general(tool: ToolSpec) -> bool:
    """Whether what it does depends on its arguments or on the workspace, as with a shell."""
    return not _GENERAL_VERBS.isdisjoint(_verbs(tool))


def _is_named_as_an_act(tool: ToolSpec) -> bool:
    """As notify_owner is, though its description may open with "Tell" or "Show"."""
    name = words_of(tool.name)
    return _verbs(tool)[0] in _ONLY_VERBS and name[-1] not in _FACTS | _LOOKING


def _opens_with_a_noun(tool: ToolSpec) -> bool:
    """As in `guests`, or "Opening hours of a shop": it says what it gives, and names no act."""
    first = words_of(tool.description)[:1]
    name = words_of(tool.name)
    if not first or any(map(is_an_act, [*first, *name])):
        return False
    if len(name) == 1 and _PLURAL.fullmatch(name[0]) and not _DOES.match(tool.description):
        return not _ORDER.match(tool.description)
    is_own_verb = first[0] in name and not first[0].endswith(("s", "ing"))
    return not is_own_verb and _NOUN_PHRASE.match(tool.description) is not None


def _verbs(tool: ToolSpec) -> list[str]:
    """The first word of the name, and of the description if there is one."""
    name = words_of(tool.name.rpartition("__")[2]) or [tool.name]
    return [name[0], *words_of(tool.description)[:1]]


def _stem(word: str) -> str:
    stem = _ENDING.sub("", word)
    if len(stem) < 3:
        return word
    return stem[:-1] if len(stem) > 3 and stem[-1] == stem[-2] else stem
