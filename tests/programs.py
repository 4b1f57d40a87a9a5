"""Installed programs that tests need, and running one as a server."""

import os
import shutil
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest


def program(name):
    """Its path. Without it the test is skipped, except in CI, where a skip would hide a gap."""
    if path := shutil.which(name):
        return path
    if os.environ.get("CI") == "true":
        pytest.fail(f"{name} is not on PATH. .ci/run must install it.", pytrace=False)
    pytest.skip(f"{name} is not installed")


@contextmanager
def serving(command, ready_url, log, env=None):
    """Runs a server, from when `ready_url` answers until the block ends."""
    with log.open("wb") as output:
        server = subprocess.Popen(command, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 100
        while not _answers(ready_url):
            if server.poll() is not None or time.monotonic() > deadline:
                tail = log.read_text(encoding="utf-8", errors="replace")[-2000:]
                pytest.fail(f"{command[0]} did not start:\n{tail}", pytrace=False)
            time.sleep(0.2)
        yield
    finally:
        server.terminate()
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
