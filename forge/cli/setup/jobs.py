"""Running a batch task as an agent's turn, and the settings that are sent with it to a worker.

The batch says what to do. The worker decides where, with which permissions, and which servers
receive its API keys.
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
from forge.batch.resuming import resume_or_start
from forge.cli.flags.models import ModelChoice, ModelFlags
from forge.cli.flags.output_schema import schema_fault
from forge.cli.flags.tools import ToolFlags
from forge.cli.setup.assembly import AgentFlags, Assembly
from forge.cli.setup.config import PER_MODEL, Config, StoredModel
from forge.cli.setup.team import Team, read_team
from forge.errors import ConfigError
from forge.memory import History
from forge.messages import Reason, Result
from forge.providers.http.address import Address
from forge.providers.registry import backend_of
from forge.settings import MODEL_SETTINGS, Settings

# Stored settings that every worker takes as flags. No step of a file can set them.
_SENT_AS_FLAGS = frozenset({"protocol", "constrain", "coach"})


def batch_team(agents: Sequence[str], config: Config, *, over_data: bool) -> Team:
    """A batch is `over_data` if it has `--prompt` or takes files. It then needs no coding tools."""
    return read_team(agents, config, usual="default" if over_data else "coder")


async def run_task(
    assembly: Assembly,
    task: Task,
    history: History | None,
    schema: dict[str, Any] | None,
    *,
    over_data: bool,
) -> Result:
    history, prompt = await resume_or_start(
        task, None if assembly.team[0].disable_history else history
    )
    agent = await assembly.agent(
        name="batch",
        output_type=schema,
        history=history,
        conversation_id=task.conversation_id,
        variables=task.variables,
        direct=over_data or bool(task.variables),
        needs_vision=True,
    )
    async with agent:
        result = await agent.run(prompt, images=() if prompt is None else task.images)
    if fault := schema_fault(result, schema):
        return evolve(result, text=fault, reason=Reason.ERROR)
    return result


@frozen(kw_only=True)
class Job:
    """Stored on Temporal with each task, so a field may be added only with a default."""

    model: dict[str, Any]
    # The batch's stored settings that are not in `model`, where they would win over a file's.
    stored_settings: dict[str, Any] | None = None
    agents: list[str] | None = None
    fingerprint: str | None = None
    tools: str | None = None
    mcp: bool = True
    skills: bool = True
    deny: list[str] | None = None
    # Kept apart, as only a flag's rule must name one of the agent's tools.
    stored_deny: list[str] | None = None
    max_iterations: int | None = None
    max_tools: int | None = None
    output_schema: dict[str, Any] | None = None
    over_data: bool = False

    @classmethod
    def of(
        cls,
        flags: AgentFlags,
        config: Config,
        schema: dict[str, Any] | None,
        agents: Sequence[str] = (),
        *,
        over_data: bool = False,
    ) -> Job:
        """`agents` are names or paths, which each worker looks up from its own folder."""
        _refuse_local_flags(flags)
        team = batch_team(agents, config, over_data=over_data)
        choice = flags.model.choose(config, team[0].model)
        if choice.base_url:
            address = Address.parse(choice.base_url)
            if address.login or address.query:
                raise ConfigError(
                    "The base URL has a password or a query, which Temporal would store. "
                    "Give it to the workers instead: forge worker --base-url URL"
                )
        model, stored_settings = _model_for_workers(choice, team)
        return cls(
            model=model,
            stored_settings=stored_settings or None,
            agents=[*agents] or None,
            fingerprint=_fingerprint(team),
            tools=flags.tools.tools,
            mcp=flags.tools.mcp,
            skills=flags.tools.skills,
            deny=flags.permissions.deny or None,
            stored_deny=config.deny or None,
            max_iterations=flags.max_iterations,
            max_tools=flags.max_tools,
            output_schema=schema,
            over_data=over_data,
        )

    def settings(self) -> dict[str, Any]:
        """Without what is unset, so that an older worker can do a job that needs nothing new."""
        known = fields_dict(Job)
        return {name: value for name, value in asdict(self).items() if value != known[name].default}

    @classmethod
    def read(cls, settings: dict[str, Any]) -> Job:
        unknown = (
            settings.keys() - fields_dict(cls)
            or settings["model"].keys() - {"model", *PER_MODEL}
            or settings.get("stored_settings", {}).keys() - MODEL_SETTINGS
        )
        if unknown:
            raise ConfigError(
                f"This worker does not know the setting {min(unknown)!r}. "
                "Upgrade Forge on the worker."
            )
        return cls(**settings)

    def on_worker(self, own: AgentFlags, config: Config) -> tuple[AgentFlags, Config]:
        """The job within a worker's `own` flags and settings, which it can narrow and not widen."""
        tools = self.tools if own.tools.tools is None else own.tools.tools
        if self.tools not in (None, tools):
            raise ConfigError(
                f"The worker was started with --tools {tools}. "
                "Give the batch the same --tools, or leave that flag out."
            )
        model = self._model_flags()
        mcp = self.mcp and own.tools.mcp
        skills = self.skills and own.tools.skills
        config = evolve(config, model_aliases={}, deny=[*config.deny, *(self.stored_deny or ())])
        config = self._with_stored_settings(config)
        deny = [*(own.permissions.deny or ()), *(self.deny or ())]
        flags = evolve(
            own,
            model=evolve(model, base_url=_server(model, own.model.base_url, config)),
            tools=evolve(own.tools, tools=tools, mcp=mcp, skills=skills),
            permissions=evolve(own.permissions, deny=deny),
            max_iterations=self.max_iterations,
            max_tools=self.max_tools,
        )
        return flags, config

    def team(self, config: Config) -> Team:
        """This machine's copy of the agents. An older one would spoil results in silence."""
        team = batch_team(self.agents or (), config, over_data=self.over_data)
        if _fingerprint(team) != self.fingerprint:
            raise ConfigError(
                f"The worker's {team[0].path.name}, or a file that goes with it, differs from the "
                "batch's. Update the worker's copy of the project."
            )
        return team

    def _with_stored_settings(self, config: Config) -> Config:
        if not self.stored_settings:
            return config
        name = self.model["model"]
        own = config.models.get(name, StoredModel())
        merged = evolve(own, settings=Settings(**self.stored_settings).over(own.settings))
        return evolve(config, models={**config.models, name: merged})

    def _model_flags(self) -> ModelFlags:
        asked = StoredModel.of(**{key: self.model[key] for key in PER_MODEL if key in self.model})
        return ModelFlags(
            model=self.model.get("model"),
            base_url=asked.base_url,
            context_window=asked.context_window,
            max_tokens=asked.max_tokens,
            settings=asked.settings,
        )


