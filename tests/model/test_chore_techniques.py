"""The techniques that go by what a coding task asks for, each by itself."""

import pytest

from forge import Message, Reason
from forge.agent.agent import Agent
from forge.model.coaching.chore_words import (
    left_alone,
    may_discard,
    names_a_place,
    only_adds,
    only_asks,
)
from forge.prompts import advice
from forge.prompts.project import RUN_THE_TESTS, attachment, file_list
from forge.settings import Settings
from forge.tools import coding_tools
from forge.workspace import LocalWorkspace
from tests.model.test_coaching import Small
from tests.model.test_coding_techniques import arguments_allowed, calls_run
from tests.scripting import call, done, results_of
from tests.workspaces import lay_out, snapshot

FILES = {
    "app/tax.py": b"RATE = 7\n\n\ndef net(gross):\n    return gross - RATE\n",
    "tests/test_tax.py": b"assert net(10) == 4\n",
}
READ = call("read_file", path="app/tax.py")


def edit(old, new, path="app/tax.py"):
    return call("edit_file", path=path, old_string=old, new_string=new)


NEW_RATE = edit("RATE = 7", "RATE = 6")
NEW_TEST = edit("== 4", "== 3", "tests/test_tax.py")


@pytest.fixture
def run(tmp_path):
    lay_out(tmp_path, FILES)

    async def run(techniques, task, *replies, note=None):
        provider = Small([*replies, done()])
        settings = Settings(techniques=frozenset(techniques.split()))
        agent = Agent(provider, settings, tools=coding_tools(LocalWorkspace(tmp_path)))
        if note:
            agent.memory.add(Message("user", note, is_note=True))
        await agent.run(task)
        return agent, provider.requests

    return run


def last_text(request):
    return request.messages[-1].content


@pytest.mark.parametrize(
    "task",
    [
        "What is the rate set to?",
        "In app/tax.py, which function takes the tax off?",
        "quick: how many rates are there",
        "Can you tell me where net is defined?",
        "I am new here. Does net round?",
        "Count the rows of rates.csv.",
        "where is net defined",
        "in tax.py, which function rounds",
        "What is the rate? Give the number only.",
        "Looking at the code, what does net do and who calls it?",
        "Read tax.py and tell me which rate it needs",
        "Please look through the tests, then explain what they cover.",
        "Open a.toml and say whether debug is on.",
    ],
)
def test_these_only_ask(task):
    assert only_asks(task)


@pytest.mark.parametrize(
    "task",
    [
        "Why does the test fail? Fix it.",
        "Find out what is wrong, and correct it.",
        "What is the rate, and can you set it to 6?",
        "How about a rate of 6?",
        "Is it possible to have a rate of 6?",
        "Can you change the rate?",
        "The rate should be 6. Is that clear?",
        "Set the rate to 6, which is the new one.",
        "Count the rows and save the figure in n.txt.",
        "The rate is 6 now.",
        "When the list is empty, return 0.",
        "Where it says 7, use 6.",
        "Document net, which is unclear.",
        "Which imports are unused? Strip them.",
        "Where is the typo? Get rid of it.",
        "Why is net slow, and can you see a way? Please optimise tax.py.",
        "Explain what is wrong and mend it.",
        "Optimise net and tell me what you did.",
        "Read tax.py, optimise net and tell me what you did.",
        "Read tax.py and tell me the rate, then double it.",
        "Find a way to fix net and tell me when it is done.",
        "Read tax.py and explain net in a comment.",
        "Explain net in a docstring.",
        "Count the rows into n.txt.",
        "",
    ],
)
def test_these_may_want_a_change(task):
    assert not only_asks(task)


def test_what_only_adds_and_what_is_left_alone():
    assert only_adds("tax.py needs a function gross(net).")
    assert not only_adds("Add gross, and remove net.")
    assert left_alone("Fix it without touching the tests. Leave ./a.toml alone.") == [
        "tests",
        "a.toml",
    ]
    assert left_alone("Leave a note in a.toml. Don't change the tests' names.") == []


@pytest.mark.parametrize(
    "task",
    [
        "Add a test for net, without changing the existing tests.",
        "Don't touch the tests, except test_tax.py.",
        "Leave a.toml alone unless you must.",
        "Don't edit a.toml.\nSorry, you may edit it.",
    ],
)
def test_a_ban_with_an_exception_is_left_to_the_model(task):
    assert left_alone(task) == []


def test_only_a_sentence_that_places_something_names_a_place():
    assert names_a_place("Add a title. It goes at the top.")
    assert not names_a_place("Add is_high. It is true above 9.")


