import os
from unittest.mock import Mock

import pytest

from forge.checkpoints import scanning
from forge.checkpoints.changes import CheckpointError
from forge.checkpoints.restoring import Restoration
from forge.checkpoints.review import diff, preview_undo, undo

ODD = r"""'-x' 'a b' 'q"\' "$(printf 'new\nline')" "$(printf '\377')" git~1 ':(top)*'"""
REPOSITORY = "git init -q sub; echo one > sub/f; git -C sub add f"
CASES = {
    "new, changed and deleted": ("", "echo two > a; rm b; echo new > c"),
    "line endings and attributes": (
        r"printf '* text eol=lf ident filter=x\n' > .gitattributes; printf '$Id: x $\r\n\n' > a",
        "echo two > a",
    ),
    "binary and empty": (r"printf '\0\377' > a; : > b", "echo two > a; rm b"),
    "modes": ("chmod 600 a; chmod 751 b; mkdir -m 750 d", "rm a; chmod 644 b; chmod 777 d"),
    "links": ("ln -s a l; ln -s /nowhere m", "ln -sf b l; rm m b; echo x > m; ln -s a b"),
    "odd names": (f'for n in {ODD}; do echo one > "./$n"; done', f"rm -f -- {ODD}; rm a"),
    "new folders": ("mkdir kept", "mkdir -p d/e empty; echo x > d/e/f; echo x > kept/f"),
    "read-only folder": ("", "mkdir d; echo x > d/f; chmod 555 d"),
    "deleted folders": ("mkdir -p d/e; mkdir -m 700 d/empty; echo x > d/e/f", "rm -r d"),
    "file for folder": ("mkdir d; echo x > d/f", "rm -r d a; echo x > d; mkdir a; echo x > a/f"),
    "link for folder": ("mkdir d e; echo x > d/f; echo y > e/f", "rm -r d; ln -s e d"),
    "nested repository": (REPOSITORY, "echo two > sub/f; echo x > sub/g"),
    "a rule is dropped": ("echo .env > .gitignore; echo key > .env", ": > .gitignore"),
    "a rule is added": ("", "echo a > .gitignore; echo two > a"),
    "a moved folder with hidden things": (
        "echo .env > .gitignore; mkdir -p d/node_modules/x; echo key > d/.env; echo x > d/f",
        "mv d e; echo new > c",
    ),
    "a moved repository": (REPOSITORY, "mkdir vendor; mv sub vendor/lib"),
    "a new package that was run": (
        "",
        "mkdir -p p/q/__pycache__; : > p/q/m; : > p/q/__pycache__/m",
    ),
    "pipes": ("mkfifo pipe .gitignore", "echo two > a"),
}


@pytest.mark.parametrize("case", CASES)
async def test_undo_restores_everything_exactly(project, case):
    setup, command = CASES[case]
    project.sh(setup)
    before = project.state()
    await project.run(command)
    assert project.state() != before
    assert diff(project.store, None, all_turns=False).patch.startswith("diff --git")
    undo(project.store, None)
    assert project.state() == before
    assert project.warnings == []


async def test_a_change_that_keeps_size_and_time_is_seen(project, monkeypatch):
    monkeypatch.setattr(scanning, "_COARSEST_TICK_NS", 0)
    await project.run("true")
    await project.run("touch -r a b; echo two > a; touch -r b a")
    undo(project.store, None)
    assert project.read("a") == "one\n"


async def test_each_undo_goes_a_turn_further_back(project):
    await project.run("echo two > a")
    await project.run("echo three > a")
    await project.run("true")
    for expected in ("two\n", "one\n"):
        undo(project.store, None)
        assert project.read("a") == expected
    with pytest.raises(CheckpointError, match="nothing to undo"):
        undo(project.store, None)


@pytest.mark.parametrize(
    "later", ["echo mine > a", "rm a", "chmod +x a", "echo mine > d/f", "rm -r d; ln -s .. d"]
)
async def test_a_later_change_refuses_all_of_it(project, later):
    project.sh("mkdir d; echo one > d/f")
    await project.run("echo two > a; echo two > b; rm d/f")
    project.sh(later)
    mine = project.state()
    with pytest.raises(CheckpointError, match=r"Nothing was undone, because (a|d/f) changed after"):
        undo(project.store, None)
    assert project.state() == mine


