"""What the agent loop costs: Forge, four peers and a bare httpx loop, on an instant model.

    python benchmarks/speed.py --peers FOLDER [--alone] [--commit 702aefb] [--rounds 3]

A step is one tool call with a 1,000-character result. Every measurement is a new process in the
library's own environment, and the libraries take turns, so a busy moment falls on all alike.
Figures are medians. Forge and the floor stream; the peers, by default, do not. Forge reads its
calls from text, and the others get native ones. streaming.py times a very large call.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
import tomllib
from collections import defaultdict
from pathlib import Path
from statistics import median

from commits import ROOT, check_out
from peers import peer_environment, peer_python, pinned_python
from speed_model import PageModel
from tables import show_table

PEERS = ("smolagents", "pydantic-ai", "openai-agents", "agno")
STEPS, LONG_STEPS = 200, 2000
WHOLE_WINDOW, PRUNED_WINDOW = 1_000_000, 32_768  # No peer prunes, so beside them nor does Forge.
CROWD, CROWD_STEPS = 1000, 3
STARTS = 3  # In each round. They are timed by the clock, which is noisier than CPU time.

Figures = dict[str, dict[str, float]]


def run(python: Path, name: str, steps: int, window: int = WHOLE_WINDOW, agents: int = 1) -> dict:
    loops = Path(__file__).with_name("speed_loops.py")
    with PageModel(window, together=agents) as model:
        library = name.partition("@")[0]
        command = [python, loops, library, f"{model.url}/v1", str(steps), str(agents)]
        started = time.monotonic()
        ran = subprocess.run(command, env=peer_environment(), capture_output=True, timeout=600)
        seconds = time.monotonic() - started
    if ran.returncode:
        raise SystemExit(f"{name} failed:\n{ran.stderr.decode('utf-8', 'replace')}")
    report = json.loads(ran.stdout.splitlines()[-1])
    return report | {
        "seconds": seconds,
        "step_ms": report["cpu"] / steps * 1000,
        "request_kb": model.last_request_bytes / 1000,
    }


def measure(pythons: dict[str, Path], rounds: int) -> Figures:
    samples = {name: defaultdict(list) for name in pythons}
    for name, python in pythons.items():
        run(python, name, 1)  # Compiles Forge's bytecode, and fills the file cache for all.
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        for name, python in pythons.items():
            loop = run(python, name, STEPS)
            samples[name]["step_ms"].append(loop["step_ms"])
            samples[name]["last_request_kb"].append(loop["request_kb"])
            for _ in range(STARTS):
                start = run(python, name, 1)
                samples[name]["start_seconds"].append(start["seconds"])
                samples[name]["start_mb"].append(start["megabytes"])
        for key, steps in ("pruned_step_ms", STEPS), ("long_step_ms", LONG_STEPS):
            pruned = run(pythons["forge"], "forge", steps, PRUNED_WINDOW)
            samples["forge"][key].append(pruned["step_ms"])
    crowd = run(pythons["forge"], "forge", CROWD_STEPS, agents=CROWD)
    samples["forge"] |= {"crowd_mb": [crowd["megabytes"]], "crowd_seconds": [crowd["seconds"]]}
    return {name: {key: median(v) for key, v in own.items()} for name, own in samples.items()}


def targets(figures: Figures) -> list[tuple[str, float, float]]:
    """Each measure, what Forge reached, and the most that it aims at."""
    forge = figures["forge"]
    rows = [
        ("CPU a step / the floor's", forge["step_ms"] / figures["floor"]["step_ms"], 1.5),
        (
            f"CPU a step in a 32k window, {LONG_STEPS:,} steps / {STEPS}",
            forge["long_step_ms"] / forge["pruned_step_ms"],
            1.5,
        ),
        (f"Peak MB with {CROWD:,} agents at once, all finishing", forge["crowd_mb"], 300),
    ]
    if peers := [figures[name] for name in PEERS if name in figures]:
        for title, key, most in (
            ("CPU a step", "step_ms", 1 / 6),
            ("Import and a one-tool run", "start_seconds", 1 / 3),
            ("Peak memory", "start_mb", 0.6),
        ):
            best = min(peer[key] for peer in peers)
            rows.append((f"{title} / the best peer's", forge[key] / best, most))
    return rows


def show(figures: Figures) -> None:
    cells = ("{step_ms:.2f} ms", "{start_seconds:.2f} s", "{start_mb:.0f} MB")
    cells += ("{last_request_kb:.0f} kB",)
    show_table(
        ("", "CPU a step", "Import and a one-tool run", "Peak memory", f"Request at step {STEPS}"),
        [(name, *(cell.format(**own) for cell in cells)) for name, own in figures.items()],
    )
    show_table(
        ("Forge", "Measured", "Target", "Met"),
        [
            (title, f"{value:.3g}", f"{most:.3g}", "yes" if value <= most else "no")
            for title, value, most in targets(figures)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--peers", type=Path, required=True, help="folder for the environments")
    parser.add_argument("--alone", action="store_true", help="only Forge and the floor")
    parser.add_argument("--commit", help="also time Forge as it was at this commit")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 10))
    parser.add_argument("--json", type=Path, help="also write the figures to this file")
    arguments = parser.parse_args()

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2 * CROWD), hard))  # A socket an agent.
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    needs = project["dependencies"]  # Named, so that a change to them renews the environment.
    pythons = {
        # Without sniffio, httpx searches for it several times a request.
        "floor": peer_python(arguments.peers, "floor", "httpx<1", "sniffio"),
        "forge": peer_python(arguments.peers, "forge", f"--editable={ROOT}", *needs),
    }
    if arguments.commit:
        name = f"forge@{arguments.commit}"
        source = check_out(
            arguments.commit, arguments.peers.absolute() / f"{arguments.commit}-source"
        )
        pythons[name] = peer_python(arguments.peers, arguments.commit, f"--editable={source}")
    if not arguments.alone:
        pythons |= {name: pinned_python(arguments.peers, name) for name in PEERS}
    figures = measure(pythons, arguments.rounds)
    show(figures)
    if arguments.json:
        arguments.json.write_text(json.dumps(figures, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
