"""How calls are taught to a model."""

from typing import Literal

from attrs import frozen

from forge.messages import ConstraintKind


@frozen(kw_only=True)
class Style:
    """The prompt, the history and the constraint all follow one style, so they always agree.

    `thought` has the model write one line of reasoning before its calls.
    """

    form: Literal["xml", "json"] = "xml"
    constraint: ConstraintKind | None = None
    thought: bool = False

    @property
    def json_only(self) -> bool:
        """A JSON Schema admits only JSON, so calls go without their `<tool>` wrapper."""
        return self.constraint == "json_schema"
