from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forge import ConfigError, Message, ToolCall
from forge._support.tokens import message_tokens
from forge.memory import ConversationMemory
from forge.memory.exchanges import SUMMARY_HEADING
from tests.conversations import assert_whole


def exchange(results=1, words=20, tool="read"):
    calls = [ToolCall(tool) for _ in range(results)]
    answers = [Message("tool", "word " * words, call_id=call.id) for call in calls]
    return [Message("assistant", "On it.", calls=calls), *answers]


def user(text="Do it.", **marks):
    return [Message("user", text, **marks)]


def holding(*parts):
    memory = ConversationMemory()
    memory.add_many(message for part in parts for message in part)
    return memory


PARTS = st.one_of(
    st.builds(exchange, st.integers(0, 3), st.integers(0, 60)),
    st.builds(exchange, tool=st.just("ask_question")),
    st.builds(user),
    st.builds(user, is_steering=st.just(True)),
    st.builds(user, st.sampled_from(["Note.", SUMMARY_HEADING]), is_note=st.just(True)),
    st.builds(lambda: [Message("system", "Be brief.")]),
)


@given(st.lists(PARTS, max_size=20), st.integers(0, 1500))
def test_pruning_keeps_its_invariants(parts, limit):
    memory = holding(user(), *parts)
    before, size = memory.all(), memory.tokens
    dropped = memory.prune(limit)
    after = memory.all()
    kept = set(map(id, after))
    assert after == [message for message in before if id(message) in kept]
    assert dropped == len(before) - len(after)
    assert memory.tokens == sum(map(message_tokens, after))
    assert size > limit or not dropped
    assert_whole(after)
    request = [m for m in before if m.role == "user" and not (m.is_note or m.is_steering)][-1]
    assert kept >= {id(m) for m in before if m.role == "system"}
    assert {id(request), id(before[-1])} <= kept
    assert next(message for message in after if message.role != "system").role == "user"
    if memory.tokens > limit:
        assert len(memory.by_role("assistant")) <= 1
        assert memory.prune(0) == 0


def test_steering_and_answers_outlast_tool_output_and_never_displace_the_task():
    task, steering = user("The task."), user("Use tabs.", is_steering=True)
    question = exchange(tool="ask_question", words=1) + user("Yes.", is_steering=True)
    newest = exchange()
    memory = holding(task, exchange(), steering, question, exchange(), exchange(), newest)
    memory.prune(holding(task, steering, question, newest).tokens)
    assert memory.all() == task + steering + question + newest
    memory.prune(0)
    assert memory.all() == task + newest


def test_results_that_the_model_has_not_read_outlast_later_steering():
    memory = holding(user(), exchange(), newest := exchange(), late := user(is_steering=True))
    memory.prune(0)
    assert memory.all() == user() + newest + late


def test_an_earlier_request_stays_as_long_as_any_reply_to_it():
    first, last = user("First."), exchange()
    memory = holding(first, exchange(), last, user("Go on."))
    memory.prune(memory.tokens - 1)
    assert memory.all() == first + last + user("Go on.")


def test_a_limit_prunes_rarely_and_deeply():
    memory, sizes = ConversationMemory(max_tokens=1000), []
    for number in range(300):
        memory.add(Message("user", f"Message {number}"))
        sizes.append(memory.tokens)
    drops = [after for before, after in pairwise(sizes) if after < before]
    assert max(sizes) <= 1000
    assert drops and all(550 < size <= 600 for size in drops)


def test_reading_and_clearing():
    memory = holding(user("a"), reply := exchange(), user("b"))
    assert len(memory) == 4
    assert (memory.recent(1), memory.recent(0), memory.recent(9)) == (user("b"), [], memory.all())
    assert memory.by_role("tool") == reply[1:]
    memory.all().clear()
    with pytest.raises(ConfigError, match="not a dict"):
        memory.add_many([*user(), {"role": "user"}])
    assert len(memory) == 4
    memory.clear()
    assert (len(memory), memory.tokens) == (0, 0)


def test_threads_can_add_prune_and_read_at_once():
    memory = ConversationMemory(max_tokens=2000)

    def work(_):
        for _ in range(100):
            memory.add_many(user() + exchange(2))
            assert_whole(memory.all())

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert memory.tokens == sum(map(message_tokens, memory.all())) <= 2000
