"""Which style each model is taught."""

from typing import Literal

from forge.messages import ModelInfo
from forge.protocol.style import Style


def style_for(
    info: ModelInfo, protocol: Literal["auto", "xml", "json"], constrain: bool, thought: bool | None
) -> Style:
    constraint = info.constraint if constrain else None
    if protocol == "auto":
        protocol = "json" if constraint == "json_schema" else "xml"
    if constraint == "json_schema" and protocol == "xml":
        constraint = None
    return Style(form=protocol, constraint=constraint, thought=bool(thought))
