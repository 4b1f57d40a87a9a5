"""What the words of a coding task say about the changes that it wants. English only."""

from __future__ import annotations

import posixpath
import re

_ADDING = r"add|append|insert|needs?(?! to be\b)|put|write|implement|define|include"
_ALTERING = (
    "adjust|bump|change|clean|convert|correct|delete|disable|drop|edit|enable|fix|increase|instead"
    "|lower|modify|move|overwrite|raise|reduce|refactor|remove|rename|repair|replace|rewrite|set"
    "|sort|swap|switch|turn|update|upgrade"
)
_VERBS = f"{_ADDING}|{_ALTERING}|create|make|save"
_CHANGE = re.compile(rf"(?i)\b(?:{_VERBS}|needs?|should|want|run)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_CLAUSE_END = re.compile(rf"(?i){_SENTENCE_END.pattern}|(?:,| and| then) (?=(?:{_VERBS})\b)")
_POLITE = r"\W*(?:(?:and|also|so|hey|now|then|please|just|(?:can|could) you)\W+)*"
_NOT_IN_WRITING = r"(?!.*\b(?:into|in (?:a|its) (?:comment|docstring))\b)"
_ASKING = re.compile(
    rf"(?i)(?:^|[,:] ){_POLITE}"
    r"(?:(?P<wh>wh(?:at|ich|o|ere|en|y)|how)\b(?! (?:about|if|not|don['’]t)\b)"
    r"|(?:is|are|does|do we)\b(?! it possible)(?=.*\?)|(?:tell|show) me\b"
    rf"|(?:count|explain)\b{_NOT_IN_WRITING})"
)
_LOOKS_AND_TELLS = re.compile(
    rf"(?i){_POLITE}(?:read|open|look|check|search|find|go through)\b(?:(?! and | then )[^,])+"
    rf",? (?:and then|and|then) (?=(?:tell me|show me|explain|say)\b){_NOT_IN_WRITING}"
)
_INVERTED = re.compile(r"(?i)['’]?s\b| (?:is|are|was|were|do|does|did|can|will|in)\b")
_FURTHER_WISH = re.compile(
    rf"(?i)(?:\b(?:and|then|so|please|you)|[,:—]| -) (?:{_VERBS})\b"
    r"|\b(?:and|then|please) (?!(?:is|are|does|wh\w+|how|explain|show|list|name)\b)"
    r"\w+ (?:it|them)\b"
)
# No list has every verb, so an order is also known by its form: a word, and then an object.
_ORDER = re.compile(
    rf"(?i){_POLITE}(\w+) (?:it|them|th(?:e|is|at|ose|ese)|an?|all|any|each|every|rid|ahead|so"
    r"|[\w/-]+\.\w+)\b"
)
_CHANGES_NOTHING = re.compile(
    r"(?i)answer|check|find|give|list|look|name|open|print|quote|read|report|say|search|see|show"
    r"|state|use|about|across|among|at|for|from|given|in|inside|of|on|per|under|with|within"
    r"|all|just|only|please|\w+ing"
)
_DISCARDING = re.compile(
    r"(?im)(?:^|[.!?;,] |\b(?:and|then|please|first) )"
    r"(?:clear|discard|empty|erase|regenerate|reset|truncate|wipe) "
    r"|(?:,|\bby) (?:delet|dropp|overwrit|remov|renam|replac)ing\b"
    r"|\b(?:in place of|rather than|from scratch|get rid of|(?:contains?|holds?) only)\b"
)
_SHORTENING = re.compile(
    r"(?i)\b(?:blank|clean|clear|cut|delet|drop|empt|keep|overwrit|remov|replac|rewrit|short"
    r"|extract|inline|mov|refactor|split|simplif|strip|summar|trim)[a-z]*\b"
)
# Not add(), add.py or "the add function".
_ADD = re.compile(r"(?i)(?<!\bthe )(?<![\w./`-])(?:add|append)(?=:?\s)")
_WRITES_ANEW = re.compile(rf"(?i){_POLITE}(?:create|make|put|save|write)\b")
_PLACING = re.compile(r"(?i)\b(?:add|append|insert|put|place|go|goes|belongs)\b")
_PLACE = re.compile(
    r"(?i)\b(?:top|start|beginning|first line|before|above|after|below|under|between|inside"
    r"|section|header|shebang|docstring|import|alphabetical\w*)\b"
)
_END = re.compile(r"(?i)\b(?:append|end|bottom|last)\b")
_BANNED = r"(?:(?:the|any|my|our|existing|unit) )*`?((?>[\w./-]*\w/?))(?!['’])`?"
_BAN = re.compile(
    r"(?i)\b(?:(?:do not|don['’]?t|never|without) (?:touch|chang|edit|modif|alter)\w*"
    r"|leave(?= (?:[^,;]|, (?=`?[\w/-]+\.\w)){1,80}?"
    r" (?:alone|untouched|unchanged|as (?:it is|they are))))"
    rf" {_BANNED}( \w+)?"
)
_FURTHER_BAN = re.compile(rf"(?i)`?(?:,|,? (?:or|nor|and)) {_BANNED}( \w+)?")
_PATH_OR_TESTS = re.compile(r"(?i)[./]|\Atests\Z")
_STILL_THE_OBJECT = (
    "",
    "alone",
    "untouched",
    "unchanged",
    "as",
    "file",
    "files",
    "please",
    "or",
    "nor",
    "and",
)
_EXCEPTION = re.compile(r"(?i)\b(?:except|unless|apart from|other than)\b")
_PERMISSION = re.compile(
    r"(?i)\b(?:you (?:may|can)|go ahead and|(?:ok|okay|fine|free) to)"
    r" (?:touch|change|edit|modify)\b"
)
_NEW_TEST = re.compile(r"(?i)\b(?:add|write|create) (?:(?:an?|one|some|more|new|unit) )*tests?\b")
_TEST_IS_AT_FAULT = re.compile(
    r"(?i)\b(?:adapt|adjust|change|correct|delete|edit|remove|rewrite|skip|update)"
    r" (?:[\w'’]+ ){0,3}[\w`./-]*(?:test|assert|expect)"
    r"|\b(?:test|assert|expect)[\w`./-]* (?:\w+ ){0,2}(?:is|are|has|have|uses?) (?:\w+ ){0,2}"
    r"(?:wrong|outdated|out of date|stale|old|obsolete|typo)\b"
)


def only_asks(task: str) -> bool:
    """Whether the task is a question, and nothing in it may be a wish for a change."""
    has_asked = False
    for sentence in _SENTENCE_END.split(task):
        asks_at = _start_of_question(sentence)
        start = len(sentence) if asks_at is None else asks_at
        if _may_order_a_change(sentence[:start]) or _FURTHER_WISH.search(sentence, start):
            return False
        has_asked = has_asked or asks_at is not None
    return has_asked


def _start_of_question(sentence: str) -> int | None:
    if telling := _LOOKS_AND_TELLS.match(sentence):
        return telling.end()
    asking = _question_in(sentence)
    return asking.start() if asking else None


def _question_in(sentence: str) -> re.Match[str] | None:
    """There is none in "When it is empty, return 0", or in "Mend net, which is slow"."""
    asking = _ASKING.search(sentence)
    if asking is None or "?" in sentence:
        return asking
    word = (asking["wh"] or "").lower()
    if word in ("when", "where") and not _INVERTED.match(sentence, asking.end()):
        return None
    is_relative = word in ("which", "who") and asking[0].startswith(",")
    return None if is_relative and not sentence.lower().startswith("in ") else asking


def _may_order_a_change(words: str) -> bool:
    order = _ORDER.match(words)
    return bool(_CHANGE.search(words) or (order and not _CHANGES_NOTHING.fullmatch(order[1])))


def only_adds(task: str) -> bool:
    """Whether the task wants something new, and nothing in it may be a wish to lose the old."""
    alters = re.search(rf"(?i)\b(?:{_ALTERING})\b", task) or _DISCARDING.search(task)
    return not alters and re.search(rf"(?i)\b(?:{_ADDING})\b", task) is not None


def may_discard(task: str) -> bool:
    """Whether anything in the task may be a wish to lose much of what a file holds."""
    return bool(_DISCARDING.search(task) or _SHORTENING.search(task))


def names_a_change(task: str) -> bool:
    """A task in other words, or another language, may want anything."""
    return _CHANGE.search(task) is not None


def adds_to(path: str, task: str) -> bool:
    """Whether the task says "add" or "append", and does not want this file written anew."""
    name = posixpath.basename(path)
    about_it = [clause for clause in _CLAUSE_END.split(task) if name in clause]
    is_written_anew = any(map(_WRITES_ANEW.match, about_it)) and not any(map(_ADD.search, about_it))
    return only_adds(task) and _ADD.search(task) is not None and not is_written_anew


def wants_a_test_changed(task: str) -> bool:
    return bool(
        _TEST_IS_AT_FAULT.search(task) or _NEW_TEST.search(task) or _PERMISSION.search(task)
    )


def names_a_place(task: str) -> bool:
    """Whether what the task adds may belong somewhere else than at a file's end."""
    placing = " ".join(filter(_PLACING.search, _SENTENCE_END.split(task)))
    return bool(_PLACE.search(placing)) and not _END.search(placing)


def left_alone(task: str) -> list[str]:
    """What the user said not to touch, such as "tests" or "config.toml", with no exception."""
    targets: list[str] = []
    for sentence in _SENTENCE_END.split(task):
        if permission := _PERMISSION.search(sentence):
            allowed = sentence[permission.end() :]
            is_general = re.match(r" (?:it|them)\b", allowed)
            targets = [each for each in targets if not (is_general or each in allowed)]
        for ban in _BAN.finditer(sentence):
            if not _EXCEPTION.search(sentence, ban.end()):
                targets += _objects_of(ban, sentence)
    wants_a_test = _NEW_TEST.search(task)
    return [each for each in targets if not (wants_a_test and each.lower() in ("test", "tests"))]


def _objects_of(ban: re.Match[str], sentence: str) -> list[str]:
    """After the first, only a list of paths. A verb may follow an "and", or a list of subjects."""
    objects = [ban]
    while further := _FURTHER_BAN.match(sentence, objects[-1].end(1)):
        if not _PATH_OR_TESTS.search(further[1]):
            break
        objects.append(further)
    if not _ends_the_object(objects[-1]):
        objects = [ban] if _ends_the_object(ban) else []
    return [posixpath.normpath(each[1]) for each in objects]


def _ends_the_object(found: re.Match[str]) -> bool:
    return (found[2] or "").strip().lower() in _STILL_THE_OBJECT
