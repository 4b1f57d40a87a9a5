"""`DefaultAgent`, the agent that is configured with keyword arguments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, overload

from attrs import evolve

from forge.agent.agent import Agent
from forge.agent.subagent import Subagent
from forge.environment import Environment
from forge.errors import require_count
from forge.memory import Compaction, Memory
from forge.messages import OutputT
from forge.protocol.limits import ReplyLimits
from forge.providers.provider import Provider
from forge.providers.retry import Retry
from forge.settings import DEFAULT_MAX_ITERATIONS, ProtocolName, Settings
from forge.tools.shortlist import RankTools
from forge.tools.tool import Tool, ToolLike

if TYPE_CHECKING:
    from forge.memory.history.history import HistoryLike


class _AgentKeywords(TypedDict, total=False):
    """The keywords other than `output_type`, for the overloads that tell a checker its type."""

    tools: Iterable[ToolLike]
    system_prompt: str
    max_iterations: int
    memory: Memory | None
    environment: Environment | None
    protocol: ProtocolName
    constrain: bool | str
    allow_text: bool
    chain_of_thought: bool
    coach: bool | None
    temperature: float | None
    reasoning_effort: str | None
    thinking_budget: int | None
    retry: Retry | None
    reply_limits: ReplyLimits | None
    compaction: Compaction | None
    context_budget: int | None
    max_tools: int | None
    rank_tools: RankTools | None
    history: HistoryLike | None
    conversation_id: str | None
    name: str
    labels: Mapping[str, str] | None


class DefaultAgent(Agent[OutputT]):
    """Gives a model tools, and runs it until it finishes, asks or replies.

    `provider` is a `Provider` or a model string such as "ollama:granite3.3:2b". `docs/api.md`
    describes the other arguments.
    """

    @overload
    def __init__(
        self,
        provider: Provider | str,
        *,
        output_type: type[OutputT],
        **keywords: Unpack[_AgentKeywords],
    ) -> None: ...
    @overload
    def __init__(
        self,
        provider: Provider | str,
        *,
        output_type: object = None,
        **keywords: Unpack[_AgentKeywords],
    ) -> None: ...
    def __init__(
        self,
        provider: Provider | str,
        *,
        tools: Iterable[ToolLike] = (),
        system_prompt: str = "",
        max_iterations: int = DEFAULT_MAX_ITERATIONS,
        memory: Memory | None = None,
        environment: Environment | None = None,
        protocol: ProtocolName = "auto",
        constrain: bool | str = "auto",
        allow_text: bool = False,
        chain_of_thought: bool = False,
        coach: bool | None = None,
        output_type: Any = None,
        temperature: float | None = None,
        reasoning_effort: str | None = None,
        thinking_budget: int | None = None,
        retry: Retry | None = None,
        reply_limits: ReplyLimits | None = None,
        compaction: Compaction | None = None,
        context_budget: int | None = None,
        max_tools: int | None = None,
        rank_tools: RankTools | None = None,
        history: HistoryLike | None = None,
        conversation_id: str | None = None,
        name: str = "",
        labels: Mapping[str, str] | None = None,
    ) -> None:
        require_count(max_iterations=max_iterations)
        settings = Settings.from_keywords(
            system_prompt=system_prompt,
            max_iterations=max_iterations,
            protocol=protocol,
            constrain=constrain,
            allow_text=allow_text,
            chain_of_thought=chain_of_thought,
            coach=coach,
            output_type=output_type,
            temperature=temperature,
            reasoning_effort=reasoning_effort,
            thinking_budget=thinking_budget,
            retry=retry,
            reply_limits=reply_limits,
            compaction=compaction,
            context_budget=context_budget,
            max_tools=max_tools,
            rank_tools=rank_tools,
        )
        super().__init__(
            provider,
            settings,
            tools=tools,
            memory=memory,
            environment=environment,
            history=history,
            conversation_id=conversation_id,
            name=name,
            labels=labels,
        )

    @property
    def system_prompt(self) -> str:
        return self._settings.system_prompt or ""

    @system_prompt.setter
    def system_prompt(self, text: str) -> None:
        self._settings = evolve(self._settings, system_prompt=text)

    @property
    def max_iterations(self) -> int:
        return self._settings.max_iterations or DEFAULT_MAX_ITERATIONS

    @max_iterations.setter
    def max_iterations(self, limit: int) -> None:
        self._settings = evolve(self._settings, max_iterations=limit)

    def as_tool(self, name: str, description: str) -> Tool:
        """Return a tool that runs this agent as a subagent, with a fresh memory for each call."""
        return Subagent(name, description, self, self.environment)

    def fork(self, environment: Environment) -> DefaultAgent:
        """Return a new agent with the same provider and settings, a fresh memory and no history."""
        provider = self._model.provider
        return DefaultAgent(provider, environment=environment, **self._settings.chosen())
