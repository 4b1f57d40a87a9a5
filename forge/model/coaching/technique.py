"""The seam between a model and the techniques that help it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from attrs import frozen

from forge.messages import Reply, ToolSpec
from forge.prompts.prompt import Prompt


@frozen
class Resample:
    """Throw the reply away, and send the same prompt again with only `tools` to choose from.

    Running a doubtful call would cost more than the step, since a small model copies what it
    sees, its own mistakes included.
    """

    reason: str
    tools: Sequence[ToolSpec]


class Technique:
    """One way of helping a small model. It overrides either method, or both.

    An instance serves one conversation, so it may keep what it has worked out.
    """

    name: ClassVar[str]

    def prepare(self, prompt: Prompt) -> Prompt:
        """Change what the model is shown. As the conversation grows, so must the result, at its
        end alone: any other change costs the server its prompt cache.
        """
        return prompt

    def review(self, reply: Reply, prompt: Prompt) -> Resample | None:
        """Judge a reply. `prompt` has the conversation and the tools, as no technique left them."""
        return None
