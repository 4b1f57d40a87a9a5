"""What a coding agent is shown of its project before the first step."""

import re

import pytest

from forge._support.tokens import estimate_tokens
from forge.agentfiles import load_agent
from forge.environment import Approval, Rule
from forge.errors import ToolError
from forge.memory import History
from forge.providers import ScriptedProvider
from forge.workspace import LocalWorkspace
from tests.scripting import call, done, results_of
from tests.workspaces import lay_out

FILES = {
    ".env": "TIMEOUT_TOKEN=hunter2\n",
    ".gitignore": "build/\n",
    "README.md": "# Shop\n",
    "build/out.txt": "timeout\n",
    "private/keys.txt": "timeout hunter3\n",
    "src/settings.py": "TIMEOUT = 30\n",
}
TREE = "The project's files:\n.env\n.gitignore\nREADME.md\nprivate/keys.txt\nsrc/settings.py"
SETTINGS = '<attachment name="src/settings.py">\nTIMEOUT = 30\n</attachment>'
README = '<attachment name="README.md">\n# Shop\n</attachment>'


@pytest.fixture
def shop(project):
    lay_out(project, FILES)
    return project


def notes_of(agent):
    return [message.content for message in agent.memory.all() if message.is_note]


async def briefings(*prompts, agent="coder", window=8192, **options):
    provider = ScriptedProvider([done("It is so.")] * 2 * len(prompts), context_window=window)
    async with load_agent(agent, provider=provider, **options) as loaded:
        for prompt in prompts:
            await loaded.run(prompt)
        return notes_of(loaded)


async def test_the_tree_comes_once_and_before_the_task(shop):
    provider = ScriptedProvider([done(), done()])
    async with load_agent("coder", provider=provider) as agent:
        await agent.run("What is the timeout?")
        await agent.run("And now?")
        assert notes_of(agent) == [TREE]
    system, user = provider.requests[0].messages
    assert user.content == f"{TREE}\nWhat is the timeout?"
    assert "settings.py" not in system.content


async def test_an_empty_project():
    assert await briefings("Go.") == ["The project's files: none yet."]


async def test_a_project_that_cannot_be_listed_is_not_called_empty(shop):
    class Unlistable(LocalWorkspace):
        async def list(self, path=".", depth=1):
            raise ToolError("Cannot search it.")

    assert await briefings("Go.", workspace=Unlistable(shop)) == []


async def test_a_folder_that_does_not_fit_stays_closed(project):
    lay_out(project, {f"data/sample_{number}.csv": "" for number in range(400)})
    lay_out(project, {"src/app/main.py": "", ".github/ci.yaml": ""})
    assert await briefings("Go.") == ["The project's files:\n.github/\ndata/\nsrc/app/main.py"]


@pytest.mark.parametrize(
    ("window", "coach", "tokens"), [(64_000, False, 1000), (8192, False, 512), (8192, True, 250)]
)
async def test_the_tree_keeps_to_its_budget_and_counts_the_rest(project, window, coach, tokens):
    lay_out(project, {f"sample_{number}.csv": "" for number in range(600)})
    [note] = await briefings("Go.", window=window, coach=coach)
    _, *names, rest = note.split("\n")
    assert tokens / 2 < estimate_tokens("\n".join(names)) <= tokens
    assert rest == f"[{600 - len(names)} more]"


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("What is in settings.py?", SETTINGS),
        ("What does the README say about the timeout?", README),
        ("Which shop is this?", README),
    ],
)
async def test_a_coached_model_gets_the_file_that_fits_its_task(shop, task, shown):
    assert await briefings(task, coach=True) == [f"{TREE}\n\n{shown}"]


async def test_a_search_shows_no_hidden_or_ignored_file(shop):
    [note] = await briefings("What is the timeout?", coach=True)
    assert SETTINGS in note
    assert "hunter2" not in note
    assert "build" not in note


async def test_a_long_file_comes_as_its_matching_lines(project):
    lay_out(project, {"big.py": "x = 1\n" * 900 + "RETRIES = 4\n"})
    [note] = await briefings("How many retries?", coach=True)
    assert note.endswith('<attachment name="Some lines of big.py">\nRETRIES = 4\n</attachment>')


async def test_a_later_task_gets_only_what_is_new(shop):
    tasks = ("What is in settings.py?", "Is settings.py short?", "What is in the README?")
    assert await briefings(*tasks, coach=True) == [f"{TREE}\n\n{SETTINGS}", README]


async def test_with_an_attachment_no_other_file_is_chosen(shop):
    assert await briefings("What is the timeout?", coach=True, attach="README.md") == [TREE]