def test_leave_to_change_one_file_lifts_no_other_ban():
    assert left_alone("Don't touch `a.toml`. You can edit b.toml.") == ["a.toml"]


class TestScope:
    @pytest.mark.parametrize(
        ("task", "path", "before", "content"),
        [
            ("Overwrite a.txt, and add a line new.", "a.txt", "old\n", "new\n"),
            ("Empty a.txt and add the line new.", "a.txt", "old\n", "new\n"),
            ("Add new to a.txt, replacing what is there.", "a.txt", "old\n", "new\n"),
            ("Add x to b.txt and write the total to a.txt.", "a.txt", "3\n", "4\n"),
            ("Write a.py anew around add(x).", "a.py", "old\n", "new\n"),
            ("Add b to a.json.", "a.json", '{"a": 1}\n', '{"a": 1, "b": 2}\n'),
            ("Add type hints.", "a.py", "x = 1\ny = 2\n", "x: int = 1\ny: int = 2\n"),
            ("Add a key to a.json.", "a.json", "", '{"b": 2}\n'),
        ],
    )
    async def test_a_wanted_overwrite_is_made(self, run, tmp_path, task, path, before, content):
        lay_out(tmp_path, {path: before})
        write = call("write_file", path=path, content=content)
        await run("scope", task, call("read_file", path=path), write)
        assert snapshot(tmp_path)[path] == content.encode()

    @pytest.mark.parametrize(
        ("task", "path"), [("Add a title at the top.", "a.txt"), ("Add b.", "a.json")]
    )
    async def test_nothing_goes_to_an_end_where_it_does_not_belong(self, run, tmp_path, task, path):
        lay_out(tmp_path, {path: '{"a": 1}\n'})
        write = call("write_file", path=path, content='{"b": 2}\n')
        _, requests = await run("scope", task, call("read_file", path=path), write)
        assert advice.ADD_BESIDE in last_text(requests[2])
        assert snapshot(tmp_path)[path] == b'{"a": 1}\n'

    async def test_lines_that_are_written_twice_are_added_once(self, run, tmp_path):
        write = call("write_file", path="app/tax.py", content="LIMIT = 9\n")
        await run("scope", "Add LIMIT.", READ, write, write)
        assert snapshot(tmp_path)["app/tax.py"] == FILES["app/tax.py"] + b"LIMIT = 9\n"

    async def test_the_model_may_rewrite_a_file_of_its_own(self, run, tmp_path):
        first, second = (call("write_file", path="n.txt", content=text) for text in "ab")
        await run("scope", "Add a note.", first, call("read_file", path="n.txt"), second)
        assert snapshot(tmp_path)["n.txt"] == b"b"

    async def test_a_file_that_has_gone_can_be_written(self, run, tmp_path):
        write = call("write_file", path="n.txt", content="b")
        await run("scope", "Add b.", write, write, note=attachment("n.txt", "a"))
        assert snapshot(tmp_path)["n.txt"] == b"b"

    @pytest.mark.parametrize(
        ("task", "change"),
        [
            ("Add 5 to the rate.", edit("7", "12")),
            ("Add support for refunds.", edit("gross - RATE", "abs(amount)")),
        ],
    )
    async def test_a_line_that_a_feature_rewrites_is_questioned_once(self, run, task, change):
        agent, _ = await run("scope", task, change, change)
        assert calls_run(agent) == ["edit_file"]

    async def test_a_patch_is_held_to_a_ban(self, run, tmp_path):
        patch = call(
            "apply_patch", patch="*** Begin Patch\n*** Delete File: app/tax.py\n*** End Patch"
        )
        await run("scope", "Tidy up, but leave tax.py alone.", patch)
        assert snapshot(tmp_path) == FILES

    async def test_a_question_gets_no_editor(self, run, tmp_path):
        _, requests = await run("scope", "In app/tax.py, what is the rate?", NEW_RATE)
        assert arguments_allowed(requests[0]).keys().isdisjoint({"edit_file", "write_file"})
        assert advice.CHANGE_NOTHING in last_text(requests[1])
        assert snapshot(tmp_path) == FILES

    @pytest.mark.parametrize(
        ("task", "change"),
        [
            ("Fix the bug, and don't touch the tests.", NEW_TEST),
            ("Make it 6, but leave tax.py alone.", NEW_RATE),
            ("Add gross(net).", edit("def net(gross):", "def gross(net):\n    return 1")),
            ("Add LIMIT = 9.", edit("RATE = 7", "LIMIT = 9")),
        ],
    )
    async def test_these_never_run(self, run, tmp_path, task, change):
        agent, _ = await run("scope", task, change, change)
        assert calls_run(agent) == []
        assert snapshot(tmp_path) == FILES

    @pytest.mark.parametrize(
        ("task", "changes"),
        [
            ("Fix the bug, and don't touch the tests.", [NEW_RATE]),
            ("Add LIMIT = 9.", [edit("RATE = 7", "RATE = 7\nLIMIT = 9")]),
            ("Add LIMIT = 9.", [edit("", "limt = 8"), edit("limt = 8", "LIMIT = 9")]),
            ("Add a default to net.", [edit("def net(gross):", "def net(gross=0):")]),
            ("Put 6 as the rate.", [edit("7", "6")]),
            ("Add LIMIT = 9 instead of the rate.", [edit("RATE = 7", "LIMIT = 9")]),
        ],
    )
    async def test_these_run(self, run, task, changes):
        agent, _ = await run("scope", task, *changes)
        assert calls_run(agent) == ["edit_file"] * len(changes)

    @pytest.mark.parametrize(
        ("task", "content", "after"),
        [
            ("Add LIMIT.", "LIMIT = 9\n", FILES["app/tax.py"] + b"LIMIT = 9\n"),
            ("Add LIMIT.", "RATE = 7\nLIMIT = 9\n", FILES["app/tax.py"]),
            ("Replace it all with LIMIT.", "LIMIT = 9\n", b"LIMIT = 9\n"),
        ],
    )
    async def test_a_file_is_not_overwritten_in_order_to_add(
        self, run, tmp_path, task, content, after
    ):
        await run("scope", task, READ, call("write_file", path="app/tax.py", content=content))
        assert snapshot(tmp_path)["app/tax.py"] == after

    async def test_a_failing_test_is_not_bent_to_the_code(self, run):
        agent, requests = await run("scope", "A test fails. Fix it.", NEW_TEST, NEW_TEST)
        assert advice.FIX_THE_CODE in last_text(requests[1])
        assert calls_run(agent) == []

    @pytest.mark.parametrize(
        "task",
        [
            "The rate changed, so a test fails. Update the test.",
            "CI is red because the expected value is out of date. Fix it.",
            "Fix the failure: test_tax.py has a typo.",
            "A test fails. Fix it, and you may edit any file.",
        ],
    )
    async def test_unless_the_user_allows_it(self, run, task):
        agent, _ = await run("scope", task, NEW_TEST)
        assert calls_run(agent) == ["edit_file"]


