"""Showing what a run would send to the model: in full for `render`, as totals for `--dry-run`."""

from __future__ import annotations

import json

from attrs import evolve

from forge.agentfiles import AgentFile
from forge.agentfiles.checking import check_names, preamble_of
from forge.agentfiles.file.body import Step
from forge.agentfiles.file.toolset import servers_of
from forge.agentfiles.preview import (
    PlannedStep,
    PreviewProvider,
    plan,
    with_nothing_to_run,
    with_steps_run_once,
)
from forge.agentfiles.run.attachments import source_of
from forge.cli.display.output import Output
from forge.cli.display.terminal import show, show_table
from forge.cli.flags.budgets import BudgetFlags
from forge.cli.setup.assembly import AgentFlags, assemble
from forge.cli.setup.config import Config
from forge.cli.setup.mcp_servers import known_servers
from forge.cli.setup.prompt_input import PromptInput
from forge.cli.setup.team import Team
from forge.cli.setup.user_tools import user_attachments, user_tools
from forge.cli.signals import watch_turn
from forge.errors import ConfigError
from forge.messages import LOOP_BREAKING, Reason, Request, ToolSpec, Usage, to_plain

_NO_TASK = "[the task]"


async def first_requests(
    flags: AgentFlags, config: Config, output: Output, team: Team, task: PromptInput
) -> tuple[list[Request], list[str]]:
    """Each step's first request, and the names of the tools."""
    unchecked = evolve(flags.tools, check="")
    flags = evolve(flags, max_iterations=None, budgets=BudgetFlags(), tools=unchecked)
    team = [with_steps_run_once(team[0]), *team[1:]]
    async with assemble(flags, config, output.prompter, team, offline=True) as assembly:
        async with await assembly.agent(references=task.typed) as agent:
            result = await watch_turn(agent, task.text or _NO_TASK, output.show_faults)
        model = assembly.model.provider
    assert isinstance(model, PreviewProvider)
    if result.reason is Reason.CANCELLED:
        raise KeyboardInterrupt
    if result.reason is Reason.ERROR:
        raise ConfigError(result.text)
    return model.requests, [t.name for t in agent.get_tools() if t.name not in LOOP_BREAKING]


def show_requests(file: AgentFile, requests: list[Request]) -> None:
    for step, request in zip(file.body.steps or [None], requests, strict=False):
        label = f"step {step.name}: " if step else ""
        if request.tools:
            tools = "\n".join(map(_as_json, request.tools))
            show(f"--- {label}tools ---\n{tools}")
        for message in request.messages:
            show(f"--- {label}{message.role} ---\n{message.content}")


async def dry_run(
    flags: AgentFlags, config: Config, output: Output, team: Team, task: PromptInput
) -> None:
    file = team[0]
    model = flags.model.choose(config, file.model)
    servers = known_servers(flags.tools.mcp_config or (), stored=flags.tools.mcp)
    for each in flags.tools.applied_to(team, user_tools()):
        check_names(each, user_tools())
        servers_of(each, servers)
    for name in flags.attach or ():
        source_of(name, user_attachments())
    idle = evolve(flags, attach=None, tools=evolve(flags.tools, mcp=False, mcp_config=None))
    requests, tools = await first_requests(
        idle, config, output, [*map(with_nothing_to_run, team)], task
    )
    planned = plan(file, requests[0], flags.max_iterations)
    facts = {
        "Agent": [file.name],
        "Model": [model.name],
        "Tools": tools or ["none"],
        "MCP servers": [name.text for name in file.mcp_servers if "*" not in name.text],
        "Attachments": [*(name.text for name in file.attachments), *(flags.attach or ())],
        "Runs first": [call.tool.text for call in preamble_of(file).calls],
    }
    show("".join(f"{key}: {', '.join(items)}\n" for key, items in facts.items() if items))
    show_table(("STEP", "TOKENS", "NEEDS", "DOES"), map(_row, planned))
    least = sum((each.least for each in planned), Usage())
    most = sum((each.most for each in planned), Usage())
    show(f"\nEstimated tokens: {_tokens(least, most)}")
    if prices := flags.budgets.read_prices():
        show(f"Estimated cost: {prices.cost_of(least):.4f} to {prices.cost_of(most):.4f}")
    elif model.backend.embedded:
        show("Estimated cost: 0, as the model runs here")
    else:
        show("Estimated cost: give the model's prices with --prices IN,OUT")


def _as_json(tool: ToolSpec) -> str:
    fields = to_plain(tool)
    del fields["brief"], fields["is_listed"]  # Forge's own, which no model is sent.
    return json.dumps(fields)


def _row(planned: PlannedStep) -> tuple[str, ...]:
    needs = ", ".join(planned.needs) or "-"
    tokens = _tokens(planned.least, planned.most)
    return planned.step.name, tokens, needs, ", ".join(_actions(planned.step)) or "-"


def _actions(step: Step) -> list[str]:
    actions = [f"runs {call.tool.text}" for call in step.calls]
    if step.assign:
        actions.append(f"assigns {step.assign}")
    if step.condition:
        word = "while" if step.repeat_while else "until"
        actions.append(f"repeats up to {step.max_iterations} times {word} {step.condition.text}")
    if step.max_retries:
        actions.append(f"tries {step.max_retries + 1} times")
    if step.continue_on_error:
        actions.append("may fail")
    return actions


def _tokens(least: Usage, most: Usage) -> str:
    return f"{least.total_tokens:,} to {most.total_tokens:,}"
