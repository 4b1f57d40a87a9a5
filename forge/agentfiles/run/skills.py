"""Giving an agent the project and user skills that its file lists under `skills`."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase

from forge._support.home import config_dir
from forge._support.suggestions import choices
from forge.agentfiles.file.values import Text
from forge.environment import Environment
from forge.tools.skills.finding import SkillFinder
from forge.tools.skills.reader import SkillReader
from forge.workspace import Workspace

_PROJECT_FOLDERS = (".agents/skills", ".claude/skills")
_SHARE_OF_WINDOW = 16
_MOST_TOKENS = 2000


async def install_skills(
    patterns: Sequence[Text], environment: Environment, workspace: Workspace, window: int
) -> list[str]:
    """Register `read_skill` if there is any skill to read. Gives the warnings for the user."""
    for tool in environment.get_tools():
        if isinstance(tool, SkillReader):  # The program's choice, or a subagent's original's.
            return []
    finder = SkillFinder(environment.conversation.policies)
    for folder in _PROJECT_FOLDERS:
        await finder.search_workspace(workspace, folder)
    if (own := config_dir() / "skills").is_dir():
        await finder.search_folder(own)

    warnings = [*(f"Going on without a skill. {fault}" for fault in finder.faults), *finder.hidden]
    for pattern in patterns:
        name = pattern.text
        if not (name in finder.skills or "*" in name or name.startswith("-")):
            advice = choices(name, finder.skills)
            warnings.append(str(pattern.fault(f"there is no skill {name!r}. {advice}")))
    skills = [skill for name, skill in finder.skills.items() if _is_chosen(name, patterns)]
    if not skills:
        return warnings
    if any(spec.name == SkillReader.name for spec in environment.specs):
        return [*warnings, "Going on without skills, as a tool is named read_skill. Rename it."]
    environment.register_tool(SkillReader(skills, min(window // _SHARE_OF_WINDOW, _MOST_TOKENS)))
    return warnings


def _is_chosen(name: str, patterns: Sequence[Text]) -> bool:
    matching = [each.text for each in patterns if fnmatchcase(name, each.text.removeprefix("-"))]
    return bool(matching) and not any(text.startswith("-") for text in matching)