@pytest.mark.parametrize(
    ("note", "first"),
    [
        (file_list(["app/", "tests/"]), "read_file"),
        (file_list(["README.md", "[9 more]"]), "read_file"),
        (attachment("Some lines of app/tax.py", "RATE = 7"), "read_file"),
        ("app/tax.py:1:RATE = 7", "read_file"),
        (file_list(["app/other.py", "tests/"]), "write_file"),
    ],
)
async def test_a_file_that_may_exist_is_read_before_it_is_written(run, note, first):
    write = call("write_file", path="app/tax.py", content="")
    agent, _ = await run("read_first", "Go.", write, note=note)
    assert calls_run(agent) == [first]


class TestSlips:
    EMPTIED = call("write_file", path="app/tax.py", content="")

    async def test_a_file_is_not_emptied_to_change_a_line(self, run, tmp_path):
        _, requests = await run("slips", "Set the rate to 6.", READ, self.EMPTIED, self.EMPTIED)
        assert advice.KEEP_THE_REST in last_text(requests[2])
        assert snapshot(tmp_path) == FILES

    @pytest.mark.parametrize(
        "task", ["Empty app/tax.py.", "Make app/tax.py blank.", "Remove all code."]
    )
    async def test_it_is_if_the_task_may_want_that(self, run, tmp_path, task):
        await run("slips", task, READ, self.EMPTIED)
        assert snapshot(tmp_path)["app/tax.py"] == b""

    async def test_a_task_in_unknown_words_has_it_questioned_once(self, run, tmp_path):
        _, requests = await run("slips", "Leere sie.", READ, self.EMPTIED, self.EMPTIED)
        assert advice.KEEP_THE_REST in last_text(requests[2])
        assert snapshot(tmp_path)["app/tax.py"] == b""

    COPY = edit("", "RATE = 7 def net(gross): return gross - RATE VAT = 1")

    @pytest.mark.parametrize(
        ("change", "way_out"),
        [
            (call("write_file", path="app/tax.py", content="RATE = 6\n"), advice.KEEP_THE_REST),
            (COPY, advice.ONLY_WHAT_IS_NEW),
        ],
    )
    async def test_these_never_run(self, run, tmp_path, change, way_out):
        _, requests = await run("slips", "Put VAT next to strip_tax.", READ, change, change)
        assert way_out in last_text(requests[2])
        assert snapshot(tmp_path) == FILES

    @pytest.mark.parametrize(
        "change",
        [
            call("write_file", path="app/tax.py", content="def net(x): ..."),
            edit("", "def net(amount):\n    return 1\n"),
            COPY,
        ],
    )
    async def test_these_are_questioned_once(self, run, change):
        agent, _ = await run("slips", "Write net again.", READ, change, change)
        assert len(calls_run(agent)) == 2

    async def test_nothing_is_added_after_the_end_of_json(self, run, tmp_path):
        lay_out(tmp_path, {"a.json": "{}"})
        change = edit("", '"b": 1', "a.json")
        await run("slips", "Go.", change, change, note=attachment("a.json", "{}"))
        assert snapshot(tmp_path)["a.json"] == b"{}"

    @pytest.mark.parametrize(
        "change",
        [
            call("write_file", path="app/tax.py", content="VAT = 6\ndef f(x):\n    return x\n"),
            call("write_file", path="new.py", content=""),
            edit("", "def tax(gross):\n    return gross - RATE\n"),
        ],
    )
    async def test_these_run_at_once(self, run, change):
        agent, _ = await run("slips", "Fix the rate.", READ, change)
        assert len(calls_run(agent)) == 2


