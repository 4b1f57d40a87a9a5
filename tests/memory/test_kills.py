import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_200_kills_lose_nothing_acknowledged_and_double_no_effect(location, tmp_path):
    command = [sys.executable, "-m", "tests.memory.kill_loop", location, tmp_path, "200"]
    root = Path(__file__).parents[2]
    ran = subprocess.run(command, cwd=root, capture_output=True, encoding="utf-8")
    assert ran.returncode == 0, ran.stderr
    print(ran.stdout)
    counts = json.loads(ran.stdout)
    assert counts["kills"] >= 200
    assert counts["interrupted"] >= 5, "The kills never landed inside a call."
