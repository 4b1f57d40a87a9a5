"""A model that is ready for agents: connected, or offline for a preview."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from forge.agentfiles.preview import PreviewProvider
from forge.cli.display.questions import Prompter
from forge.cli.display.wording import notice
from forge.cli.flags.models import ModelChoice, close_provider
from forge.messages import ModelInfo
from forge.model.model import Model
from forge.providers import Provider
from forge.providers.registry import assumed_info


@frozen
class ConnectedModel:
    choice: ModelChoice
    provider: Provider
    info: ModelInfo

    @classmethod
    async def connect(cls, choice: ModelChoice, prompter: Prompter) -> ConnectedModel:
        """Connect to the model, or load it, and have it say what it is."""
        provider = choice.provider()
        try:
            info = await Model(provider).describe(lambda event: prompter.tell(notice(event) or ""))
        except BaseException:
            await close_provider(provider)
            raise
        return cls(choice, provider, info)

    @classmethod
    def offline(cls, choice: ModelChoice, steps: Sequence[str]) -> ConnectedModel:
        """Go by what the model's name and settings suggest."""
        info = assumed_info(choice.name)
        info = evolve(info, context_window=choice.context_window or info.context_window)
        return cls(choice, PreviewProvider(info, steps), info)
