"""What every `HistoryStore` must do. Each test runs on SQLite and on PostgreSQL."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from forge.errors import ConversationBusyError, HistoryError
from forge.memory import ConversationInfo, History


@pytest.fixture
def connect(location):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(History(location)).store


def claim(store, writer, id="a", agent="coder", machine="here", take_over=False):
    info = ConversationInfo(id, agent, machine, f"By {writer}", 1.0, 1.0)
    return store.claim(info, writer, take_over=take_over)


def write(store, id, *entries, **details):
    claim(store, "once", id, **details)
    store.append(id, "once", entries)
    store.release(id, "once")


def test_entries_come_back_in_order_and_conversations_stay_apart(connect):
    store, odd = connect(), "../it's 100% é; --"
    write(store, "a", *map(str, range(12)))
    write(store, odd, '{"x": "\\\\,}"}', "NULL")
    write(store, "a", "last")
    assert connect().read("a") == [*map(str, range(12)), "last"]
    assert store.read(odd) == ['{"x": "\\\\,}"}', "NULL"]
    assert store.read("none") == []
    assert claim(store, "next") == 13


def test_an_append_is_all_or_nothing(connect):
    store = connect()
    claim(store, "one")
    with pytest.raises(HistoryError):
        store.append("a", "one", ["fine", None])
    store.append("a", "one", ["later"])
    assert store.read("a") == ["later"]


def test_find_filters_and_lists_the_most_recently_written_first(connect):
    store = connect()
    write(store, "a", "1")
    write(store, "b", "1", agent="writer")
    write(store, "c", "1", machine="there")
    write(store, "a", "2", agent="", machine="moved")
    claim(store, "idle", "empty")

    def found(**filters):
        return "".join(info.id for info in store.find(**filters))

    assert (found(), found(limit=2), found(conversation_id="b")) == ("acb", "ac", "b")
    assert (found(agent="coder"), found(agent="coder", machine="moved")) == ("ac", "a")
    (info,) = store.find(limit=1)
    assert (info.title, info.created) == ("By once", 1.0) and info.updated > 1e9


@pytest.mark.parametrize("shared", [True, False])
def test_a_claim_keeps_others_out_until_it_is_released(connect, shared):
    first = connect()
    second = first if shared else connect()
    claim(first, "one")
    with pytest.raises(ConversationBusyError, match="running elsewhere"):
        claim(second, "two")
    second.release("a", "two")
    claim(second, "other", "b")
    first.append("a", "one", ["still mine"])
    first.release("a", "one")
    assert claim(second, "two") == 1


@pytest.mark.parametrize("shared", [True, False])
def test_a_writer_that_was_taken_over_can_neither_write_nor_disturb_its_successor(connect, shared):
    old = connect()
    new = old if shared else connect()
    claim(old, "old")
    old.append("a", "old", ["1"])
    assert claim(new, "new", take_over=True) == 1
    with pytest.raises(ConversationBusyError, match="taken over"):
        old.append("a", "old", ["late"])
    old.release("a", "old")
    new.append("a", "new", ["2"])
    new.release("a", "new")
    with pytest.raises(ConversationBusyError):
        old.append("a", "old", ["later"])
    assert old.read("a") == ["1", "2"]


def test_a_deleted_conversation_is_gone_and_its_writer_cannot_revive_it(connect):
    store = connect()
    write(store, "b", "kept")
    claim(store, "one")
    store.append("a", "one", ["1"])
    store.delete("a")
    with pytest.raises(ConversationBusyError):
        store.append("a", "one", ["2"])
    assert (store.read("a"), store.read("b"), len(store.find())) == ([], ["kept"], 1)


def test_many_can_create_the_store_and_write_at_once(location):
    def work(number):
        with History(location) as history:
            for step in range(10):
                history.store.claim(info(number), f"{number}-{step}", take_over=False)
                history.store.append(str(number), f"{number}-{step}", [str(step)])
                history.store.release(str(number), f"{number}-{step}")
            return history.store.read(str(number))

    def info(number):
        return ConversationInfo(str(number), "", "", "", 0, 0)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [list("0123456789")] * 6


def test_the_claim_of_a_killed_process_ends_with_it(connect, location):
    holder = """
import sys
from forge.memory import ConversationInfo, History
history = History(sys.argv[1])
history.store.claim(ConversationInfo("a", "", "", "", 0, 0), "child", take_over=False)
print(flush=True)
input()
"""
    store, pipes = connect(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder, location], **pipes) as child:
        child.stdout.readline()
        with pytest.raises(ConversationBusyError):
            claim(store, "parent")
        child.kill()
    for _ in range(200):  # A server takes a moment to notice.
        try:
            assert claim(store, "parent") == 0
            return
        except ConversationBusyError:
            time.sleep(0.05)
    pytest.fail("The claim outlived its process.")


def test_a_conversation_is_titled_by_the_claim_that_first_writes(connect):
    store = connect()
    claim(store, "one who wrote nothing")
    store.release("a", "one who wrote nothing")
    write(store, "a", "entry")
    claim(store, "a later one")
    assert [info.title for info in store.find()] == ["By once"]
