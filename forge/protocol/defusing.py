"""Keeping text from acting as a call, a result frame or a chat turn, in a way that can be undone.

A dot goes after the first character of each such token: <·tool>. A token that already has dots
gets one more, so `restore` always gives back the original. A backslash would not do, as regular
expressions for these very tokens have them.
"""

import re

from forge._support.regexes import regex

_DOT = "·"
_AFTER_ANGLE = (
    r"/?tool(?:\s*+>|\s++name)",
    r"\s?/?\s?(?i:tool_(?:results?|response|calls?|use)|function_(?:results?|calls?))(?![\w.(-])",
    r"/?(?:tools|use_mcp_tool|TOOLCALL|think|s|bos|eos|sop|eop|extra_id_\d+|SPECIAL_\d+)>",
    r"function\s?=|(?:\w{1,20}:)?(?:invoke\s+name|function_calls>)|/?(?:seed|minimax):\w+>",
    r"(?:start|end)_(?:of_\w+|function_\w+)>|</?SYS>>|(?:beginning_of_sentence|end_of_sentence)>",
    r'\|(?:[\w:./-]{2,64}\|?|"\|)>|\w{2,64}\|>|/?｜[\w▁]{1,64}｜',
)
_AFTER_BRACKET = (
    r"/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_(?:CALLS|RESULTS|CONTENT)|THINK|gMASK)\]"
    r"|e~\[|\|\w{2,32}\|\]"
)


def _tokens(dots: str) -> re.Pattern[str]:
    """Matches a token's first character, and any `dots` after it."""
    rests = {"<": "|".join(_AFTER_ANGLE), r"\[": _AFTER_BRACKET, r"\]": r"~!?b[\[\]]"}
    return regex("|".join(rf"{first}{dots}(?={_DOT}*+(?:{rest}))" for first, rest in rests.items()))


_PLAIN = _tokens("")
_DOTTED = _tokens(_DOT)


def defuse(text: str) -> str:
    return _PLAIN.sub(rf"\g<0>{_DOT}", text)


def restore(text: str) -> str:
    """Undo `defuse`, in text that the model may have copied from its prompt."""
    return _DOTTED.sub(lambda token: token[0][0], text) if _DOT in text else text