@pytest.mark.parametrize("kind", ["deny", "always_ask"])
@pytest.mark.parametrize("tool", ["*", "read_file"])
@pytest.mark.parametrize("task", ["What is the timeout?", "What is in private/keys.txt or link?"])
async def test_a_file_that_a_rule_covers_is_neither_named_nor_shown(shop, kind, tool, task):
    (shop / "link").symlink_to("private/keys.txt")
    approval = Approval(**{kind: Rule(tool, path="private/")})
    [note] = await briefings(task, coach=True, approval=approval)
    assert "src/settings.py" in note
    assert "private" not in note
    assert "hunter" not in note


@pytest.mark.parametrize(
    ("tool", "notes"), [("read_file", [TREE]), ("grep", [TREE]), ("list_files", [])]
)
async def test_a_denied_tool_is_not_got_round(shop, tool, notes):
    assert await briefings("And settings.py?", coach=True, approval=Approval(deny=tool)) == notes


@pytest.mark.parametrize(("tool", "note"), [("read_file", TREE), ("list_files", SETTINGS)])
async def test_nor_is_a_tool_that_the_file_leaves_out(shop, tmp_path_factory, tool, note):
    file = tmp_path_factory.mktemp("agents") / "a.md"
    file.write_text(f'---\nname: a\ntools: ["@coding", "-{tool}"]\n---\n', encoding="utf-8")
    assert await briefings("What is in settings.py?", agent=file, coach=True) == [note]


@pytest.mark.parametrize("hook", ["before_tool", "after_tool"])
async def test_nor_is_a_hook_that_may_refuse_or_redact(shop, hook):
    assert await briefings("What is in settings.py?", coach=True, **{hook: lambda *_: "No."}) == []


async def test_a_file_that_changed_since_it_was_shown_is_not_overwritten(shop):
    def change_it(event):
        if event.type == "iteration_start":
            lay_out(shop, {"src/settings.py": "TIMEOUT = 31\n"})

    write = call("write_file", path="src/settings.py", content="TIMEOUT = 60\n")
    provider = ScriptedProvider([write, *[done("I could not.")] * 3])
    options = {"coach": True, "approval": Approval(allow="*"), "on_event": change_it}
    async with load_agent("coder", provider=provider, **options) as agent:
        await agent.run("Set TIMEOUT to 60 in settings.py.")
        assert "has changed since you read it" in results_of(agent)[0].content
    assert (shop / "src/settings.py").read_text() == "TIMEOUT = 31\n"


async def test_history_takes_it_for_neither_a_rebuke_nor_a_hit(shop, tmp_path_factory):
    provider = ScriptedProvider(["It holds a timeout.", "It holds a title."])
    with History(tmp_path_factory.mktemp("history") / "h.db") as history:
        options = {"coach": True, "allow_text": True, "history": history, "conversation_id": "c"}
        async with load_agent("coder", provider=provider, **options) as agent:
            await agent.run("What is in settings.py?")
            await agent.run("What is in the README?")
        assert [message.content for message in history.get("c").dialogue] == [
            "What is in settings.py?",
            "It holds a timeout.",
            "What is in the README?",
            "It holds a title.",
        ]
        assert history.search("keys.txt") == []


async def test_a_matching_line_comes_with_the_head_of_its_function(project):
    function = 'def pause():\n    """Wait between retries."""\n'
    lay_out(project, {"big.py": "x = 1\n" * 900 + function})
    [note] = await briefings("Which function waits?", coach=True)
    assert note.endswith(f'<attachment name="Some lines of big.py">\n{function}</attachment>')


async def test_a_file_is_found_by_its_name_and_not_by_the_middle_of_a_word(project):
    lay_out(project, {"ports.txt": "80\n", "main.py": "import os\n"})
    [note] = await briefings("Which port is it?", coach=True)
    assert note.endswith('ports.txt\n\n<attachment name="ports.txt">\n80\n</attachment>')


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"test_a.py": "class A(TestCase): ..."}, "python3 -m unittest"),
        ({"tests/test_a.py": "class A(TestCase): ..."}, "python3 -m unittest discover -s tests"),
        ({"tests/test_a.py": "def test_a(): ..."}, "python3 -m pytest -q -x"),
        ({"my app/t/test_a.py": "TestCase"}, "python3 -m unittest discover -s 'my app/t'"),
        ({"a_test.py": "TestCase"}, "python3 -m unittest discover -p '*[Tt]est*.py'"),
        ({"package.json": "{}"}, "npm test"),
    ],
)
async def test_a_task_about_failing_tests_gets_their_command(project, files, command):
    lay_out(project, files)
    [note] = await briefings("The tests fail. Mend that.", coach=True)
    assert note.endswith(f"\n\nTo see which test fails, first run: {command}")
    [note] = await briefings("Write more tests.", coach=True)
    assert command not in note


