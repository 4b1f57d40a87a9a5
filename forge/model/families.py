"""Which style each model is taught. `docs/benchmarks.md` has the measurements."""

import re
from typing import Literal

from attrs import frozen

from forge.messages import ModelInfo
from forge.protocol.style import Style

# Neither the A3B of 30B-A3B nor the window of "-1M" is a size.
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])e?(?:(\d+(?:\.\d+)?)b|(\d{2,})m)(?![a-z\d])")
_SMALLEST_WINDOW_TO_COACH = 4096


@frozen(kw_only=True)
class Family:
    """The models whose name holds one of `names`, or that have fewer parameters than `below`."""

    names: tuple[str, ...] = ()
    below: float = 0
    form: Literal["xml", "json"] = "xml"
    coach: bool = False


FAMILIES = (Family(names=("smollm",), below=3e9, form="json", coach=True),)


def style_for(
    info: ModelInfo,
    protocol: Literal["auto", "xml", "json"],
    *,
    constrain: bool,
    thought: bool,
    coach: bool | None,
) -> Style:
    """Whatever the user left open is settled by the back end, and then by the family."""
    family, constraint = _family_of(info), info.constraint if constrain else None
    if protocol == "auto":
        protocol = "json" if constraint == "json_schema" else family.form
    if constraint == "json_schema" and protocol == "xml":
        constraint = None
    if coach is None:
        coach = family.coach and info.context_window >= _SMALLEST_WINDOW_TO_COACH
    return Style(form=protocol, constraint=constraint, thought=thought, coach=coach)


def size_of(info: ModelInfo) -> float | None:
    """The parameters that the server reports, or else the size in a name such as qwen3:4b."""
    if info.parameter_count:
        return info.parameter_count
    size = _SIZE_IN_NAME.search(info.name.lower())
    return float(size[1] or size[2]) * (1e9 if size[1] else 1e6) if size else None


def _family_of(info: ModelInfo) -> Family:
    name, size = info.name.lower(), size_of(info)
    for family in FAMILIES:
        if size < family.below if size else any(part in name for part in family.names):
            return family
    return Family()
