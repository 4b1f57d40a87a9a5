import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from forge import ForgeError
from forge.errors import ConfigError, ConversationBusyError, HistoryError
from forge.memory import ConversationInfo, History
from tests.scripting import call, done, results_of, scripted

pytestmark = pytest.mark.service


def execute(url, statement):
    with psycopg.connect(url) as connection:
        connection.execute(statement)


def test_a_newer_format_is_refused(postgres_url):
    History(postgres_url).close()
    execute(postgres_url, "UPDATE forge_format SET version = 2")
    with pytest.raises(HistoryError, match="format 2"):
        History(postgres_url)


@pytest.mark.parametrize("password", ["hunter2", "hunter2%zz"])
def test_a_failure_to_connect_is_one_line_without_the_password(password):
    with socket.socket() as closed, pytest.raises(ForgeError, match="URL") as raised:
        closed.bind(("127.0.0.1", 0))
        History(f"postgresql://forge:{password}@127.0.0.1:{closed.getsockname()[1]}/forge")
    assert "hunter2" not in str(raised.value) and "\n" not in str(raised.value)


@pytest.mark.parametrize("login", ["forge:a@127.0.0.1:hunter2", "127.0.0.1:hunter2/a"])
def test_a_password_that_is_not_encoded_is_not_read_as_an_address(login):
    with pytest.raises(ConfigError, match="percent-encoded") as raised:
        History(f"postgresql://{login}@127.0.0.1/forge")
    assert "hunter2" not in str(raised.value)


def test_an_append_that_waits_behind_a_take_over_is_refused(postgres_url):
    with History(postgres_url) as old, psycopg.connect(postgres_url) as new:
        old.store.claim(ConversationInfo("a", "", "", "", 0, 0), "old", take_over=False)
        new.execute("UPDATE forge_conversations SET writer = 'new'")
        with ThreadPoolExecutor() as pool:
            late = pool.submit(old.store.append, "a", "old", ["late"])
            while not new.execute("SELECT FROM pg_locks WHERE NOT granted").fetchall():
                time.sleep(0.01)
            new.commit()
        assert isinstance(late.exception(), ConversationBusyError)
        assert old.store.read("a") == []


def test_a_lost_connection_stops_the_turn_and_the_next_goes_on(postgres_url):
    def disconnect() -> str:
        """Drop the database's other connections."""
        execute(
            postgres_url,
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()",
        )
        return "dropped"

    with scripted(call("disconnect"), done(), history=postgres_url, tools=[disconnect])[0] as agent:
        with pytest.raises(HistoryError, match="PostgreSQL"):
            agent.run_sync("go")
        disconnect()
        assert agent.run_sync().reason == "task_completion"
        assert results_of(agent)[0].content == "dropped"


async def test_a_new_agent_does_not_wait_for_a_locked_database(postgres_url):
    with History(postgres_url) as history, psycopg.connect(postgres_url) as holder:
        holder.execute("LOCK TABLE forge_entries")
        fallback = threading.Timer(3, holder.rollback)
        fallback.start()
        scripted(history=history)
        assert fallback.is_alive()
        fallback.cancel()


async def test_a_wait_for_a_lock_has_an_end(postgres_url, monkeypatch):
    """A cancel waits for the write, so a write that waited for ever could not be cancelled."""
    monkeypatch.setattr("forge.memory.history.postgres._LOCK_TIMEOUT", "50ms")
    agent, _ = scripted(done(), history=postgres_url)
    async with agent:
        with psycopg.connect(postgres_url) as holder:
            holder.execute("LOCK TABLE forge_entries")
            fallback = threading.Timer(3, holder.rollback)
            fallback.start()
            with pytest.raises(HistoryError, match="lock timeout"):
                await agent.run("go")
            fallback.cancel()
        assert (await agent.run()).reason == "task_completion"
