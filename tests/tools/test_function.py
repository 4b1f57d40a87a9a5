from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Annotated, Optional

import pydantic
import pytest

from forge import ConfigError, Environment, FunctionTool, ToolContext, tool

if TYPE_CHECKING:
    from sqlite3 import Connection

UNSET = object()


def google(city: str, days: int = 1):
    """Forecast.

    Args:
        city: Where.
    """


def rest(city: str, days: int = 1):
    """Forecast.

    :param city: Where.
    """


def numpy(city: str, days: int = 1):
    """Forecast.

    Parameters
    ----------
    city : str
        Where.
    """


def annotated(city: Annotated[str, "Where."], days: int = 1):
    """Forecast."""


@pytest.mark.parametrize("function", [google, rest, numpy, annotated])
def test_hints_and_docstring_give_the_schema(function):
    made = tool(function)
    assert (made.name, made.description) == (function.__name__, "Forecast.")
    assert made.parameters == {
        "type": "object",
        "properties": {
            "city": {"type": "string", "description": "Where."},
            "days": {"type": "integer", "default": 1},
        },
        "required": ["city"],
        "additionalProperties": False,
    }


def test_a_decorated_function_keeps_its_options_and_can_be_called():
    @tool(name="plus", description="Add.", read_only=True, output_limit=5)
    def add(a: int, b: int):
        return a + b

    assert (add.name, add.description, add.read_only, add.output_limit) == ("plus", "Add.", True, 5)
    assert add(1, b=2) == 3


async def test_the_context_is_injected_and_hidden():
    def look(a: ToolContext, b: ToolContext | None = None, c: Optional[ToolContext] = None):  # noqa: UP045
        return a is b is c and a.call_id

    assert tool(look).parameters["properties"] == {}
    assert (await Environment([look]).call("look")).value.startswith("call_")


async def test_methods_partials_wrappers_and_callable_objects_are_tools():
    class Doubler:
        async def __call__(self, n: int):
            return n * 2

        def triple(self, n: int):
            return n * 3

    def scale(n: int, by: int, database: Connection) -> Connection:
        return n * by

    @functools.cache
    def cached(n: Annotated[int, "A number."]):
        return n * 5

    bound = functools.partial(scale, by=4, database=None)
    environment = Environment([Doubler(), Doubler().triple, bound, cached])
    names = ["Doubler", "triple", "scale", "cached"]
    assert [(await environment.call(name, {"n": 1})).value for name in names] == [2, 3, 4, 5]


def test_a_sentinel_default_stays_out_of_the_prompt():
    def find(limit: int = UNSET): ...

    assert tool(find).parameters["properties"] == {"limit": {"type": "integer"}}


def positional(a, /): ...
def method(self, a): ...
def with_field(a: int = pydantic.Field(1)): ...
def generator():
    yield 1


@pytest.mark.parametrize(
    ("candidate", "advice"),
    [
        (positional, "positional-only"),
        (method, "instance.method"),
        (with_field, "Annotated"),
        (generator, "generator"),
        (lambda: 1, "cannot name a tool"),
        (3, "must be a function"),
        (FunctionTool("t", None, {}, print), "description"),
        (FunctionTool("t", "", {"type": "string"}, print), "bad schema"),
        (FunctionTool("t", "", {"properties": {"a": {"type": "text"}}}, print), "bad schema"),
        (FunctionTool("t", "", {"properties": {"a": {"$ref": "a.json"}}}, print), "bad schema"),
        (FunctionTool("t", "", {"default": {1}}, print), "not JSON"),
        (FunctionTool("t", "", {}, print, output_limit=0), "output limit"),
    ],
)
def test_a_bad_tool_fails_at_registration(candidate, advice):
    with pytest.raises(ConfigError, match=advice):
        Environment().register_tool(candidate)
