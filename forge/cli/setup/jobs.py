"""A batch's task as an agent's turn, and the settings that travel with it to a worker.

The batch says what to do. The worker says where, with which permissions, and who gets its keys.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

from attrs import asdict, evolve, fields_dict, frozen

from forge._support.user_files import read_text
from forge.agentfiles.file.lookup import SHIPPED
from forge.batch import Task
from forge.batch.results import digest
from forge.batch.resuming import take_up
from forge.cli.flags.models import ModelChoice, ModelFlags
from forge.cli.flags.tools import ToolFlags
from forge.cli.setup.assembly import AgentFlags, Assembly
from forge.cli.setup.config import PER_MODEL, Config, StoredModel
from forge.cli.setup.team import Team, read_team
from forge.errors import ConfigError
from forge.memory import History
from forge.messages import Reason, Result
from forge.providers.http.address import Address
from forge.providers.registry import backend_of
from forge.settings import Settings


async def run_task(
    assembly: Assembly, task: Task, history: History | None, schema: dict[str, Any] | None
) -> Result:
    history, prompt = await take_up(task, None if assembly.team[0].disable_history else history)
    agent = await assembly.agent(
        name="batch", output_type=schema, history=history, conversation_id=task.conversation_id
    )
    async with agent:
        result = await agent.run(prompt)
    if schema is not None and result.reason in (Reason.TEXT, Reason.CONVERSE):
        fault = f"The model gave no answer that fits the schema. It said: {result.text}"
        return evolve(result, text=fault, reason=Reason.ERROR)
    return result


@frozen(kw_only=True)
class Job:
    """Stored on Temporal with each task, so a field may be added only with a default."""

    model: dict[str, Any]
    agents: list[str] | None = None
    fingerprint: str | None = None
    tools: str | None = None
    mcp: bool = True
    deny: list[str] | None = None
    # Kept apart, as only a flag's rule must name one of the agent's tools.
    stored_deny: list[str] | None = None
    max_iterations: int | None = None
    output_schema: dict[str, Any] | None = None

    @classmethod
    def of(
        cls,
        flags: AgentFlags,
        config: Config,
        schema: dict[str, Any] | None,
        agents: Sequence[str] = (),
    ) -> Job:
        """`agents` are names or paths, which each worker looks up from its own folder."""
        _refuse_local_flags(flags)
        team = read_team(agents, config)
        choice = flags.model.choose(config, team[0].model)
        if choice.base_url:
            address = Address.parse(choice.base_url)
            if address.login or address.query:
                raise ConfigError(
                    "The base URL has a password or a query, which Temporal would store. "
                    "Give it to the workers instead: forge worker --base-url URL"
                )
        return cls(
            model=_model_for_workers(choice, team),
            agents=[*agents] or None,
            fingerprint=_fingerprint(team),
            tools=flags.tools.tools,
            mcp=flags.tools.mcp,
            deny=flags.permissions.deny or None,
            stored_deny=config.deny or None,
            max_iterations=flags.max_iterations,
            output_schema=schema,
        )

    def settings(self) -> dict[str, Any]:
        """Without what is unset, so that an older worker can do a job that needs nothing new."""
        known = fields_dict(Job)
        return {name: value for name, value in asdict(self).items() if value != known[name].default}

    @classmethod
    def read(cls, settings: dict[str, Any]) -> Job:
        unknown = settings.keys() - fields_dict(cls)
        if unknown := unknown or settings["model"].keys() - {"model", *PER_MODEL}:
            raise ConfigError(f"This worker does not know {min(unknown)!r}. Upgrade its Forge.")
        return cls(**settings)

    def on_worker(self, own: AgentFlags, config: Config) -> tuple[AgentFlags, Config]:
        """The job within a worker's `own` flags and settings, which it can narrow and not widen."""
        tools = self.tools if own.tools.tools is None else own.tools.tools
        if self.tools not in (None, tools):
            raise ConfigError(f"The worker has --tools {tools}. Give the batch the same, or none.")
        model = self._model_flags()
        mcp = self.mcp and own.tools.mcp
        config = evolve(config, model_aliases={}, deny=[*config.deny, *(self.stored_deny or ())])
        deny = [*(own.permissions.deny or ()), *(self.deny or ())]
        flags = evolve(
            own,
            model=evolve(model, base_url=_server(model, own.model.base_url, config)),
            tools=evolve(own.tools, tools=tools, mcp=mcp),
            permissions=evolve(own.permissions, deny=deny),
            max_iterations=self.max_iterations,
        )
        return flags, config

    def team(self, config: Config) -> Team:
        """This machine's copy of the agents. An older one would spoil results in silence."""
        team = read_team(self.agents or (), config)
        if _fingerprint(team) != self.fingerprint:
            raise ConfigError(
                f"The worker's {team[0].path.name}, or a file that goes with it, differs from the "
                "batch's. Update the worker's copy of the project."
            )
        return team

    def _model_flags(self) -> ModelFlags:
        asked = StoredModel.of(**{key: self.model[key] for key in PER_MODEL if key in self.model})
        return ModelFlags(
            model=self.model.get("model"),
            base_url=asked.base_url,
            context_window=asked.context_window,
            settings=asked.settings,
        )


def _model_for_workers(choice: ModelChoice, team: Team) -> dict[str, Any]:
    """A worker takes these as flags, so a stored setting stays behind if a file overrides it."""
    in_files = {name for file in team for name in file.settings.chosen()}
    stored = choice.stored.over(Settings(protocol="auto"))
    settings = choice.flagged.over(evolve(stored, **dict.fromkeys(in_files)))
    model = StoredModel(
        base_url=choice.base_url, context_window=choice.context_window, settings=settings
    )
    return {"model": choice.name, **model.values()}


def _fingerprint(team: Team) -> str | None:
    """Without Forge's own files, so that workers can be upgraded one at a time."""
    paths = [path for file in team for path in (*file.parents, file.path) if path.parent != SHIPPED]
    return digest(json.dumps([*map(read_text, paths)])) if paths else None


def _server(asked: ModelFlags, own: str | None, config: Config) -> str | None:
    """A key goes only to a server that its worker has named. None leaves it to the settings."""
    name = asked.model or ""
    backend = backend_of(name)
    self_hosted = not (backend.hosted or backend.embedded)  # So its key is optional.
    if own and self_hosted:
        return own
    named = (None, own, config.models.get(name, StoredModel()).base_url)
    if asked.base_url in named or (self_hosted and not os.environ.get("FORGE_API_KEY")):
        return asked.base_url
    raise ConfigError(
        "A worker sends its API key only to a server that it has named itself. "
        f"Start it with --base-url {asked.base_url}, or run the batch without one."
    )


def _refuse_local_flags(flags: AgentFlags) -> None:
    """To drop one in silence, such as --workspace sandbox, would do what the user ruled out."""
    workers_own = {
        "--workspace": flags.tools.workspace != ToolFlags().workspace,
        "--readable": flags.tools.readable,
        "--allow": flags.permissions.allow,
        "--allow-env": flags.tools.allow_env,
        "--mcp-config": flags.tools.mcp_config,
    }
    for flag, given in workers_own.items():
        if given:
            raise ConfigError(f"On Temporal each worker decides {flag}. Give it to forge worker.")
    if flags.attach:
        raise ConfigError("Workers cannot read your -f. Put it in the agent file's attachments.")
    if flags.budgets.budget():
        raise ConfigError("Workers cannot share a budget. Bound each task with --max-iterations.")
