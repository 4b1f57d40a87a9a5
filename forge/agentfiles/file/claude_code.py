"""Reading the fields of a Claude Code subagent that have a different meaning in Forge's format."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from attrs import define, evolve, field

from forge._support.suggestions import close_matches
from forge._support.user_files import Entry
from forge.agentfiles.file import values
from forge.agentfiles.file.faults import Faults
from forge.agentfiles.file.other_hosts import (
    CLAUDE_TOOLS,
    RESTRICTIONS,
    is_model_word,
    unkept_restriction,
)
from forge.agentfiles.file.values import Text

RESTRICTING_FIELDS = ("disallowedTools", "maxTurns", "permissionMode")

_OWN_FIELDS = (*RESTRICTING_FIELDS, "color", "mcpServers")
# Each might be a slip in a file of Forge's, so it counts only beside a model word.
_LIKELY_OWN_FIELDS = ("effort", "memory", "background", "initialPrompt")
_FORGES_FIELDS = frozenset(
    {
        *("extends", "instructions", "prefetch", "custom_tools", "mcp_servers", "initial_tasks"),
        *("attachments", "auto_load_skills", "max_steps"),
    }
)
_FORGES_SYNTAX = re.compile(r"\{[{%][^}]*\buser_prompt\b|<!--\s*(?:forge|tsu):")
_TOOL = re.compile(r"\+?([^\s,;(]+)(?:\s*\(([^)]*)\)?)?")
_SOUNDS_RESTRICTIVE = re.compile(r"(?i)allow|deny|denied|disable|forbid|permi|restrict|read.?only")
_READING = ("Read", "LS", "Grep", "Glob", "WebFetch", "WebSearch", "AskUserQuestion", "Skill")
_CHANGING = ("Write", "Edit", "Bash")
_GRANTING_MODES = ("acceptEdits", "auto", "bypassPermissions")
_MAX_TURNS = 200  # As the coder has. Claude Code sets no limit.


def is_subagent_file(path: Path, fields: Mapping[str, Entry], body: str) -> bool:
    """By its folder or its words, unless it uses what only Forge's format has."""
    if _FORGES_FIELDS & fields.keys() or _FORGES_SYNTAX.search(body):
        return False
    tools = str(fields["tools"].value) if "tools" in fields else ""
    model = _model_in(fields)
    return (
        (".claude", "agents") in pairwise(path.absolute().parent.parts)
        or any(name in fields for name in _OWN_FIELDS)
        or any(name in CLAUDE_TOOLS or "mcp__" in name for name in re.findall(r"\w+", tools))
        or model == "inherit"
        or (_is_model_id(model) and "description" in fields and "tools" not in fields)
        or (is_model_word(model) and any(name in fields for name in _LIKELY_OWN_FIELDS))
    )


def format_warnings(source: str, fields: Mapping[str, Entry], body: str) -> list[str]:
    """For a file that is read as Forge's, but that either host's user might have written.

    Its model word may be an alias of the user's, so it is not given Claude Code's tools on a guess.
    """
    is_bare = fields.keys() == {"name", "description", "model"} and not _FORGES_SYNTAX.search(body)
    if not (is_bare and is_model_word(_model_in(fields))):
        return []
    return [
        f"{source}: this is read as a Forge agent that lists no tools. If it is Claude Code's, "
        "move it to .claude/agents. If not, add tools: []."
    ]


def _model_in(fields: Mapping[str, Entry]) -> str:
    return str(fields["model"].value).strip() if "model" in fields else ""


def _is_model_id(model: str) -> bool:
    return re.fullmatch(r"claude-[^:]*\d[^:]*", model) is not None