def _model_for_workers(choice: ModelChoice, team: Team) -> tuple[dict[str, Any], dict[str, Any]]:
    """What a worker is to take as flags, and what as stored settings.

    An older worker knows only the first, so the second has just what a file might override.
    """
    in_files = {name for file in team for name in file.settings.chosen()}
    as_flags = choice.flagged.chosen()
    as_stored = {}
    for name, value in choice.stored.over(Settings(protocol="auto")).chosen().items():
        if name in _SENT_AS_FLAGS - in_files:
            as_flags.setdefault(name, value)
        elif name not in as_flags:
            as_stored[name] = value
    model = StoredModel.of(
        base_url=choice.base_url,
        context_window=choice.context_window,
        max_tokens=choice.max_tokens,
        **as_flags,
    )
    return {"model": choice.name, **model.values()}, as_stored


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
        "A worker sends its API key only to a server named in its own flags or settings. "
        f"Start it with --base-url {asked.base_url}, or run the batch without --base-url."
    )


def _refuse_local_flags(flags: AgentFlags) -> None:
    """To drop one in silence, such as --workspace sandbox, would do what the user ruled out."""
    workers_own = {
        "--workspace": flags.tools.workspace != ToolFlags().workspace,
        "--readable": flags.tools.readable,
        "--allow": flags.permissions.allow,
        "--allow-env": flags.tools.allow_env,
        "--check": flags.tools.check is not None,
        "--shell-timeout": flags.tools.shell_timeout is not None,
        "--mcp-config": flags.tools.mcp_config,
    }
    for flag, given in workers_own.items():
        if given:
            raise ConfigError(
                f"With --temporal, each worker sets its own {flag}. "
                "Pass that flag to forge worker instead."
            )
    if flags.attach:
        raise ConfigError(
            "Workers cannot read files that you attach with -f. "
            "List them in the agent file's attachments."
        )
    if flags.budgets.budget():
        raise ConfigError(
            "Workers cannot share a budget. Limit each task with --max-iterations instead."
        )