class TestLongSearches:
    async def shown(self, run, folder, uses):
        lines = ["use(fee)"] * uses
        lines[3:3] = ["def fee():", "late = fee()"]
        lay_out(folder, {"app/fees.py": "\n".join(lines)})
        agent, requests = await run(
            "long_searches", "Find the late fee.", call("grep", pattern="fee")
        )
        return last_text(requests[1]), results_of(agent)[0].content

    async def test_a_result_that_is_cut_becomes_its_best_lines(self, run, tmp_path):
        shown, stored = await self.shown(run, tmp_path, 200)
        assert "app/fees.py:5:late = fee()\napp/fees.py:4:def fee():\n" in shown
        assert (shown.count("app/fees.py"), advice.TOO_MANY_MATCHES in shown) == (10, True)
        assert stored.count("app/fees.py") > 10

    async def test_a_whole_result_stays_whole(self, run, tmp_path):
        shown, _ = await self.shown(run, tmp_path, 30)
        assert (shown.count("app/fees.py"), advice.TOO_MANY_MATCHES in shown) == (32, False)


class TestSignposts:
    TREE = file_list(["app/tax.py", "docs/invoices.txt", "tests/test_tax.py"])

    @pytest.mark.parametrize(("pattern", "is_named"), [("invoice", True), ("refund", False)])
    async def test_an_empty_search_names_the_file_of_that_name(self, run, pattern, is_named):
        _, requests = await run("signposts", "Go.", call("grep", pattern=pattern), note=self.TREE)
        hint = advice.NAMED_SO.format(path="docs/invoices.txt")
        assert (hint in last_text(requests[1])) is is_named

    @pytest.mark.parametrize(
        ("task", "path", "is_questioned"),
        [
            ("Start a.txt in the folder with the docs.", "a.txt", True),
            ("Start a.txt in the folder with the docs.", "app/a.txt", True),
            ("Start a.txt in the folder with the docs.", "docs/a.txt", False),
            ("Start app/a.txt, about the docs folder.", "app/a.txt", False),
            ("Start a.txt in the top folder, about the docs.", "a.txt", False),
            ("Start docs.txt in any folder.", "docs.txt", False),
            ("Start a.txt about the docs.", "a.txt", False),
        ],
    )
    async def test_a_new_file_in_another_folder(self, run, task, path, is_questioned):
        write = call("write_file", path=path, content="x")
        _, requests = await run("signposts", task, write, note=self.TREE)
        assert ("with the path docs/a.txt" in last_text(requests[1])) is is_questioned

    @pytest.mark.parametrize(
        ("task", "path", "is_questioned"),
        [
            ("Write a.py.", "app/a.py", True),
            ("Write a.py.", "letter_a.py", True),
            ("Write a.py.", "./a.py", False),
            ("Write a.py.", "notes.txt", False),
            ("Write a.py and b.py.", "app/a.py", False),
            ("Write a.py for the app.", "app/a.py", False),
            ("Write a.py beside the others.", "app/a.py", False),
            ("Write a helper for tax.py.", "helper.py", False),
            ("Write a Node.js server.", "server.js", False),
            ("Write a three.js demo.", "demo.js", False),
            ("Write tests for calc.py.", "test_calc.py", False),
        ],
    )
    async def test_a_new_file_under_another_name(self, run, task, path, is_questioned):
        write = call("write_file", path=path, content="x")
        _, requests = await run("signposts", task, write, note=self.TREE)
        assert ("with the path" in last_text(requests[1])) is is_questioned

    @pytest.mark.parametrize(
        ("task", "paths"),
        [
            ("Write a.txt.", None),
            ("Write a.txt.", ["a.txt"]),
            ("Write a.txt.", ["app/", "[40 more]"]),
            ("Write b.txt, about the docs folder.", ["docs/b.txt"]),
            ("Write b.txt, about the docs folder.", ["docs/"]),
        ],
    )
    async def test_a_file_that_may_exist_is_never_named_for_writing(self, run, task, paths):
        write = call("write_file", path="b.txt", content="x")
        _, requests = await run("signposts", task, write, note=paths and file_list(paths))
        assert "Call write_file" not in last_text(requests[1])


