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

_WEB = ("fetch_url", "web_search")
_ASKING = ("ask_user", "ask_user_batch")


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

    def pick(self, offered: list[Tool], profile: Profile) -> list[Tool]:
        if self.tools is not None:
            return chosen(offered, self.tools.replace(",", " ").split())
        names = set(profile.tools)
        if profile.name != "small":
            # The web tools run on this machine, which any other workspace is meant to spare.
            names.update(_ASKING, _WEB if self.workspace == "local" else ())
        return [tool for tool in offered if tool.name in names]


def built_in_tools(profile: Profile, workspace: Workspace, person: Person) -> list[Tool]:
    return [
        *coding_tools(workspace, shell_timeout=profile.shell_timeout),
        *web_tools(only=None if find_spec("ddgs") else "fetch_url"),
        *_asking_tools(person),
    ]


def _asking_tools(person: Person) -> list[Tool]:
    async def ask(question: asking.Question) -> str:
        yes_no = question.kind == "yes_no"
        offered = ("Yes", "No") if yes_no else question.choices
        return await person.ask(Question(question.text, offered, by_initial=yes_no))

    return asking.asking_tools(ask if person.can_answer else None)
