import asyncio
import os
import shutil
import stat
import threading

import pytest

from forge.checkpoints import pruning, scanning
from forge.checkpoints.changes import CheckpointError
from forge.checkpoints.git import blob_id
from forge.checkpoints.review import diff, undo
from forge.tools.effect import Effect

COMMAND = Effect("execute", command="make")


def changed(project):
    return [[change.path for change in each.changes] for each in project.store.checkpoints()]


async def test_the_users_git_is_untouched_and_has_no_effect(project, tmp_path, monkeypatch):
    project.sh("git init -q; git add a")
    settings = tmp_path / ".gitconfig"
    settings.write_text("[broken", encoding="utf-8")
    before = project.state()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/index"))
    monkeypatch.setenv("GIT_OBJECT_DIRECTORY", str(project.root / ".git/objects"))
    await project.run("echo two > a")
    assert "-one\n+two\n" in diff(project.store, None, all_turns=False).patch
    undo(project.store, None)
    assert project.state() == before


async def test_without_git_there_is_one_notice(project, tmp_path, monkeypatch):
    """The one in the workspace does not count."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sh").symlink_to(shutil.which("sh"))
    project.sh(r"printf '#!/bin/sh\n: > ran' > git; chmod +x git")
    monkeypatch.setenv("PATH", f"{project.root}:{tmp_path}/bin")
    await project.run("echo two > a")
    await project.run("echo three > a")
    assert project.read("a") == "three\n"
    assert len(project.warnings) == 1
    assert "Install Git" in project.warnings[0]
    assert not project.store.folder.exists()


async def test_a_store_in_the_workspace_is_refused(project, open_project, monkeypatch):
    monkeypatch.setenv("FORGE_HOME", str(project.root / "forge"))
    inside = open_project(project.root)
    await inside.run("echo two > a")
    assert "Set FORGE_HOME" in inside.warnings[0]
    with pytest.raises(CheckpointError, match="Set FORGE_HOME"):
        undo(inside.store, None)
    assert set(project.state()) == {"a", "b"}


async def test_the_store_is_private(project):
    await project.run("echo two > a")
    assert stat.S_IMODE(project.store.folder.parent.stat().st_mode) == 0o700


@pytest.mark.parametrize("why", ["home directory", "over 1 files", "took over"])
async def test_where_commands_cannot_be_covered_edits_still_are(project, monkeypatch, why):
    if why == "home directory":
        monkeypatch.setenv("HOME", str(project.root))
    elif why == "over 1 files":
        monkeypatch.setattr(scanning, "MOST_ENTRIES", 1)
    else:
        monkeypatch.setattr(scanning, "SECONDS", -1)
    async with project.turn():
        await project.call("echo two > b")
        await project.call("echo two > a", edits=["a"])
        await project.call("echo three > a")
    assert [why in warning for warning in project.warnings] == [True]
    assert why in undo(project.store, None)
    assert (project.read("a"), project.read("b")) == ("one\n", "two\n")


async def test_a_command_that_only_reads_costs_nothing(project):
    await project.run("ls -l | grep a | wc -l")
    assert not project.store.folder.exists()


@pytest.mark.parametrize("command", ["cat a > c", "ls; cp a c", "ls $(cp a c)", "cat a | tee c"])
async def test_a_command_that_starts_like_a_read_is_watched(project, command):
    await project.run(command)
    assert changed(project) == [["c"]]


async def test_a_cancelled_call_is_recorded(project):
    async with project.turn():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(None) as limit, project.recorder.call(COMMAND):
                project.sh("echo two > a")
                limit.reschedule(0)
                await asyncio.Event().wait()
    assert changed(project) == [["a"]]


async def test_a_cancel_stops_the_walk_and_the_next_turn_is_whole(project, monkeypatch):
    walking = threading.Event()
    walk = scanning.FolderScanner._walk

    def slow(scanner, *arguments, **options):
        if not walking.is_set():
            walking.set()
            while not scanner._deadline.has_passed:
                threading.Event().wait(0.01)
        return walk(scanner, *arguments, **options)

    monkeypatch.setattr(scanning.FolderScanner, "_walk", slow)
    task = asyncio.create_task(project.run("echo two > a"))
    assert await asyncio.to_thread(walking.wait, 30)
    task.cancel()
    await asyncio.wait([task])
    await project.run("echo two > b")
    assert (project.read("a"), changed(project), project.warnings) == ("one\n", [["b"]], [])


async def test_calls_at_the_same_time_make_one_checkpoint(project):
    before = project.state()
    async with project.turn(), project.recorder.call(COMMAND):
        project.sh("echo two > a")
        await project.call("echo three > a; echo new > c", edits=["a", "c"])
        project.sh("rm b")
    assert changed(project) == [["a", "b", "c"]]
    undo(project.store, None)
    assert project.state() == before


async def test_two_forges_in_one_folder_keep_their_own_changes(project, open_project):
    other = open_project(project.root)
    async with project.turn("first"), project.recorder.call(COMMAND):
        project.sh("echo two > a")
        await other.run("echo two > b", edits=["b"], conversation="second")
        with pytest.raises(CheckpointError, match="running a call"):
            undo(other.store, "second")
    assert changed(project) == [["b"], ["a"]]
    undo(other.store, "sec")
    assert (project.read("a"), project.read("b")) == ("two\n", "one\n")
    assert project.recorder.take_notes("first") == ""
    assert project.recorder.take_notes("second").endswith(": b.")


async def test_old_checkpoints_and_their_copies_go(project, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_TURNS", 2)
    monkeypatch.setattr(pruning, "MOST_PACKS", 0)
    for number in range(4):
        await project.run(f"echo {number} > a")
    undo(project.store, None)
    undo(project.store, None)
    assert (project.read("a"), changed(project)) == ("1\n", [])
    with pytest.raises(CheckpointError, match="missing"):
        next(project.store.objects.read([blob_id(b"0\n")]))


async def test_a_full_store_keeps_the_latest_turn(project, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_BYTES_OF_A_FOLDER", 1)
    await project.run("echo two > a")
    await project.run("echo two > b")
    assert changed(project) == [["b"]]
    undo(project.store, None)
    assert project.read("b") == "one\n"


async def test_age_counts_for_turns_and_for_whole_folders(project, open_project, tmp_path):
    (tmp_path / "other").mkdir()
    other = open_project(tmp_path / "other")
    await other.run("echo x > f")
    await project.run("echo two > a")
    for file in (other.store.folder / "lock", *project.store.turns.iterdir()):
        os.utime(file, (0, 0))
    await project.run("echo two > b")
    assert changed(project) == [["b"]]
    assert not other.store.folder.exists()


async def test_all_stores_together_have_a_bound(project, open_project, tmp_path, monkeypatch):
    monkeypatch.setattr(pruning, "MOST_BYTES_IN_ALL", 1)
    (tmp_path / "other").mkdir()
    other = open_project(tmp_path / "other")
    async with other.turn(), other.recorder.call(COMMAND):
        await project.run("echo two > a")
        assert other.store.folder.exists()
    assert not project.store.folder.exists()
