"""The wait for a question about one file, and its memory, against an earlier commit.

    python -m benchmarks.first_answer [--question script] [--model HUB_ID] [--repeats 3]

Run it from a clone, on an idle machine, with the `local` extra. Both versions get the same
project to read, and start with an empty FORGE_HOME. Each first prepares its weights, in a run
that is listed but not compared. A "first" run then has weights and no saved state.

A second run of the very same command also finds the file that it reads in a saved state. The run
with another wording shows what the opening alone saves.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psutil
from attrs import frozen

from benchmarks.commits import ROOT, check_out
from benchmarks.tables import show_table

# Each in two wordings. `script` is the README's command, and `version` was that at 702aefb.
QUESTIONS = {
    "version": (
        "Read pyproject.toml and tell me which Python version this project needs",
        "Which Python version does this project need? Look in pyproject.toml",
    ),
    "script": ("Explain in a few sentences what scripts/test does", "What does scripts/test do?"),
}

# The command, with one more event. Its own events show nothing of a call until that is whole.
_COMMAND = """
import contextlib, json, time
from forge.cli import main
from forge.providers import LocalProvider

async def timed(provider, request, stream=LocalProvider.stream):
    has_begun = False
    async with contextlib.aclosing(stream(provider, request)) as chunks:
        async for chunk in chunks:
            if not has_begun and (chunk.text or chunk.reasoning):
                has_begun = True
                print(json.dumps({"type": "first_token", "timestamp": time.time()}), flush=True)
            yield chunk

LocalProvider.stream = timed
main()
"""
_SAMPLE_SECONDS = 0.2


@frozen
class Measurement:
    seconds: float
    first_token: float
    peak_bytes: int
    model_calls: int
    answer: str


@frozen
class Version:
    """A copy of Forge, with a home of its own."""

    source: Path
    home: Path
    project: Path
    flags: list[str]

    def run(self, task: str, *more_flags: str) -> Measurement:
        command = [sys.executable, "-P", "-c", _COMMAND, "run"]
        command += ["--headless", "--jsonl", *self.flags, *more_flags, task]
        env = os.environ | {
            "FORGE_HOME": str(self.home),
            "PYTHONPATH": str(self.source),
            "PYTHONPYCACHEPREFIX": str(self.home.parent / "bytecode"),
        }
        for name in ("PYTHONDONTWRITEBYTECODE", "FORGE_PROMPT_CACHE"):
            env.pop(name, None)
        with tempfile.TemporaryFile() as output:
            started = time.time()
            child = subprocess.Popen(
                command, cwd=self.project, env=env, stdin=subprocess.DEVNULL, stdout=output
            )
            peak = peak_memory(child)
            seconds = time.time() - started
            output.seek(0)
            events = [json.loads(line) for line in output]
        tokens = [event["timestamp"] for event in events if event["type"] == "first_token"]
        if not tokens or events[-1]["type"] != "turn_end":
            sys.exit(f"The run of {self.source} gave no reply. Its last event: {events[-1:]}")
        calls = sum(event["type"] == "usage" for event in events)
        return Measurement(seconds, tokens[0] - started, peak, calls, events[-1]["result"]["text"])

    def forget_states(self) -> None:
        shutil.rmtree(self.home / "cache" / "states", ignore_errors=True)


def peak_memory(child: subprocess.Popen[bytes]) -> int:
    """Wait for the process. Gives the most that it and its children held at one time."""
    process = psutil.Process(child.pid)
    peak = 0
    while True:
        with contextlib.suppress(psutil.Error):  # One of them has just ended.
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_SAMPLE_SECONDS)
            return peak


def measure(
    old: Version, new: Version, question: str, repeats: int
) -> dict[str, list[Measurement]]:
    """The versions take turns, so that a drift in the machine's speed touches both."""
    task, reworded = QUESTIONS[question]
    runs = defaultdict(list)
    for name, version in (("baseline", old), ("now", new)):
        runs[f"{name}, preparing"].append(version.run(task, "--max-iterations", "1"))
    for _ in range(repeats):
        runs["baseline, second"].append(old.run(task))
        new.forget_states()
        runs["now, first"].append(new.run(task))
        runs["now, second"].append(new.run(task))
        runs["now, reworded"].append(new.run(reworded))
    return runs


def report(runs: dict[str, list[Measurement]]) -> None:
    def median(name: str, figure: str) -> float:
        return statistics.median(getattr(run, figure) for run in runs[name])

    def peak(*names: str) -> int:
        return max(run.peak_bytes for name in names for run in runs[name])

    rows = [
        (
            name,
            f"{median(name, 'seconds'):.1f}",
            f"{median(name, 'first_token'):.1f}",
            f"{peak(name) / 1e9:.2f}",
            f"{median(name, 'model_calls'):g}",
            " ".join(runs[name][-1].answer.split())[:60],
        )
        for name in runs
    ]
    show_table(("Run", "Seconds", "To first token", "Peak GB", "Model calls", "Last answer"), rows)

    whole = median("now, second", "seconds") / median("baseline, second", "seconds")
    token = median("now, second", "first_token") / median("now, first", "first_token")
    memory = peak("now, first", "now, second") / peak("baseline, second")
    targets = [
        ("Second run, against the baseline", whole, 1 / 3),
        ("Time to the first token, second run against first", token, 1 / 4),
        ("Peak memory, against the baseline", memory, 1 / 2),
    ]
    verdicts = [
        (name, f"{ratio:.2f}", f"{most:.2f}", "met" if ratio <= most else "missed")
        for name, ratio, most in targets
    ]
    show_table(("Target", "Ratio", "At most", ""), verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--question", choices=QUESTIONS, default="version")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--baseline", default="702aefb", help="the commit to compare with")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("flags", nargs="*", help="after --, more flags for each `forge run`")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    flags = ["--model", f"local:{arguments.model}", *arguments.flags]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        project = check_out(arguments.baseline, folder / "project")
        baseline = check_out(arguments.baseline, folder / "baseline")
        old = Version(baseline, folder / "old-home", project, flags)
        new = Version(ROOT, folder / "new-home", project, flags)
        report(measure(old, new, arguments.question, arguments.repeats))


if __name__ == "__main__":
    main()
