"""A model that is ready for agents: reached, or for a preview only imagined."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import frozen

from forge.agentfiles.preview import PreviewProvider
from forge.cli.display.questions import Prompter
from forge.cli.display.wording import notice
from forge.cli.flags.models import ModelChoice, close_provider, prefix_of
from forge.messages import ConstraintKind, ModelInfo
from forge.model.model import Model
from forge.model.profiles import vendor_profile
from forge.providers import Provider

_CONSTRAINTS: dict[str, ConstraintKind] = {
    "local": "lark",
    "llamacpp": "gbnf",
    "vllm": "gbnf",
    "ollama": "json_schema",
    "lmstudio": "json_schema",
}
_OLLAMAS_WINDOW = 16_384  # What its provider asks for, unless the model has less.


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
        from forge.providers.local import provider as local

        prefix, name = prefix_of(choice.name), choice.name.partition(":")[2]
        name = name or (local.DEFAULT if prefix == "local" else "")
        profile = vendor_profile(prefix, name)
        window = _OLLAMAS_WINDOW if prefix == "ollama" else profile.context_window
        info = ModelInfo(
            name=name,
            provider=prefix,
            context_window=choice.settings["context_window"] or window,
            constraint=_CONSTRAINTS.get(prefix),
            native_tools=profile.native_tools,
        )
        return cls(choice, PreviewProvider(info, steps), info)
