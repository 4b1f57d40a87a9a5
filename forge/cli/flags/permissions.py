"""Approval at the command line: the flags, the rules' written form, and asking the user."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Annotated

from attrs import evolve, frozen
from typer import Option

from forge._support.suggestions import choices
from forge._support.user_files import dump_yaml
from forge.agentfiles.file.toolset import STANDARD
from forge.cli.display.questions import Choice, Prompter
from forge.cli.display.wording import call_summary
from forge.cli.setup.config import Config
from forge.environment import Approval, Rule
from forge.errors import ConfigError, ToolError
from forge.messages import ToolCall
from forge.tools import Effect
from forge.tools.tool import Tool

_NOBODY = "Refused: {name} needs the user's approval, and nobody can be asked in this run."
_ADVICE = "Refused {call}: it needs approval and nobody can be asked. Pass --yes or --allow {name}."


@frozen(kw_only=True)
class PermissionFlags:
    yes: Annotated[bool, Option("--yes", "-y", help="Allow every call that no rule denies.")] = (
        False
    )
    allow: Annotated[
        list[str] | None,
        Option(metavar="RULE", help="Run without asking: TOOL, TOOL:PATH or 'shell:COMMAND'."),
    ] = None
    deny: Annotated[list[str] | None, Option(metavar="RULE", help="Never run.")] = None
    trust_mcp_code: Annotated[
        bool, Option("--trust-mcp-code", help="Run MCP tools without asking.")
    ] = False


def read_rule(text: str) -> Rule:
    tool, colon, rest = (part.strip() for part in text.partition(":"))
    if not tool or any(mark in tool for mark in "( ") or (colon and not rest):
        raise ConfigError(f"{text!r} is not a rule. Write TOOL, TOOL:PATH or shell:COMMAND.")
    if not rest:
        return Rule(tool)
    return Rule(tool, command=rest) if tool == "shell" else Rule(tool, path=rest)


class Permissions:
    """The policy for one command. It remembers what the user has allowed for good.

    `of_user` and `of_files` name the custom tools that the user and the agent files define.
    """

    def __init__(
        self,
        flags: PermissionFlags,
        config: Config,
        prompter: Prompter,
        of_user: Collection[str] = (),
        of_files: Collection[str] = (),
    ) -> None:
        self._custom = custom = [*of_user, *of_files]
        self._flags = flags
        self._prompter = prompter
        self._granted: set[tuple[str, str | None]] = set()
        allowed = [*config.allow, *(flags.allow or ()), *(["*"] if flags.yes else ())]
        denied = [*map(read_rule, (*config.deny, *(flags.deny or ())))]
        denied += [evolve(r, tool=name) for r in denied if r.tool == "shell" for name in custom]
        # A file could give its command any name that the settings allow, such as an MCP tool's.
        meant = {read_rule(text).tool for text in flags.allow or ()}
        unmeant = [] if "*" in allowed else [name for name in of_files if name not in meant]
        self.approval = Approval(
            allow=map(read_rule, allowed), always_ask=unmeant, deny=denied, ask=self._ask
        )

    def adopt(self, tools: Collection[Tool], untrusted: Collection[str]) -> None:
        """Take note of the tools that there are, under the names they were registered with."""
        if self._flags.trust_mcp_code:
            served = (tool.name for tool in tools if hasattr(tool, "server_name"))
            self._granted.update((name, None) for name in served if name not in untrusted)
        # A misspelt --deny would let through the very call that it was meant to stop.
        names = sorted({*STANDARD, *self._custom, *(tool.name for tool in tools)})
        for text in (*(self._flags.allow or ()), *(self._flags.deny or ())):
            pattern = read_rule(text).tool
            if not any(fnmatchcase(name, pattern) for name in names):
                raise ConfigError(f"The rule {text!r} names no tool. {choices(pattern, names)}")

    async def _ask(self, call: ToolCall, effect: Effect) -> bool | str:
        if (grant := (call.name, effect.command)) in self._granted:
            return True
        if not self._prompter.can_answer:
            summary = call_summary(call.name, call.arguments)
            self._prompter.tell(_ADVICE.format(call=summary, name=call.name))
            raise ToolError(_NOBODY.format(name=call.name))
        always = (
            f"Always allow {'this command' if effect.command else call.name}, until Forge exits"
        )
        question = Choice(
            f"Allow {' '.join([call.name, *effect.paths])}? Or type what to do instead.",
            ("Yes", "No", always),
            effect.preview or effect.command or dump_yaml(call.arguments),
            by_initial=True,
        )
        answer = await self._prompter.ask(question)
        if answer == always:
            self._granted.add(grant)
        if answer in ("Yes", always):
            return True
        return f"The user says: {answer}" if answer not in ("No", "") else False