async def test_what_the_user_does_between_calls_and_turns_is_not_the_turns(project):
    await project.run("echo two > a")
    project.sh("echo mine >> a")
    async with project.turn():
        await project.call("echo three >> a")
        project.sh("echo mine > b")
        await project.call("echo new > c")
    patch = diff(project.store, None, all_turns=True).patch
    assert [line for line in patch.splitlines() if line[0] == "+" and line[1] != "+"] == [
        "+two",
        "+new",
        "+three",
    ]
    undo(project.store, None)
    assert (project.read("a"), project.read("b")) == ("two\nmine\n", "mine\n")


async def test_an_edit_between_two_of_the_turns_own_is_not_overwritten(project):
    async with project.turn():
        await project.call("echo two >> a")
        project.sh("echo mine >> a")
        await project.call("echo three >> a")
    with pytest.raises(CheckpointError, match="changed a in the middle"):
        undo(project.store, None)


async def test_a_new_folder_stays_for_the_users_file(project):
    await project.run("mkdir d; echo x > d/f")
    project.sh("echo mine > d/g")
    assert "holds other files: d." in undo(project.store, None)
    assert os.listdir(project.root / "d") == ["g"]


async def test_hidden_files_count_once_an_edit_names_them(project):
    project.sh("printf '.env\\nbuild/\\n*.log\\n' > .gitignore; echo key > .env")
    async with project.turn():
        await project.call("echo other > .env", edits=[".env"])
        await project.call("mkdir build; echo x > build/f", edits=["build/f"])
        await project.call("echo more >> .env; echo x > run.log")
    undo(project.store, None)
    assert project.read(".env") == "key\n"
    assert set(project.state()) == {"a", "b", ".gitignore", ".env", "run.log"}


async def test_rules_above_the_root_count_and_caches_do_not(project):
    project.sh("mkdir ../.git; echo '/project/*.log' > ../.gitignore")
    await project.run("echo two > a; echo x > run.log; mkdir __pycache__; : > __pycache__/a.pyc")
    assert [change.path for change in project.store.checkpoints()[0].changes] == ["a"]


async def test_the_only_copy_of_a_hidden_file_is_not_deleted(project):
    project.sh("echo .env > .gitignore; echo key > .env")
    await project.run("mv .env moved; echo two > a")
    report = undo(project.store, None)
    assert (project.read("moved"), project.read("a")) == ("key\n", "one\n")
    assert "Not restored, as too large or hidden: .env." in report


@pytest.mark.parametrize(
    ("commands", "backup"),
    [
        (["mv .env saved; echo other > .env"], "saved"),
        (["mv .env b; echo other > .env"], "b"),
        (["cp .env .env.bak; echo other > .env"], ".env.bak"),
        (["cp .env env.old", "echo other > .env"], "env.old"),
        (["cp .env env.old", "rm .env"], "env.old"),
        (["mv out old; mkdir out"], "old/f"),
        (["mv .venv old"], "old/f"),
        (["mv big old; : > big"], "old"),
    ],
)
@pytest.mark.parametrize("is_slow", [False, True])
async def test_a_backup_of_what_has_no_copy_is_kept(
    project, monkeypatch, commands, backup, is_slow
):
    if is_slow:  # So that a file from one command is old by the next, and is not read again.
        monkeypatch.setattr(scanning, "_COARSEST_TICK_NS", 0)
    monkeypatch.setattr(scanning, "LARGEST_FILE", 100)
    project.sh("printf '.env\\nout\\n' > .gitignore; mkdir out .venv")
    project.sh("echo key | tee .env out/f .venv/f big; seq 100 >> big")
    async with project.turn():
        await project.call("echo two > a; echo new > c")
        for command in commands:
            await project.call(command)
    assert f"large or hidden: {backup}." in undo(project.store, None)
    assert project.read(backup).startswith("key\n")
    assert project.read("a") == "one\n"
    assert "c" not in project.state()


