import json
import re

import pytest

from tests.protocol.reading import CASES, calls_of, read, stream, text_of

MARKUP = re.compile(r"<tool[>_]|</tool>|<[|｜]|TOOL_CALLS|<function|<param|\"arguments\"|to=")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_case_reads_the_same_whole_and_streamed(case):
    text, reason, expect = case["completion"], case["finish_reason"], case["expect"]
    whole = read(text, reason)
    wanted = [(call["name"], call["arguments"]) for call in expect["calls"]]
    assert json.dumps(calls_of(whole), sort_keys=True) == json.dumps(wanted, sort_keys=True)
    assert bool(whole.errors) == expect.get("error", False)
    for size in (1, 3, 16, len(text)):
        reply, shown, _ = stream(text, size, reason)
        assert (reply.attempts, reply.text) == (whole.attempts, whole.text)
        if whole.attempts:
            assert not MARKUP.search(text_of(shown) + whole.text)
