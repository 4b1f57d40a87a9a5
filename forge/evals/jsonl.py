"""Reading JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forge import ConfigError
from forge._support.user_files import open_lines

_ADVICE = "Write one whole object a line, with no comments, fence, enclosing list or last comma."


def read_objects(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Blank lines are skipped."""
    with open_lines(path) as lines:
        for number, line in enumerate(lines, 1):
            # Files that were joined end to end keep a byte-order mark each.
            if not (text := line.strip().lstrip("\ufeff")):
                continue
            try:
                row, cause = json.loads(text), "not an object"
            except (ValueError, RecursionError) as error:
                detail = getattr(error, "msg", "it is too long or too deep").removesuffix(" at")
                row, cause = None, f"not valid JSON ({detail})"
            if not isinstance(row, dict):
                raise ConfigError(f"{path}, line {number}: {cause}. {_ADVICE}")
            yield number, row