@pytest.mark.parametrize("wish", ["Don't break the tests.", "Keep the tests passing."])
async def test_tests_that_are_to_go_on_passing_do_not_fail(project, wish):
    lay_out(project, {"test_a.py": "", "settings.py": "TIMEOUT = 30\n"})
    [note] = await briefings(f"Double the timeout. {wish}", coach=True)
    assert note.endswith("TIMEOUT = 30\n</attachment>")


async def test_a_plain_word_names_no_hidden_file(project):
    lay_out(project, {".aws/credentials": "hunter2\n", ".keys/TOKEN.txt": "hunter3\n"})
    [note] = await briefings("Where are the credentials and the token used?", coach=True)
    assert "hunter" not in note


@pytest.fixture
def large(project):
    """The words "cache" and "order" are on too many lines to search for."""
    uses = {f"app/use{n}.py": "order = cache(OrderBook, load_order)\n" * 50 for n in range(10)}
    own = {
        "lib/a.py": "class OrderBook:\n    pass\n",
        "lib/b.py": "async def load_order():\n    pass\n",
        "lib/c.py": "CACHE_EXPIRY = 60\n",
        "lib/d.py": "# The expiry of a passport.\n",
        "lib/.e.py": "CACHE_EXPIRY = 'hunter2'\n",
    }
    lay_out(project, uses | own)


@pytest.mark.parametrize(
    ("task", "shown"),
    [
        ("Where is OrderBook?", ["lib/a.py"]),
        ("What does load_order do?", ["lib/b.py"]),
        ("What is the expiry of the cache?", ["lib/c.py"]),
        ("Is the order in the cache?", []),
    ],
)
async def test_words_that_are_all_over_a_project_do_not_hide_the_rest(large, task, shown):
    [note] = await briefings(task, coach=True)
    assert re.findall(r'<attachment name="(.*)">', note) == shown


@pytest.mark.parametrize(
    ("setting", "task"),
    [
        ("line-length = 100", "Raise the line length to 120"),
        ("MAX_CACHE_ORDERS = 20", "Keep a maximum of 30 orders in the cache"),
        ('  "orderCache": true,', "Turn off the cache of orders"),
        ("order_cache: 'disk'", "Which cache do orders use?"),
        ("export const ORDER_CACHE = -1;", "Set the order cache to 5"),
        ("    self.order_cache: int | None = 4", "Set the order cache to 5"),
    ],
)
async def test_a_setting_is_found_by_the_words_of_its_name(large, project, setting, task):
    lay_out(project, {"lib/f.txt": "# The length of an order.\n" * 450 + setting})
    [note] = await briefings(task, coach=True)
    first = re.search(r'(?s)<attachment name="(.*?)">\n(.*?)\n</attachment>', note)
    assert first[1] == "Some lines of lib/f.txt"
    assert setting in first[2]


@pytest.mark.parametrize(
    "line", ["order_cache = load()", "ORDER_CACHE_RETRY_WAIT = 1", "ALL_ORDERS = 1"]
)
async def test_a_name_that_the_task_only_touches_is_no_setting(large, project, line):
    lay_out(project, {"lib/f.txt": line})
    [note] = await briefings("Allow the order in the cache", coach=True)
    assert 'lib/f.txt">' not in note


async def test_an_ignore_file_is_named_without_its_dot_but_no_other_hidden_file(shop):
    lay_out(shop, {".ignore": "x\n"})
    [note] = await briefings("Please gitignore the env, or ignore it", coach=True)
    assert re.findall(r'<attachment name="(.*)">', note) == [".gitignore"]


async def test_lines_that_fit_much_worse_than_a_setting_are_left_out(project):
    lay_out(project, {"a.py": "EXIT_CODE = 3\n" + "sys.exit(wait_for_the_workers())\n" * 90})
    [note] = await briefings("The exit code should be 4", coach=True)
    assert note.endswith('<attachment name="Some lines of a.py">\nEXIT_CODE = 3\n</attachment>')


async def test_but_a_line_with_a_word_that_no_other_has_stays(project):
    lay_out(project, {"a.py": "MAX_FILE_SIZE = 10\n" + "pass\n" * 900 + "fail('too big')\n"})
    [note] = await briefings("Mention the max file size in the big message", coach=True)
    assert note.endswith("MAX_FILE_SIZE = 10\nfail('too big')\n</attachment>")
