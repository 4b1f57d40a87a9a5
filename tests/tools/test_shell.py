"""What the tool adds. Process groups and secrets are in the workspaces' contract."""

import random
import re
import shutil
import sys

import pytest

from forge.errors import ToolError
from forge.tools import coding_tools
from forge.workspace import LocalWorkspace
from tests.workspaces import Kit, lay_out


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


@pytest.mark.parametrize("has_python3", [True, False])
async def test_a_missing_python_is_given_its_other_name(tmp_path, monkeypatch, has_python3):
    (tmp_path / "bash").symlink_to(shutil.which("bash"))
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    if has_python3:
        (tmp_path / "python3").symlink_to(sys.executable)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = await Kit(coding_tools(LocalWorkspace(tmp_path))).shell(command="python a.py")
    assert ("Call shell with: python3 a.py]\n[exit code 127" in result.content) is has_python3


async def test_each_command_starts_afresh(kit, tmp_path):
    await kit.shell(command="mkdir a; cd a; export LEFT=over")
    assert (await kit.shell(command='echo "$PWD$LEFT"')).value == f"{tmp_path}\n"


@pytest.mark.parametrize(("command", "fault"), [(" ", "empty"), ("a\0", "null")])
async def test_a_command_that_cannot_start(kit, command, fault):
    with pytest.raises(ToolError, match=fault):
        await kit.shell(command=command)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m\x1b(B\n", "red\n"),
        (" 10%\r 50%\r100%\r\ndone\r\n", "100%\ndone\n"),
        ("a long line\r\x1b[Kshort", "short"),
        ("working\x1b[2K\x1b[1Gok", "ok"),
        ("a: 0\nb: 0\n\x1b[2Aa: 1\nb: 1\n", "a: 1\nb: 1\n"),
        ("kept\nspin\nspin\n\x1b[2F\x1b[Jend\n", "kept\nend\n"),
        ("|\b/\b-\bB\bBold\a", "Bold"),
        ("\x1b]8;;http://a\x1b\\link\x1b]8;;\x07\x1b[?25h", "link"),
        ("first\n\x1b[H\x1b[2Jsecond", "first\nsecond"),
        ("a\x1b[99999999999Cb\x1b", f"a{' ' * 199}b"),
    ],
    ids=range(10),
)
async def test_output_is_as_a_terminal_shows_it(kit, tmp_path, written, shown):
    lay_out(tmp_path, {"out": written})
    result = await kit.shell(command="cat out")
    assert result.value == shown and result.content.startswith(shown)


@pytest.mark.parametrize(
    "data", [random.Random(0).randbytes(50_000), bytes(50_000), b"\xff" * 5000], ids=range(3)
)
async def test_binary_data_is_left_out_and_the_text_around_it_stays(kit, tmp_path, data):
    lay_out(tmp_path, {"a": b"start\n" * 20_000 + data + b"\nend\n"})
    for result in (
        await kit.shell(command="tail -n +20000 a"),
        await kit.read_file(path="a", start_line=20_000),
    ):
        assert re.search(r"(?s)start\n.*binary data left out.*end", result.content)
        assert len(result.content) < 300


async def test_text_with_separators_is_not_binary(kit):
    assert (await kit.shell(command=r"printf 'name\0%.0s' $(seq 50)")).value == "name\0" * 50


async def test_git_waits_for_no_editor_and_no_password(kit, tmp_path, monkeypatch):
    lay_out(tmp_path, {"waits": "#!/bin/sh\n: > asked\n"})
    (tmp_path / "waits").chmod(0o755)
    for name in ("EDITOR", "GIT_EDITOR", "GIT_ASKPASS", "SSH_ASKPASS"):
        monkeypatch.setenv(name, str(tmp_path / "waits"))
    monkeypatch.setenv("HOME", str(tmp_path))
    commit = "git init -q; git add waits; git -c user.name=A -c user.email=a@example.com commit"
    assert "empty commit message" in (await kit.shell(command=commit)).content
    login = "echo url=https://example.invalid | git -c credential.helper= credential fill"
    assert "prompts disabled" in (await kit.shell(command=login)).content
    assert not (tmp_path / "asked").exists()
