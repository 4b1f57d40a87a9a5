"""Running a template in its own process, which has resource limits and ends on a cancel."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import markupsafe

from forge.agentfiles.file import sandbox
from forge.errors import ForgeError
from forge.messages import to_plain

_MOST_SECONDS = 5
_MOST_BYTES = 1 << 30
_MOST_CALLS = 10_000

# The base interpreter reads no module from the working folder, the environment or a .pth file. It
# finds Jinja where this one did, and by no link, which a sandboxed command could point elsewhere.
_COMMAND = (
    os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    *("-I", "-S", "-c"),
    "import runpy, sys; sys.path += sys.argv[2:]; runpy.run_path(sys.argv[1], None, '__main__')",
    os.path.realpath(sandbox.__file__),
    *(os.path.realpath(Path(str(it.__file__)).parents[1]) for it in (jinja2, markupsafe)),
)


async def outcome_in_process(
    text: str, variables: Mapping[str, Any], is_expression: bool
) -> dict[str, Any]:
    """As `sandbox.outcome`. The functions among the variables run here, and may be async."""
    functions = {name: value for name, value in variables.items() if callable(value)}
    message: dict[str, Any] = {
        "text": text,
        "is_expression": is_expression,
        "variables": {name: value for name, value in variables.items() if name not in functions},
        "functions": [*functions],
        "seconds": _MOST_SECONDS,
        "memory": _MOST_BYTES,
    }
    process = await asyncio.create_subprocess_exec(
        *_COMMAND,
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        limit=_MOST_BYTES,
        start_new_session=True,  # Ctrl-C is for the turn, which then ends this.
    )
    try:
        for _ in range(_MOST_CALLS + 1):
            reply = await _exchange(process, message)
            if "call" not in reply:
                return _with_memory_limit(reply)
            message = await _answer(functions[reply["call"]], reply["ordered"], reply["named"])
        return {"fault": f"the template makes over {_MOST_CALLS:,} calls.", "line": 1}
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()


async def _exchange(process: asyncio.subprocess.Process, message: Any) -> dict[str, Any]:
    assert process.stdin is not None and process.stdout is not None
    process.stdin.write(json.dumps(message, default=to_plain).encode("ascii") + b"\n")
    line = await process.stdout.readline()
    if line.endswith(b"\n"):
        return dict(json.loads(line))
    if (status := await process.wait()) == -9:  # Killed, as the limit on time does it.
        fault = f"the template took over {_MOST_SECONDS} s of processor time. Check its loops."
    else:
        fault = f"the process that renders the template ended with status {status}."
    return {"fault": fault, "line": 1}


async def _answer(function: Any, ordered: list[Any], named: dict[str, Any]) -> dict[str, Any]:
    try:
        value = function(*ordered, **named)
        return {"value": await value if inspect.isawaitable(value) else value}
    except ForgeError as error:
        return {"fault": str(error)}
    except Exception as error:
        return sandbox.fault(error)


def _with_memory_limit(outcome: dict[str, Any]) -> dict[str, Any]:
    if outcome.get("fault", "").startswith("MemoryError"):
        return outcome | {"fault": f"the template needs over {_MOST_BYTES >> 30} GiB of memory."}
    return outcome
