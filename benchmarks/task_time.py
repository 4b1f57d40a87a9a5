"""Seconds for each solved task, against the plain loop, and what four slots add.

    python -m benchmarks.task_time MODEL.gguf [--tasks 16] [--only forge plain one four]

Run it on an idle machine, with the `local` extra. Each run has a new llama.cpp server, so it reads
its opening once. `forge` and `plain` do the tasks one at a time. `one` and `four` do the first
eight with Forge on a server with four slots, one at a time and all at once.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import psutil

from benchmarks.ollama_server import free_port
from benchmarks.tables import show_table
from forge import DefaultAgent
from forge.evals.baseline import run_baseline
from forge.evals.built_in import built_in_tasks
from forge.evals.case import ToolCase
from forge.evals.runner import Outcome, run_case
from forge.providers import create_provider
from tests.programs import serving

RUNS = ("forge", "plain", "one", "four")
AT_ONCE = 8
WINDOW = 4096

_SERVER = """
import sys, threading, xllamacpp

weights, folder = sys.argv[1:3]
port, slots, window, threads = map(int, sys.argv[3:])
settings = xllamacpp.CommonParams()
settings.model.path = weights
settings.hostnames = ["127.0.0.1"]
settings.port = port
settings.endpoint_metrics = True
settings.slot_save_path = folder + "/"
settings.n_parallel = slots
settings.n_ctx = window * slots
settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = threads
server = xllamacpp.Server(settings)
threading.Event().wait()
"""


@contextmanager
def llama_server(weights: Path, slots: int) -> Iterator[str]:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    numbers = (port, slots, WINDOW, psutil.cpu_count())
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", _SERVER, weights, folder, *map(str, numbers)]
        with serving(command, f"{url}/health", Path(folder, "log")):
            yield url


async def outcomes_of(run: str, cases: Sequence[ToolCase], url: str) -> list[Outcome]:
    provider = create_provider("llamacpp:", base_url=url, temperature=0)

    async def outcome_of(case: ToolCase) -> Outcome:
        if run == "plain":
            return await run_baseline(case, provider)
        return await run_case(case, partial(DefaultAgent, provider))

    try:
        if run == "four":
            return await asyncio.gather(*map(outcome_of, cases))
        return [await outcome_of(case) for case in cases]
    finally:
        await provider.aclose()


def work_of(url: str) -> tuple[str, str]:
    """What the server has read and written, by its own counts. Cached tokens are not read."""
    lines = httpx.get(f"{url}/metrics", trust_env=False).text.splitlines()
    counts = dict(line.removeprefix("llamacpp:").split() for line in lines if line[:1] != "#")

    def work(tokens: str, seconds: str) -> str:
        return f"{float(counts[tokens]):,.0f} in {float(counts[seconds]):.0f} s"

    return (
        work("prompt_tokens_total", "prompt_seconds_total"),
        work("tokens_predicted_total", "tokens_predicted_seconds_total"),
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--tasks", type=int, default=16)
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=RUNS)
    given = parser.parse_args()
    if not given.gguf.is_file() or given.tasks < 1:
        parser.error("Give the path of a GGUF model, and at least one task.")
    cases = built_in_tasks(given.half, given.tasks)
    rows = []
    for run in given.only:
        has_slots = run in ("one", "four")
        with llama_server(given.gguf, 4 if has_slots else 1) as url:
            started = time.monotonic()
            outcomes = asyncio.run(outcomes_of(run, cases[:AT_ONCE] if has_slots else cases, url))
            seconds = time.monotonic() - started
            read, written = work_of(url)
        solved = sum(outcome.fault is None for outcome in outcomes)
        each = f"{seconds / solved:.0f}" if solved else "-"
        rows.append((run, len(outcomes), solved, f"{seconds:.0f}", each, read, written))
        print(*rows[-1], file=sys.stderr)
    headings = ("Run", "Tasks", "Solved", "Seconds", "For each solved", "Read", "Written")
    show_table(headings, rows)


if __name__ == "__main__":
    main()
