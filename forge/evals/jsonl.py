"""Reading JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forge import ConfigError
from forge.userfiles import open_lines


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Blank lines are skipped."""
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                row = json.loads(line)
            except (ValueError, RecursionError):
                row = None
            if not isinstance(row, dict):
                raise ConfigError(f"{path}, line {number}: write one whole JSON object a line.")
            yield number, row