async def test_a_failed_assertion_points_to_the_module_that_it_calls(run):
    failure = call("shell", command="echo '    assert tax.net(10) == 4'; exit 1")
    _, requests = await run("failing_tests", "Go.", failure, note=file_list(list(FILES)))
    assert advice.TESTED_CODE.format(path="app/tax.py") in last_text(requests[1])


class TestFailedEdits:
    MISQUOTED = edit("VAT = 9", "VAT = 6")

    async def test_the_same_edit_is_not_tried_again(self, run):
        replies = [self.MISQUOTED, READ, self.MISQUOTED, NEW_RATE]
        agent, requests = await run("failed_edits", "Go.", *replies)
        assert advice.EDIT_FAILED in last_text(requests[3])
        assert calls_run(agent) == ["edit_file", "read_file", "edit_file"]

    async def test_of_several_places_the_model_is_told_to_pick_one(self, run, tmp_path):
        ambiguous = edit("RATE", "VAT")
        _, requests = await run("failed_edits", "Go.", ambiguous, ambiguous)
        assert advice.PICK_THE_PLACE in last_text(requests[2])
        assert snapshot(tmp_path) == FILES

    async def test_it_may_be_once_the_file_has_changed(self, run):
        replies = [self.MISQUOTED, edit("", "VAT = 9"), self.MISQUOTED]
        agent, _ = await run("failed_edits", "Go.", *replies)
        assert results_of(agent)[2].content == "Edited app/tax.py."

    async def test_a_model_that_insists_is_stopped(self, tmp_path, run):
        provider = Small([self.MISQUOTED] * 4)
        settings = Settings(techniques=frozenset(["failed_edits"]))
        agent = Agent(provider, settings, tools=coding_tools(LocalWorkspace(tmp_path)))
        assert (await agent.run("Go.")).reason == Reason.LOOP


COUNTED = [
    ("a.csv", 'name,note\nAda,"two\nlines"\nBo,x\n\n', "a.csv has 2 rows below its header."),
    ("a.txt", "one\ntwo\n", "a.txt has 2 lines."),
    ("a.txt", "# All\none\n\ntwo\n", "a.txt has 2 lines, not counting comments and blank lines."),
    ("a.json", '{"cats": [1, 2, 3]}', "a.json has 1 keys. cats has 3 items."),
    (
        "a.yaml",
        "cats:\n  - name: a\n    toys:\n      - x\n# old\n  - name: b\ndogs:\n- c\n",
        "cats has 2 items. dogs has 1 items.",
    ),
    ("a.md", "# Cats\n\n- a\n- b\n", "Cats has 2 items."),
    ("a.csv", "Ada,36\nBo,41\n", "a.csv has 2 rows, counting the first."),
    ("a.md", "# New\n- a\n# New\n- b\n- c\n", "New has 1 items. New has 2 items."),
    ("a.c", "/*\n * One.\n */\nint a;\n", "a.c has 4 lines."),
    ("a.txt", "one\u2028still one\n", "a.txt has 1 lines."),
    ("a.json", '{"a]\\n<b>\\ud800": []}', "a.json has 1 keys. a b has 0 items."),
]


