import socket

import psycopg
import pytest

from forge import ForgeError
from forge.errors import HistoryError
from forge.memory import History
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
