"""Which tools the command line's agent gets, and where they act."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from attrs import frozen
from typer import Option

from forge.cli.questions import Person, Question
from forge.providers.profiles import Profile
from forge.tools import asking, coding_tools, web_tools
from forge.tools.sets import chosen
from forge.tools.tool import Tool
from forge.workspace import Workspace


@frozen(kw_only=True)
class ToolFlags:
    workspace: Annotated[
        str,
        Option(metavar="WHERE", help="local, sandbox, or an ssh://, docker:// or k8s:// address."),
    ] = "local"
    allow_env: Annotated[
        list[str] | None, Option(metavar="NAME", help="A secret variable that commands may see.")
    ] = None
    tools: Annotated[
        str | None,
        Option(
            metavar="NAME,...", help="Only these built-in tools. Default: what suits the model."
        ),
    ] = None
    mcp: Annotated[bool, Option(help="Start the MCP servers that you have added.")] = True
    mcp_config: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Also start this JSON file's mcpServers.")
    ] = None

    def built_in(self, profile: Profile, workspace: Workspace, person: Person) -> list[Tool]:
        web = web_tools(only=None if find_spec("ddgs") else "fetch_url")
        asks = _asking_tools(person)
        offered = [*coding_tools(workspace, shell_timeout=profile.shell_timeout), *web, *asks]
        if self.tools is not None:
            return chosen(offered, self.tools.replace(",", " ").split())
        if profile.name == "small":
            return chosen(offered, profile.tools)
        # The web tools run on this machine, which any other workspace is meant to keep out of it.
        reachable = web if self.workspace == "local" else []
        return [*chosen(offered, profile.tools), *reachable, *asks]


def _asking_tools(person: Person) -> list[Tool]:
    async def ask(question: asking.Question) -> str:
        yes_no = question.kind == "yes_no"
        offered = ("Yes", "No") if yes_no else question.choices
        return await person.ask(Question(question.text, offered, by_initial=yes_no))

    return asking.asking_tools(ask if person.can_answer else None)
