"""The ways in which models write calls. Models mix them, so any wrapper may hold any of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from attrs import field, frozen

from forge._support.regexes import regex
from forge.protocol.reading.cursor import NAME, Cursor, Wrappers, WrittenCall
from forge.protocol.reading.elements import PREFIX
from forge.protocol.reading.objects import KEYS, read_objects
from forge.protocol.reading.pythonic import read_pythonic
from forge.protocol.reading.tagged import read_tagged


@frozen
class Dialect:
    """`head` matches the start of a call, with the tool in its group `name`; `read` goes on.

    `opens` and `closes` match the tokens around calls. `alone` finds a call that has no wrapper,
    which counts only if it names a known tool, unless the dialect is `unmistakable`.
    """

    name: str
    head: re.Pattern[str] = field(converter=regex)
    read: Callable[[Cursor, re.Match[str]], Iterator[WrittenCall]] = read_tagged
    opens: str = field(default="", kw_only=True)
    closes: str = field(default="", kw_only=True)
    alone: str = field(default="", kw_only=True)
    unmistakable: bool = field(default=False, kw_only=True)


_TOOL = rf"(?P<name>{NAME})"

# <tool><tool_name>f</tool_name><arguments><a>1</a></arguments></tool>
XML = Dialect(
    "XML",
    r"(?=<(?:tool_name|server_name|name|arguments)>)",
    opens=r"<tool>|<use_mcp_tool>|<tool_use>",
    closes=r"</tool\s*>|</use_mcp_tool>|</tool_use>",
    alone=r"<(?:tool|server)_name>",
)

# <tool>{"tool_name": "f", "arguments": {}}</tool>; Hermes and Llama say "name" in their wrappers.
JSON = Dialect(
    "JSON",
    r"(?=\{|\[\s*+(?:\{|\Z))",
    read_objects,
    opens=r"<tool_calls?>|<tools>|<function_call>|<TOOLCALL>|<\|python_tag\|>|<\|tool_call\|>"
    r"|<\|START_ACTION\|>",
    closes=r"</tool_calls?>|</tools>|</function_call>|</TOOLCALL>|<\|END_ACTION\|>",
    # Any quoted key, so that data is passed over whole, with the examples of calls inside it.
    alone=rf"""(?:\[\s*+)?\{{\s*+(?:"\w{{1,40}}"|'?(?:{"|".join(KEYS)})'?)\s*+:""",
)

# <function=f><parameter=a>1</parameter></function>; Llama puts JSON inside.
QWEN = Dialect(
    "Qwen",
    rf"""<?function\s*=\s*["']?{_TOOL}["']?\s*+(?:>|(?=[{{<]))""",
    opens=r"<seed:tool_call>",
    closes=r"</function>|</seed:tool_call>",
    alone=r"<function\s?=",
    unmistakable=True,
)

# <invoke name="f"><parameter name="a">1</parameter></invoke>, also MiniMax and DeepSeek's DSML.
INVOKE = Dialect(
    "invoke",
    rf"""<{PREFIX}(?:invoke|function|tool|tool_call)\s+name\s*=\s*["']?{_TOOL}["']?\s*(?P<empty>/?)>""",
    opens=rf"<{PREFIX}function_calls>|<invoke>|<minimax:tool_call>|<｜DSML｜tool_calls>",
    closes=rf"</{PREFIX}(?:invoke|function_calls)>|</minimax:tool_call>|</｜DSML｜tool_calls>",
    alone=rf"<{PREFIX}invoke\s+name|<tool(?:_call)?\s+name",
    unmistakable=True,
)

# <|channel|>commentary to=functions.f <|constrain|>json<|message|>{}<|call|>, or without tokens.
_CHANNEL = r"(?:<\|channel\|>)?(?:commentary|analysis)\s*+"
HARMONY = Dialect(
    "harmony",
    rf"(?:assistant\s*+)?(?:{_CHANNEL})?to={_TOOL}\s*+(?:{_CHANNEL})?"
    r"(?:<\|constrain\|>\s*+)?(?:json|code)?\s*+(?:<\|message\|>)?",
    opens=r"<\|start\|>(?=assistant\s?(?:to=|<\|channel\|>\w{1,12} to=))"
    r"|<\|channel\|>(?=\w{1,12} to=)",
    closes=r"<\|call\|>",
    alone=r"(?:assistant ?)?(?:commentary|analysis) to=|to=functions\.",
)

# <|tool▁call▁begin|>f<|tool▁sep|>{}, in wide bars; V3 has function<|tool▁sep|>f and a fence.
_SEPARATOR = "<[｜|]tool▁sep[｜|]>"
DEEPSEEK = Dialect(
    "DeepSeek",
    rf"(?:function{_SEPARATOR}|(?={NAME}{_SEPARATOR})){_TOOL}(?:{_SEPARATOR})?",
    opens=r"<[｜|]tool▁calls?▁begin[｜|]>",
    closes=r"<[｜|]tool▁calls?▁end[｜|]>",
)

# <|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>{}<|tool_call_end|>
KIMI = Dialect(
    "Kimi",
    rf"{_TOOL}(?::\d+\s*+(?=\{{)|(?::\d+)?\s*+<\|tool_call_argument_begin\|>)",
    opens=r"<\|tool_calls?_(?:section_)?begin\|>",
    closes=r"<\|tool_calls?_(?:section_)?end\|>",
    alone=r"functions\.",
)

# <|tool_call>call:f{a:<|"|>text<|"|>}<tool_call|>
GEMMA = Dialect(
    "Gemma",
    rf"call:{_TOOL}(?=[ ]?[{{<]|\Z)",
    opens=r"<\|tool_call>|<start_function_call>",
    closes=r"<tool_call\|>|<end_function_call>",
    alone=r"call:",
)

# [TOOL_CALLS]f[ARGS]{}
MISTRAL = Dialect(
    "Mistral",
    rf"{_TOOL}\s*+(?:(?:\[CALL_ID\]\w*+)?\[ARGS\]|(?=\{{))",
    opens=r"\[TOOL_CALLS\]",
)

# [f(a=1), g()]
PYTHONIC = Dialect(
    "pythonic",
    rf"(?=(?:\[\s*+)?{NAME}\()",
    read_pythonic,
    opens=r"<\|tool_call_start\|>|<\|python_start\|>",
    closes=r"<\|python_end\|>",
)

# <tool_call>f<arg_key>a</arg_key><arg_value>1</arg_value></tool_call>
GLM = Dialect("GLM", rf"{_TOOL}(?=\s*+(?:<(?:arg_key>|/tool|parameter|arguments>)|\w+</arg_key>))")

# <f><a>1</a></f>
NAME_AS_TAG = Dialect("tool name as tag", rf"<{_TOOL}\s*(?P<empty>/?)>", alone=rf"<{NAME}\s?/?>")

# The first head that matches wins, so the loosest come last.
DIALECTS = (
    *(XML, JSON, QWEN, INVOKE, HARMONY, DEEPSEEK, KIMI),
    *(GEMMA, MISTRAL, PYTHONIC, GLM, NAME_AS_TAG),
)

WRAPPERS = Wrappers(
    regex("|".join(dialect.opens for dialect in DIALECTS if dialect.opens)),
    regex("|".join(dialect.closes for dialect in DIALECTS if dialect.closes)),
)
