"""Forge's OpenAI-compatible server, in a process of its own."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_SCRIPT = """
import sys
from forge.providers import create_provider
from forge.server import serve
serve(create_provider(sys.argv[1], base_url=sys.argv[2]), port=0, on_ready=print)
"""


@contextmanager
def forge_server(model: str, base_url: str) -> Iterator[tuple[str, int]]:
    """Yields the base URL for clients, and the id of the process."""
    command = [sys.executable, "-u", "-c", _SCRIPT, model, base_url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
        try:
            if not (url := server.stdout.readline().strip()):
                raise SystemExit("Forge's server did not start.")
            yield url, server.pid
        finally:
            server.terminate()
