"""Limiting a project's agent files, which may be untrusted, to what the user has allowed."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

from attrs import define, evolve, field

from forge._support.home import config_dir
from forge.agentfiles import AgentFile
from forge.agentfiles.file.body import TemplateCall
from forge.agentfiles.file.lookup import SHIPPED
from forge.agentfiles.file.toolset import CATEGORIES, Toolset
from forge.agentfiles.file.values import Text
from forge.agentfiles.run.attachments import is_url
from forge.cli.display.terminal import tell

_ONLY_READ = ("read_file", "list_files", "get_file_info", *CATEGORIES["@search"])
_OUTSIDE = "it would reach outside the workspace"


def is_in_project(path: Path) -> bool:
    """Whether the file, or the link by which it was found, is in the working folder."""
    found = Path(os.path.abspath(path))
    if found.is_relative_to(SHIPPED) or found.is_relative_to(config_dir()):
        return False
    return any(each.is_relative_to(Path.cwd()) for each in (found, found.resolve()))


@define(kw_only=True)
class ProjectLimits:
    """Takes out of an agent what a project's file asks for beyond the flags, and tells the user.

    `is_contained` is for any workspace but the local one. With `has_tools_flag`, the file's `tools`
    are already those of --tools. `stored` names the user's attachments.
    """

    file: AgentFile
    is_contained: bool
    has_tools_flag: bool
    stored: Collection[str]
    _untrusted: set[str] = field(init=False)
    _notices: dict[str, None] = field(init=False, factory=dict)

    @_untrusted.default
    def _chosen_by_project(self) -> set[str]:
        """A project's files, and all that they build on: `extends` can name one of the user's."""
        chain = [*self.file.parents, self.file.path]
        while chain and not is_in_project(chain[-1]):
            chain.pop()
        return set(map(str, chain))

    def applied(self) -> AgentFile:
        file = self.file
        toolset = Toolset(file)
        asked = [(tool.name, tool.command) for tool in file.custom_tools]
        asked += [(name, by) for name in CATEGORIES["@web"] for by in toolset.listing(name)]
        left_out = [Text(f"-{name}") for name, by in asked if self._withholds(name, by)]
        steps = tuple(evolve(step, calls=self._calls(step.calls)) for step in file.body.steps)
        limited = evolve(
            file,
            tools=(*file.tools, *left_out),
            prefetch=self._calls(file.prefetch),
            body=evolve(file.body, calls=self._calls(file.body.calls), steps=steps),
            attachments=tuple(filter(self._may_attach, file.attachments)),
        )
        for notice in self._notices:
            tell(notice)
        return limited

    def _calls(self, calls: tuple[TemplateCall, ...]) -> tuple[TemplateCall, ...]:
        return tuple(
            evolve(call, is_withheld=self._withholds(call.tool_name, call.tool)) for call in calls
        )

    def _may_attach(self, name: Text) -> bool:
        if name.text not in self.stored:
            return not (is_url(name.text) and self._withholds("fetch_url", name))
        if self.is_contained and name.source in self._untrusted:
            self._note(name, f"the attachment {name.text}", _OUTSIDE, "-f")
            return False
        return True

    def _withholds(self, tool: str, asker: Text) -> bool:
        if asker.source not in self._untrusted or tool in _ONLY_READ:
            return False
        if any(by.source not in self._untrusted for by in Toolset(self.file).listing(tool)):
            return False
        if self.is_contained and tool in CATEGORIES["@web"]:
            self._note(asker, tool, _OUTSIDE, "--tools")
            return True
        if self.has_tools_flag:
            self._note(asker, tool, "you have chosen the tools", "--tools")
        return self.has_tools_flag

    def _note(self, asker: Text, what: str, why: str, flag: str) -> None:
        notice = f"{asker.source} asks for {what}, which is left out: {why}."
        self._notices[f"{notice} To allow it, name it with {flag}."] = None
