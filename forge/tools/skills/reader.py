"""The `read_skill` tool, and the list of skills that comes with it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from forge._support.front_matter import FrontMatter
from forge._support.suggestions import close_matches
from forge.errors import ConfigError, ToolError, require_positive
from forge.prompts import listings
from forge.tools.ranking import WordIndex, word_counts
from forge.tools.skills.finding import SKILL_FILES, Skill, SkillFinder
from forge.tools.tool import Tool, ToolContext

_FILES_LISTED = 30
_MATCHES_LISTED = 5
_MATCH_TOKENS = 400


async def skill_tool(*folders: str | os.PathLike[str], budget: int = 500) -> Tool:
    """Return the `read_skill` tool. Each folder is either a skill or a folder of skills.

    The skills' names and descriptions go into the system prompt, within `budget` tokens.
    """
    require_positive(budget=budget)
    finder = SkillFinder()
    for folder in folders:
        if not isinstance(folder, str | os.PathLike):
            raise ConfigError(f"A folder of skills must be a path, not {folder!r:.60}.")
        await finder.search_folder(Path(folder).expanduser())
    if finder.faults:
        raise ConfigError("\n".join(finder.faults))
    if not finder.skills:
        raise ConfigError(
            "There are no skills for a model in those folders. "
            "Give one that holds a SKILL.md, or holds folders that do."
        )
    return SkillReader(finder.skills.values(), budget)


class SkillReader:
    """An environment puts `server_instructions` in the system prompt, as it does an MCP tool's."""

    name = "read_skill"
    description = listings.READ_SKILL
    read_only = True

    def __init__(self, skills: Iterable[Skill], budget: int) -> None:
        self._skills = {skill.name: skill for skill in skills}
        self.server_instructions = listings.skill_listing(self._described(self._skills), budget)

    @property
    def parameters(self) -> Mapping[str, Any]:
        file = {"type": "string", "description": "Only for one of the files that the skill lists"}
        return {
            "type": "object",
            "properties": {"name": {"type": "string"}, "file": file},
            "required": ["name"],
            "additionalProperties": False,
        }

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> str:
        name = arguments["name"].strip()
        if (skill := self._skills.get(name)) is None:
            raise ToolError(self._not_found(name))
        folder = skill.folder
        policies = context.conversation.policies
        file = arguments.get("file", "").strip().removeprefix(f"{folder.place}/")
        if file and file not in SKILL_FILES:
            if not await folder.holds(file):
                raise ToolError(f"{file} is not in the skill's folder. Give a file that it lists.")
            return await folder.read(file, policies, self.name)
        text = await folder.read(skill.main_file, policies, self.name)
        body = FrontMatter.of(text, folder.place).body.strip() or skill.description
        files = await folder.files()
        if not files:
            return body
        listed = ", ".join(files[:_FILES_LISTED])
        if len(files) > _FILES_LISTED:
            listed += f" and {len(files) - _FILES_LISTED} more"
        return f"{body}\n\n{listings.SKILL_FILES.format(folder=folder.place, files=listed)}"

    def _not_found(self, words: str) -> str:
        """This is also the search for skills that the prompt has no room to list."""
        index = WordIndex({n: word_counts(n, s.description) for n, s in self._skills.items()})
        likely = [*close_matches(words[:100], self._skills), *index.search(words)]
        names = islice(dict.fromkeys(likely or self._skills), _MATCHES_LISTED)
        listing = listings.skill_listing(self._described(names), _MATCH_TOKENS)
        return f"There is no skill named {words[:100]!r}. {listing}"

    def _described(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self._skills[name].description for name in names}
