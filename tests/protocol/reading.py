"""The tools and model-written cases that the parser's tests share, and short ways to read."""

import json
from pathlib import Path

from hypothesis import strategies as st

from forge.protocol import parse_reply
from forge.protocol.catalog import Catalog
from forge.protocol.parser import ReplyParser

HERE = Path(__file__).parent
TOOLS = json.loads((HERE / "tools.json").read_text(encoding="utf-8"))
CASES = list(map(json.loads, (HERE / "cases.jsonl").read_text(encoding="utf-8").splitlines()))
CATALOG = Catalog(TOOLS)

FRAGMENTS = [
    *"<>&\"'\\{}[](),:` \n\r\t·",
    *("<tool>", "</tool>", "<tool_call>", "</tool_call>", "<arguments>", "</arguments>"),
    *("<tool_name>shell</tool_name>", "<command>", "</command>", "<a>", "</a>", "</b>"),
    *("<![CDATA[", "]]>", "&amp;", "&#10;", "```", "\n```\n", "<think>", "</think>"),
    *("<tool_result>", "</tool_result>", "<|im_end|>", "<·|im_end|>", "\nObservation:"),
    *("<function=shell>", "<parameter=command>", "</parameter>", "</function>", "[TOOL_CALLS]"),
    *('{"name": "shell", "arguments": ', '{"command": "ls"}', "list_tasks", "null", "12", "x"),
]
texts = st.text(max_size=8) | st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)


def read(text, finish_reason="stop", **options):
    return parse_reply(text, TOOLS, finish_reason, **options)


def stream(text, size=4, finish_reason="stop", **options):
    """Feed the text as a provider would, until it is settled. Gives reply, chunks and parser."""
    parser, shown = ReplyParser(CATALOG, **options), []
    for start in range(0, len(text), size):
        shown += parser.feed(text[start : start + size])
        if parser.settled:
            break
    return parser.finish(finish_reason), shown, parser


def calls_of(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def text_of(chunks):
    return "".join(chunk.text for chunk in chunks)
