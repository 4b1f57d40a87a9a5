"""The report of a syntax error that a change has brought."""

import re

import pytest

from forge import Environment, ToolContext
from forge.environment import Approval, Rule
from tests.workspaces import SAVED_AS, lay_out, patch_of


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "line"),
    [
        ("a.py", "x = 1\nif x:\n    pass\n", "if x:", "if x", 2),
        ("a.json", '{\n"a": 1,\n"b": 2\n}\n', '"b": 2', "b: 2", 3),
        ("a.toml", 'a = 1\nb = "x"\nc = 2\n', 'b = "x"', "b = x", 2),
        ("a.YML", "a: 1\nb: 2\nc: 3\n", "b: 2", "b: 2: 3", 2),
    ],
)
@pytest.mark.parametrize("saved", ["utf-8", "bom", "crlf"])
async def test_the_edit_is_made_and_its_error_quoted(
    kit, tmp_path, path, text, old, new, line, saved
):
    lay_out(tmp_path, {path: SAVED_AS[saved](text)})
    result = await kit.edit_file(path=path, old_string=old, new_string=new)
    report, fault, quoted, advice = result.content.split("\n")
    assert report == f"Edited {path}."
    assert fault.startswith(f"{path} now has a syntax error in line {line}: ")
    assert (quoted, advice) == (new, "Fix it with an edit.")
    assert not result.is_error
    assert (tmp_path / path).read_bytes() == SAVED_AS[saved](text.replace(old, new))


async def test_an_error_is_reported_until_it_is_gone(kit):
    context = ToolContext()
    reports = [
        (await kit.write_file(context, path="a.py", content=content)).content
        for content in ("a = (", "a = ((", "a = ()", "a = [")
    ]
    said = [re.findall(r"(\w+) has a syntax error", report) for report in reports]
    assert said == [["now"], ["still"], [], ["now"]]


async def test_a_patch_reports_each_file(kit):
    patch = patch_of("*** Add File: a.py", "+def", "*** Add File: b.json", "+{")
    report = (await kit.apply_patch(patch=patch)).content
    assert "a.py now has a syntax error in line 1" in report
    assert "b.json now has a syntax error in line 1" in report


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", "pattern = '\\d'\n"),
        ("a.txt", "def (\n"),
        ("a.json", "\n"),
        ("a.json", "[" * 5000 + "]" * 5000),
        ("tsconfig.json", "// A comment\n{}\n"),
        (".vscode/settings.json", "// A comment\n{}\n"),
        ("a.yaml", "a: !Ref b\n---\nc: 1\n"),
    ],
    ids=lambda value: value[:20],
)
async def test_no_false_alarm(kit, recwarn, path, content):
    assert "syntax" not in (await kit.write_file(path=path, content=content)).content
    assert not [each for each in recwarn if "escape" in str(each.message)]


async def test_a_file_that_did_not_parse_before_is_not_reported(kit, tmp_path):
    lay_out(tmp_path, {"a.json": '{"a": {{ value }}, "b": 1}'})
    result = await kit.edit_file(path="a.json", old_string="1", new_string="2")
    assert result.content == "Edited a.json."


async def test_no_line_is_quoted_of_a_file_that_may_not_be_read_unasked(kit, tmp_path):
    lay_out(tmp_path, {"a.toml": 'key = "hunter2"\n'})
    approval = Approval(allow="edit_file", always_ask=Rule("read_file", path="a.toml"))
    tools = Environment(kit.tools.values(), approval=approval)
    result = await tools.call("edit_file", {"path": "a.toml", "old_string": "=", "new_string": ":"})
    assert result.content == "Edited a.toml."