class TestLineCounts:
    @pytest.mark.parametrize(("path", "text", "fact"), COUNTED)
    async def test_a_file_that_is_read_or_shown(self, run, tmp_path, path, text, fact):
        lay_out(tmp_path, {path: text})
        read = call("read_file", path=path)
        note = attachment(path, text)
        _, requests = await run("plain_files line_counts", "How many?", read, note=note)
        assert f"[{fact}]" in last_text(requests[0])
        assert f"[{fact}]" in last_text(requests[1])
        assert requests[1].messages[: len(requests[0].messages)] == requests[0].messages

    async def test_a_search(self, run):
        _, requests = await run("line_counts", "How many?", call("grep", pattern="RATE"))
        assert "[2 lines match in app/tax.py.]" in last_text(requests[1])

    @pytest.mark.parametrize(
        ("task", "read"),
        [
            ("What is the rate?", READ),
            ("How many?", call("read_file", path="app/tax.py", start_line=4)),
            ("How many?", call("read_file", path="long.txt")),
            ("How many?", call("grep", pattern="x")),
        ],
    )
    async def test_no_count_unasked_or_of_a_part(self, run, tmp_path, task, read):
        lay_out(tmp_path, {"long.txt": "x\n" * 3000})
        _, with_counts = await run("plain_files line_counts", task, read)
        _, without = await run("plain_files", task, read)
        assert last_text(with_counts[1]) == last_text(without[1])


@pytest.mark.parametrize(("status", "is_hinted"), [(1, True), (0, False)])
async def test_failed_tests_name_the_file_that_they_test(run, status, is_hinted):
    tests = call("shell", command=f"echo File /x/tests/test_tax.py, line 1; exit {status}")
    _, requests = await run("failing_tests", "Go.", tests, note=file_list(list(FILES)))
    assert ("checks the code in app/tax.py." in last_text(requests[1])) is is_hinted


@pytest.mark.parametrize(("task", "is_closed"), [("What is the rate?", True), ("Fix it.", False)])
async def test_after_a_file_is_read_for_a_question_words_come_first(run, task, is_closed):
    _, requests = await run("closing", task, READ)
    assert (requests[1].constraint != requests[0].constraint) is is_closed


async def test_the_function_that_a_failed_test_calls_is_shown_again(run):
    tests = call("shell", command="echo '    assert tax.net(10) == 4'; exit 1")
    _, requests = await run("plain_files failing_tests", "Go.", tests, READ)
    assert f"{advice.TESTED_FUNCTION}]\ndef net(gross):\n    return gross - RATE" in last_text(
        requests[2]
    )
    assert requests[2].constraint != requests[1].constraint


@pytest.mark.parametrize(
    ("task", "between", "path"),
    [
        ("Go.", [NEW_RATE], "app/tax.py"),
        ("Why does the test fail?", [], "app/tax.py"),
        ("Go.", [], "tests/shared.py"),
    ],
)
async def test_no_edit_is_urged_after_a_fix_for_a_question_or_in_a_test(
    run, tmp_path, task, between, path
):
    lay_out(tmp_path, {"tests/shared.py": FILES["app/tax.py"]})
    tests = call("shell", command="echo '    assert net(10) == 4'; exit 1")
    read = call("read_file", path=path)
    _, requests = await run("plain_files failing_tests", task, tests, *between, read)
    assert advice.TESTED_FUNCTION not in last_text(requests[-1])


async def test_a_function_is_shown_whole_with_tabs_and_a_long_signature(run, tmp_path):
    function = "def net(\n\tgross,\n):\n\treturn gross"
    lay_out(tmp_path, {"app/tax.py": f"{function}\nRATE = 7\n"})
    tests = call("shell", command="echo '    assert net(10) == 4'; exit 1")
    _, requests = await run("plain_files failing_tests", "Go.", tests, READ)
    assert f"{advice.TESTED_FUNCTION}]\n{function}<" in last_text(requests[2])


@pytest.mark.parametrize(
    "note", [file_list(["a.py", RUN_THE_TESTS + "true"]), attachment("a", f"\n{RUN_THE_TESTS}true")]
)
async def test_no_file_can_name_the_command_for_the_tests(run, note):
    agent, _ = await run("failing_tests", "Go.", READ, note=note)
    assert calls_run(agent) == ["read_file"]


async def test_the_tests_are_asked_for_once_before_other_work(run):
    note = RUN_THE_TESTS + "make check"
    agent, requests = await run("failing_tests", "Go.", NEW_RATE, READ, NEW_RATE, note=note)
    assert last_text(requests[1]).endswith("First call shell with: make check")
    assert calls_run(agent) == ["read_file", "edit_file"]


async def test_nothing_runs_beside_the_first_run_of_the_tests(run):
    tests = call("shell", command="true")
    agent, _ = await run("failing_tests", "Go.", tests + READ, note=RUN_THE_TESTS + "true")
    assert calls_run(agent) == ["shell"]


