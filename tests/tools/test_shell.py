"""What the tool adds. Process groups and secrets are in the workspaces' contract."""

import re

import pytest

from forge.errors import ToolError
from forge.workspace import LocalWorkspace
from tests.workspaces import Kit


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [("true", "", 0), ("printf a", "a", 0), ("echo a >&2; exit 3", "a\n", 3)],
)
async def test_output_exit_code_and_duration(kit, command, output, code):
    result = await kit.shell(command=command, description="A check")
    assert (result.value, result.is_error) == (output, code != 0)
    shown = "a\n" if output else ""
    assert re.fullmatch(rf"{shown}\[exit code {code}, (under 1|\d+) s]", result.content)


@pytest.mark.parametrize(
    ("asked", "status"),
    [
        (0, "[Timed out after 20 ms and was stopped. timeout_ms can be up to 50.]"),
        (30, "[Timed out after 30 ms and was stopped. timeout_ms can be up to 50.]"),
        (10**400, "[Timed out after 50 ms and was stopped.]"),
    ],
    ids=["default", "asked", "capped"],
)
async def test_time_limits(tmp_path, asked, status):
    kit = Kit.on(LocalWorkspace(tmp_path), shell_timeout=0.02, max_shell_timeout=0.05)
    result = await kit.shell(command="exec sleep 100", timeout_ms=asked)
    assert (result.content, result.is_error) == (status, True)


async def test_each_command_starts_afresh(kit, tmp_path):
    await kit.shell(command="mkdir a; cd a; export LEFT=over")
    assert (await kit.shell(command='echo "$PWD$LEFT"')).value == f"{tmp_path}\n"


@pytest.mark.parametrize(("command", "fault"), [(" ", "empty"), ("a\0", "null")])
async def test_a_command_that_cannot_start(kit, command, fault):
    with pytest.raises(ToolError, match=fault):
        await kit.shell(command=command)
