"""Which style each model is taught. `docs/benchmarks.md` has the measurements."""

import re
from typing import Literal

from attrs import frozen

from forge.messages import ModelInfo
from forge.protocol.style import Style

_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])")
_SMALLEST_WINDOW_TO_COACH = 2048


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


def _family_of(info: ModelInfo) -> Family:
    name = info.name.lower()
    size = info.parameter_count or _size_in(name)
    for family in FAMILIES:
        if size < family.below if size else any(part in name for part in family.names):
            return family
    return Family()


def _size_in(name: str) -> float:
    """The largest size named, as "30b-a3b" is no small model. 0 if there is none."""
    sizes = _SIZE_IN_NAME.findall(re.sub(r"-\dm\b", "", name))  # "-1m" is a window.
    return max((float(n) * (1e9 if unit == "b" else 1e6) for n, unit in sizes), default=0)