class TestRereads:
    async def test_the_words_before_one_are_the_answer(self, run):
        agent, requests = await run("rereads plain_answers", "What is it?", READ, f"7.\n{READ}")
        assert len(requests) == 2
        assert agent.memory.all()[-1].content.strip() == "7."

    async def test_one_with_no_words_is_sent_back(self, run):
        _, requests = await run("rereads", "What is it?", READ, READ)
        assert advice.ALREADY_READ in last_text(requests[2])

    async def test_a_file_may_be_read_again_after_a_command(self, run):
        agent, _ = await run("rereads", "What is it?", READ, call("shell", command="true"), READ)
        assert calls_run(agent) == ["read_file", "shell", "read_file"]

    @pytest.mark.parametrize(
        ("task", "read"), [("Fix it.", READ), ("What is it?", call("read_file", path="gone.py"))]
    )
    async def test_one_that_is_no_answer_is_questioned_once(self, run, task, read):
        agent, requests = await run("rereads", task, read, f"Let me see.\n{read}", read)
        assert advice.SAME_RESULT in last_text(requests[2])
        assert calls_run(agent) == ["read_file", "read_file"]

    async def test_a_file_may_be_read_again_after_any_tool_that_may_write(self, tmp_path):
        def tidy():
            pass

        lay_out(tmp_path, FILES)
        provider = Small([READ, call("tidy"), READ, done()])
        tools = [*coding_tools(LocalWorkspace(tmp_path)), tidy]
        agent = Agent(provider, Settings(techniques=frozenset(["rereads"])), tools=tools)
        await agent.run("Go.")
        assert calls_run(agent) == ["read_file", "tidy", "read_file"]

    async def test_a_task_that_waits_may_poll(self, run):
        agent, _ = await run("rereads", "Read it again until the rate is 6.", READ, READ)
        assert calls_run(agent) == ["read_file", "read_file"]


@pytest.mark.parametrize(("change", "is_true"), [(edit("VAT", "TAX"), False), (NEW_RATE, True)])
async def test_a_claim_after_a_failed_edit_is_sent_back(run, change, is_true):
    _, requests = await run("claims", "Go.", change, done("I changed the rate."))
    assert (advice.NOT_DONE not in last_text(requests[-1])) is is_true


@pytest.mark.parametrize(("task", "run_calls"), [("Set the rate.", 1), ("Say hello.", 0)])
async def test_a_call_for_a_task_that_the_model_wrote_itself_is_dropped(run, task, run_calls):
    agent, _ = await run("pacing", task, f"Hello.\n\nTask: Set the rate.\n{NEW_RATE}")
    assert calls_run(agent).count("edit_file") == run_calls


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("Don't edit a.py or b.py.", ["a.py", "b.py"]),
        ("Never touch `a.py`, `src/b.py` or the tests.", ["a.py", "src/b.py", "tests"]),
        ("Leave a.py, b.py and c.py alone.", ["a.py", "b.py", "c.py"]),
        ("Don't touch tests/ or docs/ please.", ["tests", "docs"]),
        ("Don't edit a.py or b.py and fix c.py.", ["a.py", "b.py"]),
        ("Without changing the tests, a.py and b.py should use 6.", ["tests"]),
        ("Don't edit a.py, b.py is the one to fix.", ["a.py"]),
    ],
)
def test_a_ban_covers_each_file_that_it_lists(task, expected):
    assert left_alone(task) == expected


class TestRetests:
    COMMAND = "sh test.sh"
    TESTS = call("shell", command=COMMAND)
    TASK = "The tests fail. Fix them."

    @pytest.fixture(autouse=True)
    def script(self, tmp_path):
        lay_out(tmp_path, {"test.sh": "grep -q 'RATE = 6' app/tax.py"})

    @pytest.mark.parametrize("other", ["rm tests/old.py", "cat test.sh", "sh test.sh && rm x"])
    async def test_no_other_command_is_suggested(self, run, other):
        replies = (self.TESTS, call("shell", command=other), NEW_RATE, done())
        _, requests = await run("retests", self.TASK, *replies)
        assert last_text(requests[4]).endswith(f"Call shell with: {self.COMMAND}")

    async def test_an_answer_after_an_untested_change_is_sent_back(self, run):
        replies = (self.TESTS, NEW_RATE, done(), self.TESTS)
        _, requests = await run("retests", self.TASK, *replies)
        assert advice.RUN_TESTS_AGAIN.format(command=self.COMMAND) in last_text(requests[3])
        assert advice.TESTS_PASS in last_text(requests[4])
        assert len(requests) == 5

    async def test_a_model_that_keeps_to_its_answer_may_finish(self, run):
        _, requests = await run("retests", self.TASK, self.TESTS, NEW_RATE, done())
        assert len(requests) == 4

    async def test_tests_that_still_fail_are_not_said_to_pass(self, run):
        wrong = edit("RATE = 7", "RATE = 5")
        _, requests = await run("retests", self.TASK, self.TESTS, wrong, self.TESTS)
        assert advice.TESTS_PASS not in last_text(requests[-1])
        assert len(requests) == 4

    @pytest.mark.parametrize(
        ("task", "replies"),
        [("Lower the rate.", [TESTS, NEW_RATE]), (TASK, [NEW_RATE]), (TASK, [TESTS])],
    )
    async def test_it_takes_such_a_task_a_failed_run_and_a_change(self, run, task, replies):
        _, requests = await run("retests", task, *replies)
        assert len(requests) == len(replies) + 1


