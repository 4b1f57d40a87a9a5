"""The peak memory of `forge batch` on a small file and on a large one, against a loopback model.

Each task has a prompt of 1,000 characters and gets as long an answer, so a leak of either shows.
Needs Linux.

    python benchmarks/batch_memory.py [--tasks 1000 10000]
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from tables import show_table

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.batch.driving import Forge, place_of
from tests.model_server import ModelServer
from tests.scripting import done

PADDING = "word " * 200


def measure(count: int, url: str) -> list[str]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "tasks.jsonl").open("w", encoding="utf-8") as file:
            for number in range(count):
                print(json.dumps({"prompt": f"Do job-{number}. {PADDING}"}), file=file)
        flags = ["-m", "compat:m", "--base-url", url, "--concurrency", 16]
        started = time.monotonic()
        batch = Forge(folder, "batch", "tasks.jsonl", "-o", "out", *flags, FORGE_HOME=name)
        peak = 0
        # The kernel's own figure for a child starts from its parent's size, so it is read here.
        while batch.poll() is None:
            peak = max(peak, _peak_kilobytes(batch.pid))
            time.sleep(0.02)
        seconds = time.monotonic() - started
        with (folder / "out").open(encoding="utf-8") as results:
            right = sum(json.loads(r)["text"].startswith(f"{n} ") for n, r in enumerate(results))
        if batch.returncode or right != count:
            raise SystemExit(f"{right} of {count} results are right.\n{batch.said}")
    return [f"{count:,}", f"{peak / 1024:.1f}", f"{seconds:.1f}"]


def _peak_kilobytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8").split()
    return int(status[status.index("VmHWM:") + 1]) if "VmHWM:" in status else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[1000, 10_000])
    counts = parser.parse_args().tasks

    def answer(request):
        return done(f"{place_of(request)[0]} {PADDING}")

    with ModelServer(answer, chunk_size=2000, record=False) as server:
        rows = [measure(count, server.url) for count in counts]
    show_table(["Tasks", "Peak memory (MiB)", "Seconds"], rows)


if __name__ == "__main__":
    main()
