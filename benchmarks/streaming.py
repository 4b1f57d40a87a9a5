"""CPU time to read a large reply as it streams, and how that grows at ten times the size.

Large calls go through the parser alone and through `DefaultAgent`. Hostile replies, which repeat
a tag or never close one, go through the parser, whole and streamed.

    python benchmarks/streaming.py [--call-bytes 1000000] [--hostile-bytes 100000] [--only NAME]
"""

import argparse
import json
import sys
import time
from functools import partial

from forge import DefaultAgent, ToolResult, tool
from forge.protocol import ReplyLimits, parse_reply
from forge.protocol.catalog import Catalog
from forge.protocol.parser import ReplyParser
from forge.providers import ScriptedProvider

CHUNK = 4
LIMITS = ReplyLimits(max_bytes=2**30)
CONTENT = "<tool><tool_name>write_file</tool_name><arguments><path>a</path><content>"
STRING = '<tool>{"tool_name": "write_file", "arguments": {"path": "a", "content": '
CALLS = {
    "XML": lambda code: f"{CONTENT}{code}</content></arguments></tool>",
    "CDATA": lambda code: f"{CONTENT}<![CDATA[{code}]]></content></arguments></tool>",
    "JSON": lambda code: f"{STRING}{json.dumps(code)}}}}}</tool>",
}
# A start, and what is repeated after it. Each # becomes a count, or the reply would be a loop.
HOSTILE = {
    "openers": ("", "<tool>"),
    "openers in prose": ("", "a# <tool> "),
    "empty calls": ("", "<tool>#</tool>"),
    "names": ("", "<tool><tool_name>#"),
    "unclosed calls": ("", CONTENT + "#"),
    "distinct calls": ("", CONTENT + "#</content></arguments></tool>"),
    "unclosed values": (CONTENT, "<content>"),
    "value closers": (CONTENT, "</content> #"),
    "call closers": (CONTENT, "</tool> #"),
    "arguments": (CONTENT + "</content>", "<a#>x</a#>"),
    "unclosed CDATA": (CONTENT, "<![CDATA["),
    "entities": (CONTENT, "&amp;"),
    "parameters": ("<function=write_file>", "<parameter=path>#"),
    "functions": ("", "see <function=f#> "),
    "tool names as tags": ("", "a# <write_file><path>"),
    "quotes": (STRING, '"'),
    "backslashes": (STRING + '"', "\\d"),
    "brackets": (STRING, "["),
    "objects": ("", '{"name": "#", '),
    "records": ("", '{"name": "#"} '),
    "comments": ("", '{"name": /* #'),
    "pythonic": ("[", 'write_file(path="#'),
    "angles": ("", "<#"),
    "ticks": ("", "`<a# ``<b "),
    "fences": ("", "```\n<tool>#\n"),
    "fenced sketches": ("", f"```\n{CONTENT}#\n```\nor\n"),
    "fenced results": ("```\n" + CALLS["XML"]("") + "\n", "<tool_result>#"),
    "reasoning": ("", "<think>#</think>"),
    "reasoning closers": ("", "#</think>"),
    "blanks": (CALLS["XML"](""), " "),
    "prose": ("", "Line # of a long answer.\n"),
}
written = []


@tool
def write_file(path: str, content: str) -> ToolResult:
    """Write a file."""
    written.append(content)
    return ToolResult("Written.", stop_run=True)


def repeated(unit, size):
    return "".join(unit.replace("#", str(n)) for n in range(size // len(unit) + 1))[:size]


def streamed(text):
    parser = ReplyParser(Catalog([write_file]), limits=LIMITS)
    for start in range(0, len(text), CHUNK):
        parser.feed(text[start : start + CHUNK])
        if parser.settled:
            break
    return parser.finish()


def by_parser(text):
    return streamed(text).calls[0].arguments["content"]


def by_agent(text):
    provider = ScriptedProvider([text], chunk_size=CHUNK, context_window=2**30)
    with DefaultAgent(provider, tools=[write_file], reply_limits=LIMITS) as agent:
        agent.run_sync("Write the file.")
    return written.pop()


def time_call(read, write, size):
    code = repeated('  if (a[#] < b && c) { out += "<li>x</li>"; }\n', size)
    text, started = write(code), time.process_time()
    content = read(text)
    seconds = time.process_time() - started
    if content != code:
        sys.exit("The content did not arrive intact.")
    return seconds


def time_hostile(read, start, unit, size):
    text, started = start + repeated(unit, size), time.process_time()
    read(text)
    return time.process_time() - started


def main():
    flags = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    flags.add_argument("--call-bytes", type=int, default=1_000_000)
    flags.add_argument("--hostile-bytes", type=int, default=100_000)
    flags.add_argument("--only", default="", help="run the rows whose name holds this")
    options = flags.parse_args()
    whole = partial(parse_reply, tools=[write_file], limits=LIMITS)
    rows = [
        (f"{form} call, {way}", options.call_bytes, partial(time_call, read, write))
        for form, write in CALLS.items()
        for way, read in (("parser", by_parser), ("agent", by_agent))
    ] + [
        (f"hostile {name}, {way}", options.hostile_bytes, partial(time_hostile, read, *shape))
        for name, shape in HOSTILE.items()
        for way, read in (("whole", whole), ("streamed", streamed))
    ]
    print("| Reply | Bytes | CPU seconds | At ten times the size | Ratio |\n|---|---|---|---|---|")
    for name, size, measure in rows:
        if options.only in name:
            measure(1000)  # Imports and compiled patterns are not what is measured.
            small, large = measure(size), measure(10 * size)
            ratio = large / max(small, 1e-6)
            print(f"| {name} | {size:,} | {small:.3f} | {large:.3f} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