async def test_a_huge_file_is_moved_back_through_calls_and_turns(project, monkeypatch):
    monkeypatch.setattr(scanning, "LARGEST_FILE", 100)
    first = project.state()
    await project.run("seq 100 > big")
    second = project.state()
    async with project.turn():
        await project.call("mv big c; echo new > d")
        await project.call("mv c e")
    remarks = diff(project.store, None, all_turns=False).remarks
    assert remarks == ["Moved, but too large or hidden to show: big to e."]
    assert undo(project.store, None).splitlines()[1:] == ["  move    e to big", "  delete  d"]
    assert project.state() == second
    undo(project.store, None)
    assert project.state() == first


@pytest.mark.parametrize("later", ["echo mine > x.log", "ln -s nowhere x.log"])
async def test_a_move_back_overwrites_nothing(project, later):
    project.sh("echo '*.log' > .gitignore; echo old > x.log")
    await project.run("mv x.log y.log")
    project.sh(later)
    mine = project.state()
    assert "Not restored, as too large or hidden: x.log." in undo(project.store, None)
    assert project.state() == mine


@pytest.mark.parametrize("limit", ["LARGEST_FILE", "MOST_BYTES"])
async def test_a_huge_file_is_named_and_the_rest_is_undone(project, monkeypatch, limit):
    monkeypatch.setattr(scanning, limit, 100)
    project.sh("seq 100 > big; seq 100 > untouched")
    await project.run("echo x >> big; seq 200 > new; echo two > a")
    remarks = diff(project.store, None, all_turns=False).remarks
    assert remarks == ["Changed, but too large or hidden to show: big, new."]
    assert "Not restored, as too large or hidden: big." in undo(project.store, None)
    assert set(project.state()) == {"a", "b", "big", "untouched"}
    assert project.read("a") == "one\n"


async def test_a_folder_that_could_not_be_listed_does_not_look_new(project, monkeypatch):
    project.sh("mkdir d; echo mine > d/f")
    scandir = os.scandir

    def refusing(path):
        if str(path).endswith("project/d") and project.read("a") == "one\n":
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    await project.run("echo two > a")
    assert [change.path for change in project.store.checkpoints()[0].changes] == ["a"]


async def test_the_diff_tells_of_what_a_patch_cannot_show(project):
    project.sh("chmod 644 a")
    await project.run("chmod 600 a; mkdir empty")
    remarks = diff(project.store, None, all_turns=False).remarks
    assert remarks == ["The mode of a went from 644 to 600.", "New folder: empty"]


async def test_a_damaged_store_changes_nothing(project):
    await project.run("echo two > a; echo new > c")
    after = project.state()
    for pack in project.store.folder.glob("git/objects/pack/*"):
        pack.unlink()
    with pytest.raises(CheckpointError, match=r"copy is missing.*delete"):
        undo(project.store, None)
    assert project.state() == after


async def test_an_interrupted_undo_can_be_finished(project, monkeypatch):
    before = project.state()
    await project.run("echo two > a; rm b; mkdir b; echo new > c")
    with monkeypatch.context() as patched:
        patched.setattr(Restoration, "_put_back", Mock(side_effect=OSError("the disk failed")))
        with pytest.raises(CheckpointError, match="not complete"):
            undo(project.store, None)
    undo(project.store, None)
    assert project.state() == before


async def test_only_the_turn_that_was_agreed_to_is_undone(project):
    await project.run("echo two > a")
    agreed, _ = preview_undo(project.store, None)
    await project.run("echo two > b")
    with pytest.raises(CheckpointError, match="in the meantime"):
        undo(project.store, None, agreed)


async def test_a_new_small_file_takes_the_room_of_unchanged_larger_ones(project, monkeypatch):
    monkeypatch.setattr(scanning, "_COARSEST_TICK_NS", 0)
    monkeypatch.setattr(scanning, "MOST_BYTES", 1010)
    project.sh("head -c 500 /dev/zero | tee data1 > data2")
    await project.run("true")
    project.sh("echo 'def main(): pass' > main.py")
    await project.run("echo broken > main.py")
    undo(project.store, None)
    assert project.read("main.py") == "def main(): pass\n"


async def test_a_file_that_the_last_snapshot_has_lost_is_read_again(project, monkeypatch):
    monkeypatch.setattr(scanning, "_COARSEST_TICK_NS", 0)
    await project.run("true")
    last = project.store.snapshot_file
    last.write_text(last.read_text().replace('"a":', '"z":', 1))
    await project.run("echo two > a")
    undo(project.store, None)
    assert project.read("a") == "one\n"
