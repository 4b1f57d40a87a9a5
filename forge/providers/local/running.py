"""Running one of `jobs` in a subprocess, and caching the file it makes only when complete."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from attrs import frozen

from forge.errors import ProviderError
from forge.providers.local import jobs
from forge.providers.local.engine import Progress
from forge.providers.local.memory import SMALLER

_POLL_SECONDS = 0.2
_REPORT_SECONDS = 10
_QUIET = {"RUST_LOG": "off", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


@frozen
class JobFailure:
    code: int
    reason: str


async def run_job(job: Sequence[str], report: Callable[[float], object]) -> JobFailure | None:
    """`report` is given the seconds so far, now and then. Cancelling ends the job.

    It is polled, since not every event loop can wait for a child process.
    """
    command = [sys.executable, "-P", jobs.__file__, *job]
    started = reported = time.monotonic()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | _QUIET
        )
        try:
            while child.poll() is None:
                await asyncio.sleep(_POLL_SECONDS)
                if time.monotonic() - reported >= _REPORT_SECONDS:
                    reported = time.monotonic()
                    report(reported - started)
        finally:
            child.kill()
            code = child.wait()
        if code < 0:
            return JobFailure(code, f"it was ended by signal {-code}. If memory ran out: {SMALLER}")
        log.seek(0)
        last_line = log.read().decode("utf-8", "replace").strip().rpartition("\n")[2]
        return JobFailure(code, last_line[:300] or f"exit code {code}") if code else None


@contextlib.asynccontextmanager
async def draft_of(ready: Path, model: str, say: Progress) -> AsyncIterator[Path]:
    """An empty folder beside `ready` to make it in, once no other run is making it.

    The result is to get its real name only when whole, so a killed run leaves just a draft.
    """
    from filelock import FileLock, Timeout

    lock = FileLock(f"{ready}.lock")
    told = False
    try:
        ready.parent.mkdir(parents=True, exist_ok=True)
        while not lock.is_locked:
            try:
                lock.acquire(blocking=False)
            except Timeout:
                if not told:
                    say(f"Waiting for another run, which is quantising {model}.")
                told = True
                await asyncio.sleep(_POLL_SECONDS)
        prefix = f"{ready.name}.draft-"
        for stale in ready.parent.iterdir():
            if stale.name.startswith(prefix):
                shutil.rmtree(stale, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=prefix, dir=ready.parent) as draft:
            yield Path(draft)
    except OSError as error:
        raise ProviderError(
            f"Cannot write to {ready.parent}: {error.strerror}. Set FORGE_HOME to another folder.",
            retryable=False,
        ) from None
    finally:
        lock.release()
