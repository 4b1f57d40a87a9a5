"""The quick checks say yes only where `jsonschema` does."""

import subprocess
import sys
from random import Random

from jsonschema import Draft202012Validator

from forge.protocol.schema.plain import is_plainly_sound, plainly_passes

VALUES = [None, True, 0, 1, 1.0, 1.5, "", "a", [], ["a"], [1, "a"], {}, {"a": 1}, {"b": "a"}]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
RULES = [*VALUES, *TYPES, "text", TYPES, ["a", "a"], [{}], [{}, 1], {"a": {}}]
KEYWORDS = [
    *("type", "enum", "anyOf", "items", "required", "properties", "additionalProperties"),
    *("default", "title", "description", "minimum"),
]


def any_schema(random, depth):
    def part():
        return any_schema(random, depth - 1) if depth else random.choice([True, False, {}])

    rules = {
        "type": lambda: random.choice([*TYPES, ["string", "null"]]),
        "enum": lambda: random.sample(VALUES, 4),
        "anyOf": lambda: [part(), part()],
        "items": part,
        "prefixItems": lambda: [part()],
        "required": lambda: ["a"],
        "properties": lambda: {"a": part()},
        "patternProperties": lambda: {"b": part()},
        "additionalProperties": part,
        "minimum": lambda: 1,
    }
    return {name: rules[name]() for name in random.sample(list(rules), random.randint(1, 2))}


def test_a_value_that_plainly_passes_is_valid():
    schemas = (any_schema(Random(seed), depth=2) for seed in range(1500))
    passed = [(it, schema) for schema in schemas for it in VALUES if plainly_passes(it, schema)]
    assert len(passed) > 300
    assert [(it, s) for it, s in passed if not Draft202012Validator(s).is_valid(it)] == []


def test_a_rule_that_is_plainly_sound_fits_the_metaschema():
    judge = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    sound = [{name: rule} for name in KEYWORDS for rule in RULES if is_plainly_sound(name, rule)]
    assert len(sound) > 50
    assert [schema for schema in sound if not judge.is_valid(schema)] == []


def test_a_run_with_a_typed_function_does_not_import_jsonschema():
    program = """
import sys
from forge import DefaultAgent
from forge.providers import ScriptedProvider
from tests.scripting import call, done

def add(numbers: list[int], note: str | None = None) -> int:
    return sum(numbers)

script = [call("add", numbers=[1, 2]), done()]
result = DefaultAgent(ScriptedProvider(script), tools=[add]).run_sync("Add.")
print(len(result.writes), "jsonschema" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 False\n"
