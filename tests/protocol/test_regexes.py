"""Patterns are compiled on first use, so a broken one would wait for the reply that needs it."""

import importlib
import pkgutil
import re
import warnings

import attrs
import pytest

import forge.protocol
from forge._support.regexes import regex

DEFERRED = type(regex(""))


def patterns_in(value):
    """The deferred patterns in a value, however deep in containers and attrs classes."""
    if isinstance(value, DEFERRED):
        yield value
    elif isinstance(value, dict):
        yield from patterns_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from patterns_in(item)
    elif attrs.has(type(value)):
        yield from patterns_in(attrs.astuple(value, recurse=False))


def patterns_of_the_protocol():
    """Each pattern once, with the name of a constant that holds it."""
    places = {}
    for module in pkgutil.walk_packages(forge.protocol.__path__, "forge.protocol."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if not name.startswith("__"):
                for pattern in patterns_in(value):
                    places.setdefault(pattern, f"{module.name}.{name}")
    return places


def fault_in(pattern):
    """Why it does not compile, or may mean something else in a later Python. None if sound."""
    re.purge()  # A pattern that comes from the cache gives no warning.
    with warnings.catch_warnings(action="error"):
        try:
            re.compile(pattern.pattern, pattern.flags)
        except (re.error, Warning) as error:
            return str(error)
    return None


def test_a_pattern_is_compiled_when_first_used():
    broken = regex("(")
    with pytest.raises(re.error):
        broken.search("text")


def test_a_pattern_keeps_its_flags():
    assert regex("a.").findall("a\nab") == ["ab"]
    assert regex("a.", re.DOTALL).findall("a\nab") == ["a\n", "ab"]


@pytest.mark.parametrize("source", ["(", "[[:alpha:]]"])
def test_the_check_finds_a_bad_pattern(source):
    assert fault_in(regex(source)) is not None


def test_every_pattern_of_the_protocol_compiles_without_a_warning():
    places = patterns_of_the_protocol()
    assert len(places) > 90
    faults = []
    for pattern, place in places.items():
        if fault := fault_in(pattern):
            faults.append(f"{place}: {fault}")
    assert faults == []
