import pytest

from forge import Message, ToolCall
from forge._support.tokens import count_tokens, estimate_tokens, message_tokens

# Counted with SmolLM2's tokenizer, whose small vocabulary makes it a hard case.
COUNTED = [
    ("The agent reads a file, finds the fault in it, and then runs the tests once more.", 20),
    ("def total(rows):\n    return sum(row['price'] * row.count for row in rows if row)\n", 25),
    ("今天早上我们在会议室讨论了新项目的预算和时间安排，大", 42),
    ("오늘 아침 회의실에서 새 프로젝트의 예산과 일정을 논의", 65),
    ("3141592653589793238462", 22),
    ("7 12 9 480 3 3 65 1 0 22", 24),
    ("82cefb21ded4a8663ea88b233776779c4c2cdbb1f8d55ebb1cf1cbf52bbe8654", 54),
    ("😀🎉🚀🦊", 12),
]


@pytest.mark.parametrize(("text", "tokens"), COUNTED)
def test_the_estimate_errs_high(text, tokens):
    assert tokens <= estimate_tokens(text) <= tokens * 2


@pytest.mark.parametrize("text", ["<|endoftext|>", "\ud800", "\0"])
def test_any_text_can_be_counted(text):
    assert count_tokens(text) > 0


def test_a_calls_arguments_count():
    call = ToolCall("write", {"text": "word " * 100})
    assert message_tokens(Message("assistant", "", calls=[call])) > 100
