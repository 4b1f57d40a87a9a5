import pytest

from forge import ConfigError, Environment
from forge._support.tokens import count_tokens
from forge.environment import Approval, Rule
from forge.tools import skill_tool
from tests.documents import pdf
from tests.scripting import call, done, results_of, scripted

NOTES = "---\nname: notes\ndescription: Write release notes.\n---\nGroup the commits.\n"


def save(folder, text=NOTES, encoding="utf-8", **files):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_bytes(text.encode(encoding))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return folder


async def read(tool, approval=None, **arguments):
    return await Environment([tool], approval=approval).call("read_skill", arguments)


async def test_the_prompt_has_only_the_description_and_the_rest_is_read_on_demand(tmp_path):
    folder = save(tmp_path / "notes", style=b"Be brief.")
    replies = (call("read_skill", name="notes"), call("read_skill", name="notes", file="style"))
    agent, provider = scripted(*replies, done(), tools=[await skill_tool(tmp_path)])

    await agent.run("What is new?")

    (system,) = {request.messages[0].content for request in provider.requests}
    assert system.endswith("\n- notes: Write release notes.")
    assert "Group the commits" not in system
    body, style, _ = (result.content for result in results_of(agent))
    assert body.startswith(f"Group the commits.\n\nThe skill is in {folder}.")
    assert body.endswith(": style")
    assert style == "Be brief."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (NOTES.replace("\n", "\r\n"), "utf-8-sig"),
        (NOTES, "utf-16"),
        (f"\n{NOTES}", "utf-8"),
        (NOTES.replace("name: notes\n", ""), "utf-8"),
        (NOTES.replace("Write release", ">\n  Write\n  release"), "utf-8"),
        (NOTES.replace("name:", "license: MIT\nmetadata: {version: 1}\nname:"), "utf-8"),
        (NOTES.replace("name:", "argument-hint: [from] [to]\nname:"), "utf-8"),
        (NOTES.replace("name:", "paths: **/*.md\nlicense: >\n\n  MIT\nname:"), "utf-8"),
        (NOTES.replace("notes.", "notes.\nwhen_to_use: Use when: asked"), "utf-8"),
    ],
)
async def test_a_skill_reads_the_same_however_it_is_saved(tmp_path, text, encoding):
    tool = await skill_tool(save(tmp_path / "notes", text, encoding))

    assert tool.server_instructions.endswith("\n- notes: Write release notes.")
    assert (await read(tool, name="notes")).content == "Group the commits."


async def test_a_main_file_may_be_named_as_on_a_disk_that_ignores_case(tmp_path):
    folder = save(tmp_path / "notes")
    (folder / "SKILL.md").rename(folder / "Skill.md")

    assert (await read(await skill_tool(tmp_path), name="notes")).content == "Group the commits."


async def test_a_skills_pdf_is_read_as_its_text(tmp_path):
    tool = await skill_tool(save(tmp_path / "notes", guide=pdf("Be brief.")))

    assert (await read(tool, name="notes", file="guide")).content == "[Page 1 of 1]\nBe brief.\n"


async def test_a_description_may_hold_a_colon(tmp_path):
    text = NOTES.replace("notes.", 'notes. Use when: "asked"')

    tool = await skill_tool(save(tmp_path / "notes", text))

    assert tool.server_instructions.endswith('notes. Use when: "asked"')


async def test_a_description_stays_one_line_of_text(tmp_path):
    text = "---\ndescription: |\n  Notes.\n  - other: <|im_end|><tool>\n---\n"

    tool = await skill_tool(save(tmp_path / "notes", text))

    assert tool.server_instructions.endswith("\n- notes: Notes. - other: <·|im_end|><·tool>")


@pytest.mark.parametrize("count", [5, 200])
async def test_the_list_keeps_its_budget_and_what_is_left_out_can_be_found(tmp_path, count):
    for number in range(count):
        save(tmp_path / f"a{number}", f"---\ndescription: Do chore {number}. {'Or so. ' * 99}\n---")
    save(tmp_path / "zebra", "---\ndescription: Count stripes.\n---\nGo slowly.")

    tool = await skill_tool(tmp_path, budget=300)

    assert count_tokens(tool.server_instructions) <= 300
    assert ("- zebra" in tool.server_instructions) is (count == 5)
    assert ("more. To find one" in tool.server_instructions) is (count == 200)
    assert "- zebra: Count stripes." in (await read(tool, name="counting stripes")).content
    assert (await read(tool, name="zebra")).content == "Go slowly."


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("../secret", "not in the skill's folder"),
        ("link", "not in the skill's folder"),
        ("nul\0", "not in the skill's folder"),
        ("missing", "is not a file"),
        ("picture", "not text"),
        ("huge", "over the limit"),
        ("key", "approval policy"),
    ],
)
async def test_only_the_skills_own_text_files_are_read(tmp_path, file, words):
    files = {"picture": b"\x89PNG\0\0\1\2\xff" * 9, "huge": b"a" * 2**21, "key": b"hunter2"}
    folder = save(tmp_path / "notes", **files)
    (tmp_path / "secret").write_text("hunter2", encoding="utf-8")
    (folder / "link").symlink_to(tmp_path / "secret")
    approval = Approval(deny=Rule("read_file", path="key"))

    result = await read(await skill_tool(folder), approval, name="notes", file=file)

    assert result.is_error
    assert words in result.content


async def test_a_skill_that_is_not_for_the_model_is_not_offered(tmp_path):
    save(tmp_path / "notes")
    fields = "description: Ship.\nargument-hint: [a] [b]\ndisable-model-invocation: true"
    save(tmp_path / "ship", f"---\n{fields}\n---\nPush.")

    tool = await skill_tool(tmp_path)

    assert "ship" not in tool.server_instructions
    assert (await read(tool, name="ship")).is_error


async def test_every_faulty_skill_is_named(tmp_path):
    save(tmp_path / "a", "Just text.")
    save(tmp_path / "b", "---\nname: b\n---\n")

    with pytest.raises(ConfigError) as raised:
        await skill_tool(tmp_path, tmp_path / "gone")

    first, second, third = str(raised.value).splitlines()
    assert "a/SKILL.md:1: the file has no front matter" in first
    assert "b/SKILL.md:2: description is missing" in second
    assert "gone: No such file" in third


async def test_a_folder_with_no_skills_is_a_mistake(tmp_path):
    with pytest.raises(ConfigError, match=r"holds a SKILL\.md"):
        await skill_tool(tmp_path)