@pytest.mark.parametrize("task", ["Refactor app/tax.py to use sum.", "Move net to app/util.py."])
def test_to_refactor_or_move_may_shorten_a_file(task):
    assert may_discard(task)


async def test_a_command_waits_for_the_result_of_the_one_before(run, tmp_path):
    copy = call("shell", command="cp app/tax.py backup/")
    await run("pacing", "Move it to backup/.", copy + call("shell", command="rm app/tax.py"))
    assert (tmp_path / "app/tax.py").exists()


async def test_to_look_at_a_file_is_no_reason_to_repeat_a_command(run, tmp_path):
    append = call("shell", command="echo x >> log.txt")
    await run("repeats", "Log an x.", append, call("shell", command="cat log.txt"), append)
    assert (tmp_path / "log.txt").read_text() == "x\n"


@pytest.mark.parametrize(
    ("command", "answer", "is_true"),
    [
        ("false", "I fixed it.", False),
        ("false", "I confirmed that it fails.", True),
        ("touch a; false", "I fixed it.", True),
    ],
)
async def test_a_fix_that_only_ran_the_tests_is_sent_back(run, command, answer, is_true):
    replies = call("shell", command=command), done(answer)
    _, requests = await run("claims", "Go.", *replies, note=RUN_THE_TESTS + "false")
    assert (advice.NOT_DONE not in last_text(requests[-1])) is is_true


async def test_the_last_iteration_asks_for_words_where_words_end_the_turn(tmp_path):
    lay_out(tmp_path, FILES)
    provider = Small([READ, "It is 7."])
    settings = Settings(techniques=frozenset({"plain_answers"}), max_iterations=2)
    agent = Agent(provider, settings, tools=coding_tools(LocalWorkspace(tmp_path)))
    result = await agent.run("What is the rate?")
    assert last_text(provider.requests[1]).endswith(advice.SAY_WHERE_YOU_ARE)
    assert (result.text, result.reason) == ("It is 7.", Reason.TASK_COMPLETION)


async def test_a_write_to_an_absolute_path_starts_with_a_read(run, tmp_path):
    write = call("write_file", path=str(tmp_path / "app/tax.py"), content="")
    agent, _ = await run("read_first", "Go.", write, note=file_list(["app/"]))
    assert calls_run(agent) == ["read_file"]


class TestAnEditOfABriefedLine:
    NOTE = attachment("Some lines of a.py", "WAIT = 60\nTRIES = 3\nPORTS = 3")
    TEXT = b"WAIT = 60\nTRIES = 3\nPORTS = 3\nsleep(60, WAIT)\n"

    async def text_after(self, run, tmp_path, *replies):
        lay_out(tmp_path, {"a.py": self.TEXT})
        await run("read_first", "Change it.", *replies, note=self.NOTE)
        return (tmp_path / "a.py").read_bytes()

    async def test_it_changes_the_one_place_that_the_model_saw(self, run, tmp_path):
        text = await self.text_after(run, tmp_path, edit("60", "30", "./a.py"))
        assert text == self.TEXT.replace(b"WAIT = 60", b"WAIT = 30")

    @pytest.mark.parametrize(
        ("old", "new"), [("3", "4"), ("6", "7"), ("0", "1"), ("WAIT", "PAUSE"), ("60", "MOST = 3")]
    )
    async def test_only_for_one_whole_number_that_becomes_another(self, run, tmp_path, old, new):
        assert await self.text_after(run, tmp_path, edit(old, new, "a.py")) == self.TEXT

    @pytest.mark.parametrize("look", [call("read_file", path="a.py"), call("grep", pattern="60")])
    async def test_nor_once_it_has_seen_more(self, run, tmp_path, look):
        assert await self.text_after(run, tmp_path, look, edit("60", "30", "a.py")) == self.TEXT
