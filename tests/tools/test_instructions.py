import platform

import pytest

from forge.tools import project_instructions
from forge.workspace import LocalWorkspace
from tests.workspaces import SAVED_AS, lay_out


async def sections(root, **options):
    first, *rest = (await project_instructions(LocalWorkspace(root), **options)).split("\n\n")
    assert first == f"Platform: {platform.system()}. Working directory: {root}"
    return [section.removeprefix("Instructions from ") for section in rest]


async def test_from_the_repositorys_top_down(tmp_path):
    folders = ["", "repo/", "repo/a/", "repo/a/b/", "repo/other/"]
    lay_out(tmp_path, {f"{folder}AGENTS.md": f"In {folder}" for folder in folders})
    assert await sections(tmp_path / "repo/a") == ["AGENTS.md:\nIn repo/a/"]
    lay_out(tmp_path, {"repo/.git": "gitdir: a worktree has a file here"})
    assert await sections(tmp_path / "repo/a") == [
        "../AGENTS.md:\nIn repo/",
        "AGENTS.md:\nIn repo/a/",
    ]


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
async def test_however_the_file_was_saved(tmp_path, save):
    lay_out(tmp_path, {"AGENTS.md": save("Be brief.\nSay café")})
    assert await sections(tmp_path) == ["AGENTS.md:\nBe brief.\nSay café"]


async def test_old_line_endings_and_a_stray_nul(tmp_path):
    lay_out(tmp_path, {"AGENTS.md": "One.\rTwo.\0\r"})
    assert await sections(tmp_path) == ["AGENTS.md:\nOne.\nTwo."]


async def test_vendor_files_only_when_named_and_no_text_twice(tmp_path):
    lay_out(tmp_path, {"AGENTS.md": "All.", "CLAUDE.md": "One.", "COPY.md": "All."})
    (tmp_path / "GEMINI.md").symlink_to("AGENTS.md")
    assert await sections(tmp_path, extra_names="GEMINI.md") == ["AGENTS.md:\nAll."]
    assert len(await sections(tmp_path, extra_names=["COPY.md"])) == 1
    assert (await sections(tmp_path, extra_names=["CLAUDE.md"]))[1] == "CLAUDE.md:\nOne."


async def test_the_nearest_file_is_served_first(tmp_path):
    lay_out(tmp_path, {".git/HEAD": "", "AGENTS.md": "0123456789", "a/AGENTS.md": "Nearest"})
    assert await sections(tmp_path / "a", budget=10) == [
        "../AGENTS.md:\n012\n[The rest is left out.]",
        "AGENTS.md:\nNearest",
    ]


@pytest.mark.parametrize("target", ["../private", ".git/config", "absent", "AGENTS.md", "."])
async def test_a_link_brings_in_nothing_private(tmp_path, target):
    lay_out(tmp_path, {"private": "x", "repo/.git/config": "x"})
    (tmp_path / "repo/AGENTS.md").symlink_to(target)
    assert await sections(tmp_path / "repo") == []
