"""The file: its format, its permissions, and what can go wrong with it."""

import os
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from forge.errors import HistoryError
from forge.memory import History
from tests.conversations import assert_whole, text_of
from tests.scripting import call, done, results_of, scripted

FORMAT_1 = Path(__file__).with_name("format-1.db")


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement).fetchall()


@contextmanager
def full_disk():
    """No file of this process can be written to, as long as this lasts."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_format_1_can_always_be_read_and_continued(path):
    """Never make this file again: it stands for the histories that users already have."""
    shutil.copy(FORMAT_1, path)
    with History(path) as history:
        assert [info.id for info in history.conversations()] == ["killed", "finished"]
        finished = history.get("finished")
        assert (finished.info.agent, finished.result.text) == ("reader", "Read.")
        assert len(finished.script) == 8
        agent, provider = scripted(done(), history=history, conversation_id="finished")
        with agent:
            agent.run_sync("More.")
        assert "I have read the early pages." in text_of(provider.requests[0])
        with scripted(done("Resumed."), history=history, conversation_id="killed")[0] as agent:
            assert agent.run_sync().text == "Resumed."
        assert "outcome unknown" in results_of(agent)[0].content


def test_only_the_owner_can_read_any_of_it(tmp_path):
    path = tmp_path / "new" / "history.db"
    with scripted(done(), history=path)[0] as agent:
        agent.run_sync("go")
        made = [path.parent, *path.parent.rglob("*")]
        assert len(made) == 5
        assert not [each for each in made if each.stat().st_mode & 0o077]
    assert execute(path, "PRAGMA journal_mode") == [("wal",)]
    assert execute(path, "PRAGMA user_version") == [(1,)]


def test_a_deleted_conversation_leaves_no_text_in_the_file(path):
    shutil.copy(FORMAT_1, path)
    with History(path) as history:
        history.delete("finished")
    assert b"early pages" in FORMAT_1.read_bytes() and b"early pages" not in path.read_bytes()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b"my notes\n" * 99), "damaged, or not a history"),
        (lambda path: path.write_bytes(path.read_bytes()[:6000]), "damaged"),
        (lambda path: execute(path, "PRAGMA user_version = 2"), "format 2.*Upgrade"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "another program"),
        (
            lambda path: execute(path, "UPDATE entries SET entry = '[' WHERE position = 2"),
            "Entry 2",
        ),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_as_it_is(path, damage, message):
    shutil.copy(FORMAT_1, path)
    damage(path)
    before = path.read_bytes()
    with pytest.raises(HistoryError, match=message) as raised:
        scripted(history=path, conversation_id="finished")
    assert "\n" not in str(raised.value)
    assert path.read_bytes() == before


def test_a_path_that_cannot_be_a_file_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(HistoryError, match="writable file"):
        History(tmp_path / "file" / "history.db")


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_what_is_not_a_file_is_refused_and_keeps_its_mode(path, make):
    make(path, 0o755)
    mode = path.stat().st_mode
    with pytest.raises(HistoryError, match="not a file"):
        History(path)
    assert path.stat().st_mode == mode


def test_a_damaged_conversation_does_not_stop_a_search(path):
    for name in ("sound", "damaged"):
        with scripted(done(), history=path, conversation_id=name)[0] as agent:
            agent.run_sync("Name a river.")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE entries SET entry = '{' WHERE conversation = 'damaged'")
    with History(path) as history:
        assert [hit.info.id for hit in history.search("river")] == ["sound"]


@pytest.mark.parametrize("restart", [False, True])
def test_a_full_disk_stops_the_turn_before_the_next_call_and_loses_nothing_stored(path, restart):
    ran = []

    async def act(name: str) -> str:
        """Act."""
        ran.append(name)
        fill()
        return "acted"

    options = {"history": path, "conversation_id": "c", "tools": [act]}
    agent, _ = scripted(call("act", name="a") + call("act", name="b"), done(), **options)
    with full_disk() as fill, pytest.raises(HistoryError, match="space") as raised:
        agent.run_sync("go")
    assert (ran, raised.value.result.reason) == (["a"], "error")
    if restart:
        agent.close()
        agent, _ = scripted(done(), **options)
    with agent:
        assert agent.run_sync().reason == "task_completion"
    assert results_of(agent)[0].content.startswith("Interrupted" if restart else "acted")
    assert_whole(agent.memory.all())
    with History(path) as history:
        assert history.get("c").messages == agent.memory.all()
    assert execute(path, "PRAGMA integrity_check") == [("ok",)]
