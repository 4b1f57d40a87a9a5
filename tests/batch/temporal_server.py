"""A Temporal development server of the tests' own, from the `temporal` on PATH."""

import os
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager


@contextmanager
def running_temporal(program="temporal"):
    """Yields its address. It keeps its data in memory, and listens only on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    quiet = ["--log-level", "error", "--disable-config-file", "--disable-config-env"]
    with tempfile.TemporaryFile() as log:
        env = os.environ | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        server = subprocess.Popen([*start, *quiet], env=env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 100
            while f":{port}".encode() not in (said := _contents(log)) or b"Metrics" not in said:
                assert server.poll() is None and time.monotonic() < deadline, said
                time.sleep(0.1)
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()
            server.wait()


def _contents(log):
    return os.pread(log.fileno(), 1 << 16, 0)