@define
class SubagentReader:
    """Takes what it reads out of `fields`, which leaves those that both formats share."""

    fields: dict[str, Entry]
    faults: Faults
    warnings: list[str]
    _tools: list[Text] = field(factory=list)
    _servers: dict[Text, tuple[Text, ...] | None] = field(factory=dict)
    _has_skills: bool = False

    def read(self, body: Text) -> dict[str, Any]:
        """Arguments for an `AgentFile`. The body is the system prompt, and no template."""
        is_planning = self._is_planning()
        if is_planning:  # As exclusions, which also hold for the tools of --tools.
            self._tools += (Text(f"-{name}", may_be_absent=True) for name in _CHANGING)
        with self.faults.noted():
            self._allow(self.fields.pop("tools", None), is_planning)
        with self.faults.noted():
            if disallowed := self.fields.pop("disallowedTools", None):
                self._disallow(disallowed)
        self._drop_model_id()
        if turns := self.fields.pop("maxTurns", None):
            self.fields.setdefault("max_turns", turns)
        self.fields.pop("color", None)  # Only for Claude Code's own display.
        escaped = re.sub(r"\{(?=[{%#])", '{{ "{" }}', body.text.strip())
        return {
            "extends": Text("none"),  # A base agent's tools would widen the list.
            "max_turns": _MAX_TURNS,
            "text_mode": "auto",
            "tools": tuple(self._tools),
            "mcp_servers": self._servers,
            "takes_other_servers": False,
            "skills": (Text("*"),) if self._has_skills else (),
            "instructions": (evolve(body, text=escaped),) if escaped else (),
        }

    def _is_planning(self) -> bool:
        entry = self.fields.pop("permissionMode", None)
        if entry is None or entry.value in ("default", "plan"):
            return entry is not None and entry.value == "plan"
        if entry.value in _GRANTING_MODES:
            self._warn(entry, f"{entry.value} has no effect, as a file cannot grant permission.")
        else:
            self.faults.add(unkept_restriction(entry, "--allow and --deny"))
        return False

    def _allow(self, entry: Entry | None, is_planning: bool) -> None:
        listed = [] if entry is None else _listed(entry)
        if entry is None or any(name.text == "*" for name, _ in listed):
            self._has_skills = True
            self._tools += map(Text, _READING) if is_planning else [Text("@coding")]
            self._servers = {} if is_planning else {Text("*"): None}
            return
        for name, scope in listed:
            if scope:
                self._warn(
                    entry,
                    f"{name.text} with a limit in parentheses is left out, because Forge cannot "
                    "enforce that limit. List the tool by name alone, and limit it with --allow "
                    "and --deny.",
                )
            elif is_planning and name.text not in _READING:
                self._warn(entry, "permissionMode is plan, so only tools that read are kept.")
            elif name.text.startswith("mcp__"):
                self._allow_server(name)
            else:
                self._tools.append(name)
                self._has_skills = self._has_skills or name.text == "Skill"

    def _allow_server(self, name: Text) -> None:
        """The name is mcp__SERVER, or mcp__SERVER__TOOL, where the tool may be *."""
        server_name, _, tool = name.text.removeprefix("mcp__").partition("__")
        server = evolve(name, text=server_name)
        safelist = self._servers.get(server, ())
        if tool in ("", "*") or safelist is None:
            self._servers[server] = None
        else:
            self._servers[server] = (*safelist, evolve(name, text=tool))

    def _disallow(self, entry: Entry) -> None:
        known = {name.lower(): name for name in CLAUDE_TOOLS}
        for name, scope in _listed(entry):
            meant = close_matches(name.text.lower(), known, cutoff=0.75)
            if meant and name.text not in CLAUDE_TOOLS and "_" not in name.text:
                advice = f"Did you mean {known[meant[0]]}?"
                self.faults.add(name.fault(f"there is no tool {name.text!r}. {advice}"))
            if scope:
                self._warn(
                    entry,
                    f"all of {name.text} is left out, because Forge cannot enforce the limit in "
                    "parentheses.",
                )
            if name.text in ("Skill", "*"):
                self._has_skills = False
                self.fields.pop("skills", None)
            is_server = name.text.startswith("mcp__") and name.text.count("__") == 1
            self._tools.append(evolve(name, text=f"-{name.text}{'__*' if is_server else ''}"))

    def _drop_model_id(self) -> None:
        """An id such as claude-opus-4-1 would mean a paid provider, which the user should pick."""
        entry = self.fields.get("model")
        model = str(entry.value).strip() if entry else ""
        if entry and model.startswith("claude-"):
            del self.fields["model"]
            self._warn(
                entry,
                "your usual model is used instead of this one. "
                f"To use this one, write anthropic:{model}.",
            )

    def _warn(self, entry: Entry, message: str) -> None:
        self.warnings.append(str(entry.fault(message)))


def may_be_ignored(name: str, known: Collection[str]) -> bool:
    """Whether an unknown field is surely no restriction, nor a misspelling of one."""
    meant = [each.lower() for each in (*known, *RESTRICTIONS, *RESTRICTING_FIELDS)]
    is_misspelt = name not in _OWN_FIELDS and close_matches(name.lower(), meant, cutoff=0.8)
    return not (is_misspelt or _SOUNDS_RESTRICTIVE.search(name))


def _listed(entry: Entry) -> list[tuple[Text, str]]:
    """Each tool, with what it is limited to, as in Bash(git diff:*)."""
    written = ", ".join(map(values.text, values.items(entry)))
    return [
        (Text(name, entry.source, entry.line, may_be_absent=True), scope.strip("+* "))
        for name, scope in _TOOL.findall(written)
    ]
