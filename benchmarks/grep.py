"""The grep tool against plain ripgrep, on a generated repository. The target is 1.2 times.

Both run in turn on a warm file cache, and the medians are compared. The tool is called through an
`Environment`, as a program would call it, and must find what ripgrep finds.

    python benchmarks/grep.py [--files 50000] [--rounds 11]
"""

import argparse
import asyncio
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from forge import Environment
from forge.tools import coding_tools
from forge.workspace import LocalWorkspace

TARGET = 1.2
NAMES = ["order", "price", "buffer", "client", "index", "result", "config", "stream"]
# What is searched for, the tool's other arguments, and the flags that ask ripgrep for the same.
CASES = {
    "no match": ("absent_name", {}, ["-n"]),
    "rare word": ("rare_name", {}, ["-n"]),
    "regex": (r"def \w+_name\(", {}, ["-n"]),
    "glob filter": ("rare_name", {"glob_filter": "*.py"}, ["-n", "-g*.py"]),
    "every file": ("result", {}, ["-n"]),
    "count, every file": ("result", {"output_mode": "count"}, ["-c"]),
}


def make_repository(root: Path, files: int) -> None:
    pick = random.Random(0).choice
    bodies = [
        "".join(f"    {pick(NAMES)} = {pick(NAMES)}.{pick(NAMES)}({n})\n" for n in range(80))
        for _ in range(100)
    ]
    (root / ".git").mkdir()
    (root / ".gitignore").write_text("*.log\n*.pyc\n/build/\nnode_modules/\n", encoding="utf-8")
    for n in range(files):
        path = root / f"package{n // 1000}/module{n // 25}/file{n}.{pick(['py', 'js'])}"
        path.parent.mkdir(parents=True, exist_ok=True)
        rare = "def rare_name():\n" if n % 1000 == 0 else ""
        path.write_text(rare + pick(bodies), encoding="utf-8")


async def compare(root: Path, rounds: int) -> float:
    environment, worst = Environment(coding_tools(LocalWorkspace(root))), 0.0
    print(f"{'case':<20}{'rg ms':>8}{'grep ms':>9}{'ratio':>7}")
    for name, (pattern, arguments, flags) in CASES.items():
        plain, ours = [], []
        for _ in range(rounds + 1):
            started = time.perf_counter()
            command = ["rg", "--no-config", *flags, pattern]
            ran = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
            between = time.perf_counter()
            result = await environment.call("grep", {"pattern": pattern, **arguments})
            plain.append(between - started)
            ours.append(time.perf_counter() - between)
        expected = set(ran.stdout.decode().splitlines())
        rows = set(result.content.splitlines()) & expected
        if result.is_error or len(rows) != min(len(expected), 100):
            sys.exit(f"{name}: the tool's results differ from ripgrep's.\n{result.content[:500]}")
        base, tool = median(plain[1:]), median(ours[1:])  # The first round warms the cache.
        worst = max(worst, tool / base)
        print(f"{name:<20}{base * 1000:>8.0f}{tool * 1000:>9.0f}{tool / base:>7.2f}")
    return worst


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    if not shutil.which("rg"):
        sys.exit("This needs ripgrep. Install it, and put rg on the PATH.")
    with tempfile.TemporaryDirectory() as folder:
        make_repository(Path(folder), options.files)
        worst = asyncio.run(compare(Path(folder), options.rounds))
    print(f"Worst ratio over {options.files:,} files: {worst:.2f} (target {TARGET})")
    sys.exit(worst > TARGET)


if __name__ == "__main__":
    main()
