import pytest

from forge import ConfigError
from forge.agentfiles import read_agent
from forge.agentfiles.checking import check_names, check_syntax

CLEAN = "---\nname: a\ndescription: Café\ntools: [read_file, grep]\nmax_turns: 3\n---\nHi\n"


def texts(values):
    return [value.text for value in values]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("---\n", "--- \n").encode(),
        f"\n \n{CLEAN}".encode(),
        CLEAN.replace("[read_file, grep]", "read_file, grep").encode(),
        CLEAN.replace(": 3", ': "3"').encode(),
    ],
)
def test_a_file_loads_however_it_was_saved(project, saved):
    path = project / "a.md"
    path.write_text(CLEAN, encoding="utf-8")
    clean = read_agent("a")
    path.write_bytes(saved)
    assert read_agent("a") == clean
    assert (clean.description, clean.max_turns, clean.body.written) == ("Café", 3, "Hi\n")


@pytest.mark.parametrize(
    "tools",
    [
        "[@fs, *_task, -run]",
        "@fs, *_task, -run",
        '"@fs, *_task, -shell"',
        "\n  - @fs\n  - *_task # globs\n  - -run",
        "\n- '@fs'\n- *_task\n- -run",
        "[\n  @fs,\n  *_task,\n  -run,\n]",
    ],
)
def test_tools_need_no_quotes(write, tools):
    file = read_agent(write(f"tools: {tools}\ndescription: mail me @home"))
    assert texts(file.tools) == ["@fs", "*_task", "-shell"]
    assert file.description == "mail me @home"


@pytest.mark.parametrize(
    ("fields", "body", "message"),
    [
        ("model: x\nmax_turn: 3", "", r"4: unknown name 'max_turn'. Did you mean max_turns\?"),
        ("max_turns: 0", "", "3: max_turns must be a whole number from 1"),
        ("text_mode: maybe", "", "3: text_mode must be true or false"),
        ("base_url: http://x.invalid", "", "3: an agent file cannot set base_url"),
        ("api_key: k", "", "3: an agent file cannot set api_key"),
        ("initial_tasks:\n- {title: x, status: open}", "", "4: A task's status"),
        ("prefetch:\n- args: {}", "", "4: tool is missing"),
        (
            "prefetch:\n- {tool: red_file}",
            "",
            r"4: there is no tool 'red_file'. Did you mean read_",
        ),
        ("tools:\n- grep\n- red_file", "", r"5: there is no tool 'red_file'. Did you mean read_"),
        ("tools: [-shel]", "", "3: there is no tool 'shel'"),
        ("tools: [@serch]", "", "3: .* Did you mean @search"),
        ("extends: nobody", "", "3: there is no agent 'nobody'"),
        ("instructions: |\n  x\n  {{ y }}", "", "5: 'y' is undefined"),
        ("", "x\n<!-- forge:stepp -->", "5: unknown directive 'stepp'. Did you mean step"),
        ("", "<!-- forge:step assign=x -->", "4: name is missing"),
        ("", "<!-- forge:step name=a asign=x -->", "4: .* Did you mean assign"),
        ("", "<!-- forge:step name=a assign=x-y -->", "4: 'x-y' cannot name a variable"),
        ("", "<!-- forge:step name=a timeout=soon -->", "4: timeout must be a number"),
        ("", '<!-- forge:step name="a -->', "4: cannot read this directive"),
        ("", "<!-- forge:step name=a -->\n<!-- forge:step name=a -->", "5: two steps are named"),
        ("", "<!-- forge:step name=a repeat_while=x repeat_until=y -->", "4: .* not both"),
        ("", '<!-- forge:step name=a repeat_while="has_tasks" -->', "4: 'has_tasks' is undefined"),
        ("", "<!-- forge:ignore -->", "4: this block never ends"),
        ("", "<!-- /forge:ignore -->", "4: /forge:ignore closes nothing"),
        ("", "<!-- forge:tool name=glob args={ -->", "4: a { is never closed"),
        ("", "a\n<!-- forge:step\n name=a -->\nb\n{% if %}", "8: not a valid template"),
        (
            "",
            "<!-- tsu:step name=a -->\n{{ b }}\n<!-- tsu:step name=b assign=b -->",
            "5: 'b' is un",
        ),
    ],
)
def test_a_fault_is_one_line_with_its_place(write, fields, body, message):
    path = write(fields, body)
    with pytest.raises(ConfigError, match=rf"(?i)a\.md:{message}") as raised:
        file = read_agent(path)
        check_syntax(file)
        check_names(file, ())
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no front matter"), ("---\nname: a\n", "never ends"), ("---\n---\n", "name is missing")],
)
def test_front_matter_with_a_name_is_required(project, text, message):
    (project / "a.md").write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=message):
        read_agent("a.md")


def test_names_are_looked_up_in_order(write, forge_home):
    folders = [".forge", "agents", ".", forge_home / "agents", forge_home]
    for path in [write(folder=folder) for folder in folders]:
        assert read_agent("+a").path.resolve() == path.resolve()
        path.unlink()


def test_a_shipped_agent_comes_before_the_users_and_after_the_projects(write, forge_home, project):
    write(name="coder", folder=forge_home)
    (project / "coder.md").write_text("# Notes that are no agent", encoding="utf-8")
    assert read_agent("coder").max_turns == 200
    write("extends: coder\nmodel: mine", name="coder", folder=".forge")
    assert (read_agent("coder").model, read_agent("coder").max_turns) == ("mine", 200)


def test_a_wrong_name_gets_the_nearest():
    with pytest.raises(ConfigError, match=r"no agent 'codr'. Did you mean coder"):
        read_agent("codr")


def test_a_file_builds_on_the_base_and_then_on_its_parent(write):
    write("model: base\nmax_turns: 2\ninstructions: One\ntools: [grep]", "Base", name="default")
    parent = """
        model: parent
        text_mode: true
        instructions: Two
        tools: [glob, -shell]
        initial_tasks: [first]
        mcp_servers: {git: null, time: [now]}
    """
    write(parent, "Parent", name="parent")
    child = """
        extends: parent
        text_mode: false
        instructions: Three
        tools: [grep, shell]
        initial_tasks: [second, first]
        mcp_servers: {git: [log]}
    """
    file = read_agent(write(child, "\n"))
    assert (file.name, file.model, file.max_turns, file.text_mode) == ("a", "parent", 2, False)
    assert file.body.written == "Parent"
    assert texts(file.tools) == ["grep", "glob", "shell"]
    assert texts(file.instructions) == ["One", "Two", "Three"]
    assert [task["title"] for task in file.initial_tasks] == ["first", "second"]
    servers = {name.text: texts(safelist) for name, safelist in file.mcp_servers.items()}
    assert servers == {"git": ["log"], "time": ["now"]}
    assert [path.stem for path in file.parents] == ["default", "parent"]


def test_the_base_can_be_left_out_or_changed(write):
    write("model: usual", name="default")
    write("model: other", name="other")
    assert read_agent(write()).model == "usual"
    assert read_agent("a", base="other").model == "other"
    assert read_agent("a", base="none").model is None
    assert read_agent(write("extends: none")).model is None


def test_a_cycle_is_named(write):
    write("extends: b")
    write("extends: ./a.md", name="b")
    with pytest.raises(ConfigError, match="cycle: a -> b -> a"):
        read_agent("a")
    with pytest.raises(ConfigError, match="cycle: a -> a"):
        read_agent(write("extends: a"))
