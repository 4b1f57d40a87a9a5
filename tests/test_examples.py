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
    "mcp_tools": "Tools: count_stock\nTool result: 45\n",
    "steering": (
        "fare: 140 euros\n"
        "steering: That is too much. Try the train.\n"
        "fare: 60 euros\n"
        "user_input: What is that for two people?\n"
        "120 euros for two.\n"
    ),
    "subagents": (
        "[storekeeper] count_stock {'item': 'nuts'}\n"
        "[storekeeper] task_completion {'result': '45 nuts.'}\n"
        "[lead] task_completion {'result': 'No, only 45.'}\n"
        "No, only 45.\n"
        "Model calls by both agents: 4\n"
    ),
    "typed_result": "Ticket(title='Checkout crashes', severity='high'), after 2 iterations",
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_offline(name, tmp_path):
    assert EXPECTED.get(name), f"Add what {name}.py must print to EXPECTED."
    command = [sys.executable, str(FOLDER / f"{name}.py")]
    ran = subprocess.run(
        command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
    )
    assert ran.returncode == 0, ran.stderr
    assert "Traceback" not in ran.stderr
    assert EXPECTED[name] in ran.stdout
