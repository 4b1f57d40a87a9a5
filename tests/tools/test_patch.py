import pytest

from forge.errors import ToolError
from tests.workspaces import lay_out, patch_of, snapshot

TWINS = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n"


@pytest.mark.parametrize(
    ("text", "body", "expected"),
    [
        ("a\nb\nc\n", "@@\n a\n-b\n+B\n c", "a\nB\nc\n"),
        ("x\nx\nx\n", "-x\n+1\n@@\n-x\n+2", "1\n2\nx\n"),
        ("x\nx\n", "-x\n+y\n*** End of File", "x\ny\n"),
        (TWINS, "@@ class B:\n@@   def f():\n-    x\n+    y", f"{TWINS[:-2]}y\n"),
        ("f:\n x\n", "@@ f:\n f:\n- x\n+ y", "f:\n y\n"),
        ("a\n\nb\n", " a\n\n-b\n+c\n\n", "a\n\nc\n"),
        ("a\nb\n", "-b\n+c\n ", "a\nc\n"),
        ("a\nb\n", "+first\n a", "first\na\nb\n"),
        ("a\r\nb", "+c", "a\r\nb\r\nc"),
        ("a\r\nb\nc", " a\n-b\n-c\n+B\n+C", "a\r\nB\nC"),
        ("", "+a", "a\n"),
        ("a\n", "-a", ""),
        ("a\n", "-a\n+*** End Patch\n+@@ \\1", "*** End Patch\n@@ \\1\n"),
        ("a\n*** Delete File: f\n", "-a\n+b\n *** Delete File: f", "b\n*** Delete File: f\n"),
        ("a\n*** End Patch\nb\n", " a\n *** End Patch\n-b", "a\n*** End Patch\n"),
    ],
)
async def test_an_update(kit, tmp_path, text, body, expected):
    lay_out(tmp_path, {"f": text})
    assert (
        await kit.apply_patch(patch=patch_of("*** Update File: f", body))
    ).content == "Updated f."
    assert snapshot(tmp_path) == {"f": expected.encode()}


@pytest.mark.parametrize(
    ("text", "body", "expected"),
    [
        ("a  \nb\n", " a\n-b\n+c", "a  \nc\n"),
        ("if a:\n\tb\n", " if a:\n-    b\n+    if c:\n+        d", "if a:\n\tif c:\n\t\td\n"),
        ("“a” — b\nc\n", ' "a" - b\n-c\n+d', "“a” — b\nd\n"),
    ],
)
async def test_loose_context_stays_as_the_file_has_it(kit, tmp_path, text, body, expected):
    lay_out(tmp_path, {"f": text})
    result = await kit.apply_patch(patch=patch_of("*** Update File: f", body))
    assert result.content == "Updated f (loose match)."
    assert snapshot(tmp_path) == {"f": expected.encode()}


@pytest.mark.parametrize(
    "wrap",
    [
        "\n {}\n\n".format,
        "<<'EOF'\n{}\nEOF".format,
        "apply_patch <<EOF\n{}\nEOF\n".format,
        lambda patch: patch.replace("\n", "\r\n"),
        lambda patch: patch.replace("***", "  ***"),
    ],
)
async def test_wrappings(kit, tmp_path, wrap):
    await kit.apply_patch(patch=wrap(patch_of("*** Add File: my file", "+a", "", "+b")))
    assert snapshot(tmp_path) == {"my file": b"a\n\nb\n"}


async def test_later_sections_see_earlier_ones(kit, tmp_path):
    lay_out(tmp_path, {"a": b"\0\1", "b": "old"})
    patch = patch_of(
        "*** Delete File: b\n*** Update File: a\n*** Move to: b",
        "*** Add File: a\n+one\n*** Update File: a\n-one\n+two",
    )
    await kit.apply_patch(patch=patch)
    assert snapshot(tmp_path) == {"a": b"two\n", "b": b"\0\1"}


@pytest.mark.parametrize(
    ("section", "advice"),
    [
        ("*** Update File: a\n-one two four\n+x", r"closest lines are:\n1\tone two three"),
        ("*** Update File: a\n@@ absent\n-end", "No match for '@@ absent'"),
        ("*** Update File: a\n-end\n@@\n-one two three", "at line 1. .* the file's order"),
        ("*** Update File: a\n@@ -2,1 +2,1 @@\n-end", "no line numbers"),
        ("*** Update File: a\n end", "leaves the file as it is"),
        ("*** Add File: c/\n+x", "names a folder"),
        ("*** Update File: a\n*** Move to: c/", "names a folder"),
        ("*** Update File: a\n-one two three\n*** End of File", "No match"),
        ("*** Update File: a", "has no lines"),
        ("*** Update File: a\nend", "Line 5 of the patch is out of place"),
        ("*** Add File: c\n-x", "out of place"),
        ("*** Delete File: a\n-end", "out of place"),
        ("*** Delete File: absent", "does not exist"),
        ("*** Delete File: a\n*** Update File: a\n-end", "does not exist at this point"),
        ("*** Delete File: link", "symbolic link"),
        ("*** Update File: a\n*** Move to: b", "exists already"),
        ("*** Update File: a\n*** Move to: ../a", "outside the workspace"),
        ("*** Add File: ../c\n+x", "outside the workspace"),
    ],
)
async def test_one_bad_section_stops_them_all(kit, tmp_path, section, advice):
    lay_out(tmp_path, {"a": "one two three\nend\n", "b": ""})
    (tmp_path / "link").symlink_to("a")
    before = snapshot(tmp_path)
    with pytest.raises(ToolError, match=advice):
        await kit.apply_patch(patch=patch_of("*** Add File: new\n+x", section))
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "patch", ["", patch_of(), "--- a\n+++ a\n", "*** Begin Patch\n*** Add File: cut\n+x"]
)
async def test_what_is_not_a_whole_patch(kit, tmp_path, patch):
    with pytest.raises(ToolError, match=r"\*\*\*"):
        await kit.apply_patch(patch=patch)
    assert snapshot(tmp_path) == {}


async def test_lines_that_miss_their_anchor_are_reported(kit, tmp_path):
    lay_out(tmp_path, {"f": "a\nb\n"})
    result = await kit.apply_patch(patch=patch_of("*** Update File: f", "@@ a", "+c"))
    assert "went to the end of the file" in result.content
    assert snapshot(tmp_path) == {"f": b"a\nb\nc\n"}
