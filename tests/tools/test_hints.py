from __future__ import annotations

import dataclasses
import datetime
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NewType, NotRequired, TypedDict
from uuid import UUID

import attrs
import pydantic
import pytest

from forge import ConfigError, Environment, tool

UserId = NewType("UserId", int)


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@dataclasses.dataclass
class Point:
    x: int
    y: float = 0.0
    tags: list[Colour] = dataclasses.field(default_factory=list)


@attrs.frozen
class Line:
    start: Point
    _label: str = "line"


class Options(TypedDict):
    colour: Colour
    size: NotRequired[int]


class Pair(NamedTuple):
    left: int
    right: Colour = Colour.RED


@dataclasses.dataclass
class Tree:
    value: int
    children: list[Tree] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class Outer:
    class Kind(Enum):
        A = "a"

    kind: Kind


class Address(pydantic.BaseModel):
    city: str


class Person(pydantic.BaseModel):
    age: int = pydantic.Field(ge=0)
    home: Address
    boss: Person | None = None


def taking(hint):
    def take(value):
        return [value]

    take.__annotations__ = {"value": hint}
    return take


async def pass_as(hint, sent):
    return await Environment([taking(hint)]).call("take", {"value": sent})


@pytest.mark.parametrize(
    ("hint", "sent", "received"),
    [
        (str, "007", "007"),
        (int, 2.0, 2),
        (float, 2, 2.0),
        (bool, False, False),
        (Any, {"a": [1]}, {"a": [1]}),
        (int | None, None, None),
        (Colour | None, "red", Colour.RED),
        (datetime.date | str, "soon", "soon"),
        (Literal["a", 2], 2, 2),
        (list[Colour], ["blue"], [Colour.BLUE]),
        (Sequence[int], [1], [1]),
        (set[str], ["a"], {"a"}),
        (tuple[int, Colour], [1, "red"], (1, Colour.RED)),
        (tuple[int, ...], [1, 2], (1, 2)),
        (list, [1, "a"], [1, "a"]),
        (dict, {"a": 1}, {"a": 1}),
        (dict[int, Colour], {"1": "red"}, {1: Colour.RED}),
        (Mapping[Colour, int], {"red": 1}, {Colour.RED: 1}),
        (Annotated[int, "How many."], 3, 3),
        (UserId, 4, 4),
        (Path, "a/b", Path("a/b")),
        (Decimal, "1.10", Decimal("1.10")),
        (UUID, str(UUID(int=1)), UUID(int=1)),
        (datetime.datetime, "2020-01-02T03:04", datetime.datetime(2020, 1, 2, 3, 4)),
        (Point, {"x": 1, "tags": ["red"]}, Point(1, 0.0, [Colour.RED])),
        (Line, {"start": {"x": 1}, "label": "l"}, Line(Point(1), "l")),
        (Options, {"colour": "red"}, {"colour": Colour.RED}),
        (Pair, {"left": 1}, Pair(1)),
        (Outer, {"kind": "a"}, Outer(Outer.Kind.A)),
        (Tree, {"value": 1, "children": [{"value": 2}]}, Tree(1, [Tree(2)])),
        (Point | Tree, {"value": 1}, Tree(1)),
        (Person, {"age": 1, "home": {"city": "c"}}, Person(age=1, home=Address(city="c"))),
    ],
)
async def test_the_function_receives_the_hinted_type(hint, sent, received):
    [value] = (await pass_as(hint, sent)).value
    assert (value, type(value)) == (received, type(received))


@pytest.mark.parametrize(
    ("hint", "sent"),
    [
        (int, 1.5),
        (int, True),
        (Colour, "green"),
        (tuple[int, int], [1]),
        (dict[int, int], {"a": 1}),
        (Point, {"x": 1, "z": 2}),
        (Options, {"size": 1}),
        (Tree, {"value": 1, "children": [{}]}),
        (Person, {"age": -1, "home": {"city": "c"}}),
        (datetime.date, "soon"),
        (Decimal, "much"),
        (Annotated[int, pydantic.Field(le=3)], 4),
        (Annotated[list[int] | None, pydantic.Field(min_length=2)], [1]),
        (Annotated[str, {"pattern": "^a"}], "b"),
    ],
)
async def test_a_wrong_value_never_reaches_it(hint, sent):
    result = await pass_as(hint, sent)
    assert result.is_error
    assert result.content.startswith("Invalid")


@pytest.mark.parametrize("hint", [bytes, complex, [str], "Missing", "not a type", list[range]])
def test_a_hint_with_no_json_form_fails_at_registration(hint):
    with pytest.raises(ConfigError, match="Tool 'take'"):
        tool(taking(hint))


def test_two_types_of_one_name_are_not_mixed_up():
    other = pydantic.create_model("Address", street=(str, ...))
    holder = pydantic.create_model("Holder", at=(other, ...))
    with pytest.raises(ConfigError, match="named Address"):
        tool(taking(tuple[Person, holder]))


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs the type statement")
async def test_an_alias_may_contain_itself():
    scope = {}
    exec("type Nested = int | list[Nested]", scope)
    assert (await pass_as(scope["Nested"], [1, [2]])).value == [[1, [2]]]
    assert (await pass_as(scope["Nested"], [["a"]])).is_error
