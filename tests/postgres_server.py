"""A PostgreSQL server of the tests' own, from the `initdb` and `postgres` on PATH.

To use it, import both fixtures and ask for `postgres_url`, a new database for each test:

    from tests.postgres_server import postgres_server, postgres_url  # noqa: F401
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.programs import program


@pytest.fixture(scope="session")
def postgres_server():
    """The server's URL, without a database."""
    program("initdb")
    program("postgres")
    with running_postgres() as url:
        yield url


@contextmanager
def running_postgres():
    with tempfile.TemporaryDirectory(prefix="forge-postgres-") as folder:
        options = {"cwd": folder}
        if os.getuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "nobody")
            options |= {"user": "nobody", "extra_groups": []}
        data, log = f"{folder}/data", Path(folder, "log")
        create = ["initdb", "-D", data, "-U", "forge", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*create, "--locale=C"], check=True, stdout=subprocess.DEVNULL, **options)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        serve = ["postgres", "-D", data, "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with log.open("wb") as output:
            server = subprocess.Popen(serve, stdout=output, stderr=output, **options)
        try:
            deadline = time.monotonic() + 60
            while b"ready to accept" not in log.read_bytes():
                assert server.poll() is None and time.monotonic() < deadline, log.read_bytes()
                time.sleep(0.05)
            yield f"postgresql://forge@127.0.0.1:{port}"
        finally:
            server.send_signal(signal.SIGQUIT)  # With no last checkpoint, which is slow.
            server.wait()


@pytest.fixture
def postgres_url(postgres_server):
    import psycopg

    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"
