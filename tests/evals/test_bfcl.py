"""The cases here are model-written in BFCL's format. None is from the data set."""

import json
from functools import partial

import pytest

from forge import ConfigError, DefaultAgent
from forge.evals.bfcl import CATEGORIES
from forge.evals.bfcl_rules import arguments_fault
from forge.evals.runner import run_case
from forge.evals.suites import load_suite
from forge.providers import ScriptedProvider
from tests.scripting import call, done

PARAMETERS = {
    "type": "dict",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer"},
        "limit": {"type": "float"},
        "hours": {"type": "array", "items": {"type": "integer"}},
        "units": {"type": "dict"},
    },
    "required": ["city"],
}
ACCEPTED = {
    "city": ["St. Ives"],
    "days": ["", 2],
    "limit": ["", 3.0],
    "hours": ["", [6, 9]],
    "units": ["", {"wind": ["knots"], "rain": ["", "mm"]}],
}


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        ({}, True),
        ({"city": "st ives"}, True),
        ({"city": "Ives"}, False),
        ({"days": 2}, True),
        ({"days": 3}, False),
        ({"days": 2.0}, False),
        ({"days": "2"}, False),
        ({"limit": 3}, True),
        ({"hours": [6, 9]}, True),
        ({"hours": [9, 6]}, False),
        ({"units": {"wind": "Knots"}}, True),
        ({"units": {"rain": "mm"}}, False),
        ({"colour": "red"}, False),
    ],
)
def test_the_leaderboards_rules(arguments, right):
    fault = arguments_fault({"city": "St. Ives", **arguments}, ACCEPTED, PARAMETERS)
    assert (fault is None) is right


@pytest.fixture
def folder(tmp_path):
    answers = tmp_path / "bfcl_eval" / "data" / "possible_answer"
    answers.mkdir(parents=True)
    function = {"name": "sky.forecast", "description": "Weather.", "parameters": PARAMETERS}
    for category, stem in CATEGORIES.items():
        cities = ["Oslo", "Lima"] if category == "parallel" else ["Oslo"]
        rows = {
            answers.parent: {"question": [[{"content": "Rain?"}]], "function": [function]},
            answers: {"ground_truth": [{"sky.forecast": {"city": [city]}} for city in cities]},
        }
        for place, row in rows.items():
            lines = (json.dumps({"id": f"{stem}_{n}", **row}) for n in range(8))
            (place / f"BFCL_v4_{stem}.json").write_text("\n".join(lines), encoding="utf-8")
    return tmp_path


OSLO, LIMA = (call("sky_forecast", city=city) for city in ("Oslo", "Lima"))


@pytest.mark.parametrize(
    ("category", "reply", "right"),
    [
        ("simple", OSLO, True),
        ("simple", LIMA, False),
        ("simple", OSLO + OSLO, False),
        ("multiple", done(), False),
        ("parallel", LIMA + OSLO, True),
        ("parallel", OSLO + OSLO, False),
        ("irrelevance", call("converse", message="No."), True),
        ("irrelevance", OSLO, False),
    ],
)
async def test_the_first_reply_is_judged(folder, category, reply, right):
    (case,) = load_suite(f"bfcl:{category}", folder, limit=1)
    outcome = await run_case(case, partial(DefaultAgent, ScriptedProvider([reply])))
    assert (outcome.fault is None) is right


def test_categories_share_the_limit(folder):
    cases = load_suite("bfcl:simple,multiple", folder, limit=3)
    assert [case.id for case in cases] == ["simple_python_1", "simple_python_5", "multiple_1"]


def test_missing_data_is_explained(tmp_path):
    with pytest.raises(ConfigError, match="--bfcl-dir"):
        load_suite("bfcl")
    with pytest.raises(ConfigError, match="does not hold BFCL_v4_simple_python"):
        load_suite("bfcl", tmp_path)
    with pytest.raises(ConfigError, match="no category 'java'"):
        load_suite("bfcl:java", tmp_path)
