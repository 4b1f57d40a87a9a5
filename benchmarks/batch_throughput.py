"""Tasks a second through `forge batch`, here and on Temporal, on a model with a fixed latency.

A task is two model calls with a tool call between them. The clock runs from the first model call
until the command ends. The rows with no latency show what this machine can do at most. It starts
its own servers, from the `temporal`, `initdb` and `postgres` on PATH. They share the processor with
the workers, so on a machine that is not idle the rows for three workers measure only its load.

    python benchmarks/batch_throughput.py [--latency 0.5] [--concurrency 8] [--rounds 10]
"""

import argparse
import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

from tables import show_table

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.batch.driving import forge_processes, place_of, read_results, write_tasks
from tests.batch.temporal_server import running_temporal
from tests.model_server import ModelServer
from tests.postgres_server import running_postgres
from tests.scripting import call, done


def measure(workers, latency, concurrency, rounds, temporal, postgres) -> list[str]:
    """With no workers, the batch runs in the command's own process."""
    at_once, first_call = concurrency * max(workers, 1), []

    async def model(request):
        first_call[:] = first_call or [time.monotonic()]
        await asyncio.sleep(latency)
        job, step = place_of(request)
        return done(f"did {job}") if step else call("read_file", path="note.txt")

    with (
        tempfile.TemporaryDirectory() as name,
        ModelServer(model, chunk_size=200, record=False) as server,
        forge_processes(folder := Path(name)) as start,
    ):
        os.environ["FORGE_HOME"] = name
        (folder / "note.txt").write_text("A note.\n", encoding="utf-8")
        tasks = write_tasks(folder / "tasks.jsonl", count := at_once * rounds)
        limit = ["--concurrency", concurrency]
        place = ["--temporal", temporal, "--queue", folder.name]
        history = ["--history", f"{postgres}/postgres"]
        for worker in [start("worker", *place, *history, *limit) for _ in range(workers)]:
            worker.wait_to_say("Working")
        flags = ["-m", "compat:m", "--base-url", server.url, *(place if workers else limit)]
        batch = start("batch", tasks, "-o", "out", *flags)
        if batch.wait():
            raise SystemExit(batch.said)
        seconds = time.monotonic() - first_call[0]
        if [r["text"] for r in read_results(folder / "out")] != [f"did {n}" for n in range(count)]:
            raise SystemExit("The results are wrong.")
    where = {0: "One process", 1: "1 worker"}.get(workers, f"{workers} workers")
    ideal = f"{at_once / (2 * latency):.0f}" if latency else "-"
    return [where, f"{latency:g} s", str(at_once), str(count), f"{count / seconds:.1f}", ideal]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=0.5, help="seconds for each model call")
    parser.add_argument("--concurrency", type=int, default=8, help="tasks at once on each worker")
    parser.add_argument("--rounds", type=int, default=10, help="tasks for each place")
    options = parser.parse_args()
    cases = [(0, options.latency), (1, options.latency), (3, options.latency), (0, 0), (3, 0)]
    with running_temporal() as temporal, running_postgres() as postgres:
        shared = options.concurrency, options.rounds, temporal, postgres
        rows = [measure(workers, latency, *shared) for workers, latency in cases]
    show_table(["Where", "Latency", "At once", "Tasks", "Tasks a second", "Ideal"], rows)


if __name__ == "__main__":
    main()
