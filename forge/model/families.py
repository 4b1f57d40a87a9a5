"""The defaults for each family of models. `docs/benchmarks.md` has the measurements."""

import re
from typing import Literal

from attrs import frozen

from forge.messages import ModelInfo
from forge.protocol.style import Style
from forge.settings import Settings

SMALL_BELOW = 4.5e9
"""A model is small if it has fewer parameters than this, which takes in those sold as 4B."""

# Neither the A3B of 30B-A3B nor the window of "-1M" is a size.
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])e?(?:(\d+(?:\.\d+)?)b|(\d{2,})m)(?![a-z\d])")
_ALWAYS_SMALL = ("smollm",)
_SMALLEST_WINDOW_TO_COACH = 4096


@frozen(kw_only=True)
class Family:
    """The form in which calls are taught to a model, and whether it is coached."""

    form: Literal["xml", "json"]
    coach: bool


SMALL = Family(form="json", coach=True)
GENERAL = Family(form="xml", coach=False)


def family_of(info: ModelInfo) -> Family:
    return SMALL if _is_small(info) else GENERAL


def style_for(info: ModelInfo, settings: Settings) -> Style | None:
    """How calls are written as text, or None if the provider's own API carries them.

    Whatever the settings leave open is settled by the back end, and then by the family.
    """
    protocol = settings.protocol or "auto"
    if protocol == "native" or (protocol == "auto" and info.native_tools):
        return None
    constraint = None if settings.constrain is False else info.constraint
    if protocol == "auto":
        protocol = "json" if constraint == "json_schema" else family_of(info).form
    if constraint == "json_schema" and protocol == "xml":
        constraint = None
    return Style(form=protocol, constraint=constraint, thought=bool(settings.chain_of_thought))


def is_coached(info: ModelInfo, settings: Settings) -> bool:
    if settings.coach is not None:
        return settings.coach
    return family_of(info).coach and info.context_window >= _SMALLEST_WINDOW_TO_COACH


def _is_small(info: ModelInfo) -> bool:
    """By the size that the server reports, or else the one in a name such as qwen3:4b."""
    if info.parameter_count:
        return info.parameter_count < SMALL_BELOW
    name = info.name.lower()
    if size := _SIZE_IN_NAME.search(name):
        billions, millions = size.groups()
        return (float(billions) * 1e9 if billions else float(millions) * 1e6) < SMALL_BELOW
    return any(part in name for part in _ALWAYS_SMALL)
