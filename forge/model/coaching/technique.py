"""The seam between a model and the techniques that help it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from attrs import frozen

from forge.messages import Reply, ToolCall
from forge.prompts.prompt import Prompt


@frozen(kw_only=True)
class Objection:
    """The reply is neither run nor stored, and the model is asked again, with `advice`.

    A small model copies what it sees, its own mistakes included, so it is not shown a refused
    reply, and later steps do not show the advice. `reason` is for the user. `refused` names a
    tool whose call may not run, however often it is made. Any other objection is made once in a
    step, and then gives way. With `wants_words`, a constraint has the next reply open with text.

    `only_to_look` is for an answer in which the model chose no act. An act in the same step would
    be Forge's doing, and is refused.
    """

    reason: str
    advice: str
    refused: str | None = None
    wants_words: bool = False
    only_to_look: bool = False


@frozen
class Inquiry:
    """A question for the model alone. Neither it nor the answer is shown or stored.

    `judge` gives an objection, or None to let the reply pass.
    """

    question: str
    judge: Callable[[str], Objection | None]


class Technique:
    """One way of helping a small model. It overrides the methods that it needs.

    An instance serves one conversation, so it may keep what it has worked out.
    """

    name: ClassVar[str]

    def prepare(self, prompt: Prompt) -> Prompt:
        """Change what the model is shown.

        As the conversation grows, the result may change only at its end, or the server loses its
        prompt cache.
        """
        return prompt

    def interrupts(self, text: str, calls: Sequence[str], prompt: Prompt) -> bool:
        """Whether to stop a reply now. `text` is its latest part, and `calls` the tools so far."""
        return False

    def doubts(self, begun: ToolCall, prompt: Prompt) -> bool:
        """Whether `review` will refuse a call that opens with these arguments, whatever follows."""
        return False

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        """Pass a reply on, changed or not, or object to it.

        `prompt` has the conversation and the tools as the agent gave them.
        """
        return reply

    def inquire(self, reply: Reply, prompt: Prompt) -> Inquiry | None:
        """What to ask the model about a reply that every technique has passed."""
        return None
