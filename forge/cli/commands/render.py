"""`forge render`."""

from typing import Annotated

from typer import Argument, Option

from forge.agentfiles.file.lookup import is_known
from forge.cli.display.output import Output, OutputFlags
from forge.cli.display.previews import first_requests, show_requests
from forge.cli.display.terminal import show
from forge.cli.flags.groups import with_flag_groups
from forge.cli.setup.assembly import AgentFlags
from forge.cli.setup.config import load_config
from forge.cli.setup.prompt_input import read_task
from forge.cli.setup.team import read_team, split_agents
from forge.cli.signals import run_to_the_end


@with_flag_groups
def command(
    agent_flags: AgentFlags,
    words: Annotated[list[str] | None, Argument(metavar="[+AGENT]... [TASK]")] = None,
    raw: Annotated[bool, Option("--raw", help="Print the templates, and run nothing.")] = False,
) -> None:
    """Print the whole prompt that `forge run` would send first, for each step.

    No model is needed. The tools that the file itself calls do run, after approval.
    """
    config = load_config()
    names, rest = split_agents(words or ())
    if not names and len(rest) == 1 and is_known(rest[0]):
        names = rest
        rest = []
    team = read_team(names, config)
    if raw:
        for text in team[0].instructions:
            show(f"--- instructions ---\n{text.text}")
        show(f"--- body ---\n{team[0].body.written.strip()}")
        return
    with Output(OutputFlags(plain=True)) as output:
        work = first_requests(agent_flags, config, output, team, read_task(rest))
        show_requests(team[0], run_to_the_end(work)[0])
