"""Whether a time of day was given. Morning and afternoon are not told apart."""

from __future__ import annotations

import re
from collections.abc import Iterator

from forge.model.coaching.values.dates import without_dates
from forge.model.coaching.values.numbers import NUMBER, numbers_in

TIME = re.compile(r"(?i)(?<![\d+:-])(\d\d?)(?::(\d\d)| ?[ap]m\b)")
"""A time of day as a call writes it. The groups are the hour, and the minute if it has one."""

_CLOCK = re.compile(r"(?<!\d)(\d\d?)[:.h](\d\d)(?!\d)")
_BARE_CLOCK = re.compile(r"(?i)\bat (\d\d)(\d\d)\b")
_RANGE = re.compile(r"(?i)(?<=\d)[-–](?=\d\d? ?(?:[ap]m|h|uhr)\b)")
_TWELVE = re.compile(r"(?i)\b(?:noon|midday|midnight|midi|mittag)")
_FRACTION = re.compile(r"(?i)\b(?:half|halb|quarter|viertel|media|demie|cuarto|quart)\b|半")
_LENGTH = re.compile(rf"(?i)({NUMBER}|\ban|\bhalf an)[ -]?(hour|h\b|min)")
_HALF_A_DAY = 12 * 60


def times_given(text: str, said: str) -> set[tuple[int, int]]:
    """Each hour, from 0 to 11, with its minute. `said` is the user's part of `text`."""
    starts = {hour * 60 + minute for hour, minute in _named_times(text, said)}
    lengths = {length % _HALF_A_DAY for length in _lengths_in(said)}
    shifts = {0, *lengths, *(-length for length in lengths)}
    return {divmod((start + shift) % _HALF_A_DAY, 60) for start in starts for shift in shifts}


def _named_times(text: str, said: str) -> Iterator[tuple[int, int]]:
    for hour, minute in [*_CLOCK.findall(text), *_BARE_CLOCK.findall(said)]:
        yield int(hour), int(minute)
    numbers = {int(number) for number in numbers_in(without_dates(_RANGE.sub(" ", said)))}
    hours = {number for number in numbers if number <= 24}
    if _TWELVE.search(said):
        hours.add(12)
    minutes = {0, *(number for number in numbers if 24 < number < 60)}
    if _FRACTION.search(said):
        minutes |= {-45, -30, -15, 15, 30, 45}
    yield from ((hour, minute) for hour in hours for minute in minutes)


def _lengths_in(said: str) -> Iterator[int]:
    """The lengths of time that are named, in minutes, from which an end follows."""
    for amount, unit in _LENGTH.findall(said):
        count = 0.5 if "half" in amount else next(iter(numbers_in(amount)), 1)
        yield int(count if unit.lower() == "min" else count * 60)
