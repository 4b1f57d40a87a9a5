"""Every example runs offline, as a user would start it."""

import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent.parent / "examples"
EXAMPLES = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "choose_model")
# Lines that the tools print, so that a script which merely plays to its end does not pass.
EXPECTED = {
    "simple_completion": "Ended by task_completion",
    "custom_tool": "get_temperature('Cairo', 'celsius')",
    "multi_tool": "-> It is snowing in Oslo.",
    "coding_agent": "Edited prices.py.",
    "resume": 'tool: ["Ada", "Grace"]',
    "streaming_events": "3...\n2...\n1...\n",
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_offline(name, tmp_path):
    command = [sys.executable, str(FOLDER / f"{name}.py")]
    ran = subprocess.run(
        command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
    )
    assert ran.returncode == 0, ran.stderr
    assert "Traceback" not in ran.stderr
    assert ran.stdout.strip()
    assert EXPECTED.get(name, "") in ran.stdout
