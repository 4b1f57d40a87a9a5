import asyncio
import codecs
import os

import pytest

from forge.errors import ToolError
from forge.tools.coding.reading import LARGEST_LOADED
from forge.workspace import LocalWorkspace
from tests.workspaces import SAVED_AS, Kit, lay_out, snapshot


def edit(old, new, **more):
    return {"old_string": old, "new_string": new, **more}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
async def test_every_tool_keeps_how_a_file_was_saved(kit, tmp_path, save):
    lay_out(tmp_path, {"a": save("café\nold\nend\n")})
    (tmp_path / "a").chmod(0o750)
    await kit.edit_file(path="a", **edit("café\nold", "café\nnaïve"))
    assert snapshot(tmp_path) == {"a": save("café\nnaïve\nend\n")}
    await kit.apply_patch(patch="*** Begin Patch\n*** Update File: a\n-café\n+thé\n*** End Patch")
    assert snapshot(tmp_path) == {"a": save("thé\nnaïve\nend\n")}
    await kit.write_file(path="a", content="déjà\nvu\n")
    assert snapshot(tmp_path) == {"a": save("déjà\nvu\n")}
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize(
    "other", [b"\x81\x8d\xff", "é".encode() + b"\xff", "日本語".encode("shift_jis"), b"\xe2\x82"]
)
async def test_bytes_that_cannot_be_decoded_stay(kit, tmp_path, other):
    lay_out(tmp_path, {"a": other + b"\nold\n" + other})
    await kit.edit_file(path="a", **edit("old", "new"))
    assert snapshot(tmp_path) == {"a": other + b"\nnew\n" + other}


async def test_a_character_that_the_encoding_lacks(kit, tmp_path):
    lay_out(tmp_path, {"a": b"caf\xe9"})
    with pytest.raises(ToolError, match=r"cp1252, which has no '\\u65e5'"):
        await kit.edit_file(path="a", **edit("caf", "日"))
    await kit.write_file(path="a", content="日")
    assert snapshot(tmp_path) == {"a": "日".encode()}


async def test_write_makes_parents_and_adds_nothing(kit, tmp_path):
    result = await kit.write_file(path="a/b/c.txt", content="one\r\ntwo\\n")
    await kit.write_file(path="empty", content="")
    assert result.content == "Wrote a/b/c.txt (2 lines)."
    assert snapshot(tmp_path) == {"a/b/c.txt": b"one\r\ntwo\\n", "empty": b""}


async def test_edits_apply_in_sequence(kit, tmp_path):
    lay_out(tmp_path, {"a": "x x\n\tif  y:\n"})
    edits = [edit("x", "z", replace_all=True), edit("z z", "w"), edit("  if y:", "  if w:")]
    result = await kit.edit_file(path="a", edits=edits)
    assert snapshot(tmp_path) == {"a": b"w\n\tif w:\n"}
    assert result.content == (
        "Edited a: edit 1: 2 replacements; edit 3: loose match (indentation-flexible) at line 2."
    )


@pytest.mark.parametrize(
    ("name", "arguments", "advice"),
    [
        ("edit_file", {"edits": [edit("a", "b"), edit("a", "c")]}, "Edit 2 failed, so none"),
        ("edit_file", {"edits": [edit("a", "b"), edit("b", "a")]}, "as it is"),
        ("edit_file", {"edits": [edit("a", "b")], **edit("a", "b")}, "not both"),
        ("edit_file", {"old_string": "a"}, "Give both"),
        ("edit_file", {"edits": []}, "Give both"),
        ("edit_file", edit("a", "b", path="main.py"), "does not exist. Did you mean src/main.py"),
        ("edit_file", edit("a", "b", path="src"), "a folder"),
        ("edit_file", edit("a", "b", path="binary"), "binary file"),
        ("edit_file", edit("a", "b", path="odd"), "damaged utf-16"),
        ("edit_file", edit("a", "\ud83d"), "has no"),
        ("write_file", {"path": "new/", "content": ""}, "names a folder"),
        ("write_file", {"path": "src", "content": ""}, "a folder"),
        ("write_file", {"path": "../out", "content": ""}, "outside the workspace"),
    ],
)
async def test_a_failure_says_why_and_changes_nothing(kit, tmp_path, name, arguments, advice):
    lay_out(
        tmp_path, {"src/main.py": "a", "binary": b"a\0\1", "odd": codecs.BOM_UTF16_LE + b"a\0b"}
    )
    before = snapshot(tmp_path)
    with pytest.raises(ToolError, match=advice):
        await getattr(kit, name)(**{"path": "src/main.py", **arguments})
    assert snapshot(tmp_path) == before


async def test_a_huge_file_is_left_to_the_shell(kit, tmp_path):
    lay_out(tmp_path, {"a": "a"})
    os.truncate(tmp_path / "a", LARGEST_LOADED + 1)
    with pytest.raises(ToolError, match="too large"):
        await kit.edit_file(path="a", **edit("a", "b"))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("edit_file", edit("mine", "new", path="link")),
        ("write_file", {"path": "./a", "content": "new"}),
        ("apply_patch", {"patch": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}),
    ],
)
async def test_a_file_that_changed_must_be_read_again(kit, tmp_path, name, arguments):
    lay_out(tmp_path, {"a": "mine 1"})
    (tmp_path / "link").symlink_to("a")
    await kit.read_file(path="a")
    status = (tmp_path / "a").stat()
    lay_out(tmp_path, {"a": "mine 2"})
    os.utime(tmp_path / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    for _ in range(2):
        with pytest.raises(ToolError, match="changed since you read it"):
            await getattr(kit, name)(**arguments)
    assert snapshot(tmp_path)["a"] == b"mine 2"
    await kit.read_file(path="a")
    await getattr(kit, name)(**arguments)
    assert snapshot(tmp_path).get("a") != b"mine 2"


async def test_a_touch_is_no_change(kit, tmp_path):
    await kit.write_file(path="a", content="one")
    os.utime(tmp_path / "a", (1, 1))
    await kit.edit_file(path="a", **edit("one", "two"))
    assert snapshot(tmp_path) == {"a": b"two"}


async def test_agents_that_share_a_workspace_lose_no_edit(tmp_path):
    lay_out(tmp_path, {"a": "a b c d"})
    workspace = LocalWorkspace(tmp_path)
    await asyncio.gather(
        *(Kit.on(workspace).edit_file(path="a", **edit(x, x.upper())) for x in "abcd")
    )
    assert snapshot(tmp_path) == {"a": b"A B C D"}


@pytest.mark.skipif(os.getuid() == 0, reason="root may write any file")
async def test_a_read_only_file_is_not_replaced(kit, tmp_path):
    lay_out(tmp_path, {"a": "kept"})
    (tmp_path / "a").chmod(0o444)
    with pytest.raises(ToolError, match="Permission denied"):
        await kit.write_file(path="a", content="new")
    assert snapshot(tmp_path) == {"a": b"kept"}


@pytest.mark.parametrize("path", ["~/notes.txt", " a.py", "a.py\n", "src\new.py"])
async def test_a_slip_in_a_new_name_makes_no_file(kit, tmp_path, path):
    with pytest.raises(ToolError, match=r"home directory|stray space"):
        await kit.write_file(path=path, content="x")
    assert not list(tmp_path.iterdir())


async def test_an_oddly_named_file_that_exists_can_be_written(kit, tmp_path):
    lay_out(tmp_path, {"a ": "old"})
    await kit.write_file(path="a ", content="new")
    assert snapshot(tmp_path) == {"a ": b"new"}
