"""What a model is about to be shown, before it is written in the form of one protocol."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import frozen

from forge.messages import Message, Reason, ToolSpec
from forge.prompts.examples import Examples
from forge.protocol.style import Style


@frozen(kw_only=True)
class Preamble:
    """All that comes before the conversation. Equal values always give the same bytes.

    `style` is None for native calls. With `named_results`, each result says which tool gave it.
    With `keeps_thoughts`, words before a call are shown even in a style that has no place for them.
    With `brief_tools`, a tool that has a simpler shape is taught in that, and still read in full.
    """

    instructions: tuple[str, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    allow_text: bool = True
    style: Style | None = None
    examples: Examples | None = None
    named_results: bool = False
    keeps_thoughts: bool = False
    brief_tools: bool = False

    @property
    def taught(self) -> tuple[ToolSpec, ...]:
        """The tools as they are shown and constrained."""
        if not self.brief_tools:
            return self.tools
        return tuple(tool.brief or tool for tool in self.tools)

    @property
    def finishes_by_call(self) -> bool:
        """Whether the model is taught to end a task with `task_completion`."""
        offered = any(tool.name == Reason.TASK_COMPLETION for tool in self.tools)
        return offered and not self.allow_text


@frozen
class Prompt:
    """`messages` is the conversation, without system messages: those are in the preamble.

    `refused` names the tools whose calls have been refused in this step, and
    `refused_earlier` those of the task's earlier steps. The model is not told of the `unshown`
    tools, and a constraint leaves them out, but a call to one is read.

    The rest is for a constraint, and leaves the text as it is. With `thought_first` the reply
    must open with words, whatever the style. It cannot call the tools that are `withheld`.
    """

    preamble: Preamble
    messages: Sequence[Message]
    refused: tuple[str, ...] = ()
    refused_earlier: tuple[str, ...] = ()
    unshown: tuple[ToolSpec, ...] = ()
    thought_first: bool = False
    withheld: frozenset[str] = frozenset()

    @property
    def callable_tools(self) -> tuple[ToolSpec, ...]:
        return self.preamble.tools + self.unshown
