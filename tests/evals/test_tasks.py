import json
from functools import partial

import pytest

from forge import ConfigError, DefaultAgent
from forge.evals.case import select
from forge.evals.runner import run_case
from forge.evals.summary import wilson_interval
from forge.evals.tasks import EvalTask, load_tasks
from forge.providers import ScriptedProvider
from tests.scripting import call, done

TASKS = {task.id: task for task in load_tasks()}


async def outcome(task, *replies):
    return await run_case(TASKS[task], partial(DefaultAgent, ScriptedProvider(replies)))


def test_the_halves_are_apart_and_alike():
    tune, report = (select(list(TASKS.values()), half) for half in ("tune", "report"))
    assert len(tune) == len(report) == 24
    assert not {task.id for task in tune} & {task.id for task in report}
    assert [task.kind for task in tune] == [task.kind for task in report]
    assert len({task.id.split("-")[0] for task in report}) == 4


def test_a_limit_picks_evenly():
    assert select(range(20), "report", 2) == [1, 11]
    assert select(range(4), "all", 9) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("answer", "solved"),
    [("We have 23.", True), ("23.0 units", True), ("230", False), ("1.23", False), ("23.5", False)],
)
async def test_an_answer_is_matched_as_a_whole_number(answer, solved):
    result = await outcome("shop-01", call("check_stock", product="Kettle"), done(answer))
    assert (result.fault is None) is solved


CHECK, ORDER = call("check_stock", product="toaster"), call("restock", product="toaster", units=12)


@pytest.mark.parametrize(
    ("replies", "fault"),
    [
        ([CHECK, ORDER, done()], None),
        ([CHECK, CHECK, ORDER, done()], None),
        ([ORDER, done()], "never did check_stock"),
        ([CHECK, done()], "never did restock"),
        ([CHECK, ORDER, ORDER, done()], "also did restock"),
        ([CHECK, ORDER, call("ask_question", question="More?")], "did not finish"),
    ],
)
async def test_side_effects_must_be_exactly_those_asked_for(replies, fault):
    found = (await outcome("shop-09", *replies)).fault
    assert found is None if fault is None else found.startswith(fault)


async def test_a_passing_fault_comes_back_for_each_attempt():
    look = call("get_room", room="Willow")
    for _ in range(2):
        result = await outcome("office-11", look, look, done("22"))
        assert [("timed out" in line) for line in result.transcript if "tool:" in line][:2] == [
            True,
            False,
        ]


async def test_invalid_calls_are_counted():
    result = await outcome("shop-01", call("check_stock"), "<tool>{", call("nothing"), done("23"))
    assert (result.valid_first_call, result.invalid_calls, result.model_calls) == (False, 3, 4)


def test_the_interval_is_wilsons():
    assert wilson_interval(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([], "has no tasks"),
        ([[1]], "line 1: not an object"),
        ([{"prompt": "Hi"}], "Nothing would be checked"),
        ([{"answer": ["a"]}], 'no "prompt"'),
        ([{"prompt": "Hi", "answers": ["a"]}], "answer"),
        ([{"prompt": "Hi", "calls": [{"name": "x"}]}], "not one of the tools"),
        ([{"prompt": "Hi", "answer": [[]]}], "line 1: answer.0"),
        ([{"prompt": "Hi", "answer": [" "]}], "line 1: answer.0"),
        ([{"prompt": "Hi", "calls": [{"name": "x", "args": {}}]}], "Did you mean arguments"),
        ([{"prompt": "Hi", "calls": [], "kind": "all"}], "total"),
        ([{"tools": [{"name": "x", "returns": []}] * 2}], "line 1: Two tools"),
        ([{"tools": [{"name": "converse", "returns": []}]}], "line 1: 'converse' is built in"),
        ([{"id": 1, "prompt": "Hi", "answer": ["a"]}] * 2, "line 2: The id '1' is used twice"),
    ],
)
def test_a_bad_suite_is_refused_by_line(tmp_path, rows, words):
    path = tmp_path / "suite.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    with pytest.raises(ConfigError, match=words):
        load_tasks(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_reads_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "suite.jsonl"
    path.write_bytes('\r\n{"prompt": "Café?", "answer": ["é"]}\r\n\r\n'.encode(encoding))
    assert [task.prompt for task in load_tasks(path)] == ["Café?"]


async def test_a_limit_written_with_a_point_runs(tmp_path):
    path = tmp_path / "suite.jsonl"
    path.write_text('{"prompt": "Hi", "calls": [], "max_iterations": 2.0}', encoding="utf-8")
    make_agent = partial(DefaultAgent, ScriptedProvider([done()]))
    assert (await run_case(load_tasks(path)[0], make_agent)).fault is None


@pytest.mark.parametrize(
    ("phrase", "answer", "solved"),
    [("北京", "首都是北京市。", True), ("3", "价格是3元", True), ("3", "价格是13元", False)],
)
def test_an_answer_in_a_script_without_spaces(phrase, answer, solved):
    assert (EvalTask("", "", (), answer=[phrase]).start().judge(answer, []) is None) is solved
