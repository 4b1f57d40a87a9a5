import asyncio
import shutil
import subprocess

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from forge import ConfigError, Environment, ToolError, tool
from forge.environment import Approval, Rule
from forge.environment.commands import simple_commands
from forge.prompts import notes
from forge.tools.effect import Effect
from tests.scripting import call, done, events_of, results_of, scripted


def on_command(approval, command):
    return approval.decide("shell", Effect("execute", command=command))


def on_paths(approval, *paths, kind="write"):
    return approval.decide("edit_file", Effect(kind, paths))


GIT = Approval(allow=[Rule("shell", command="git status"), Rule(command="head *")])
NO_RM = Approval(allow="*", deny=[Rule(command="rm"), Rule(command="git push")])


@pytest.mark.parametrize(
    "command",
    [
        "git status",
        "  git   'status' --short *.py",
        "git status 2>&1 | head -3",
        "git status 2>/dev/null && git status\n",
        'git status "a;b" \'$(c)\' d\\;e "f\\"g"',
    ],
)
def test_a_command_rule_admits_its_command(command):
    assert on_command(GIT, command) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        *(f"git status{joint}rm x" for joint in ("; ", " && ", "||", " | ", " & ", "\n", "\r")),
        *(f"git status {tail}" for tail in ("$(rm x)", "`rm x`", '"$(rm x)"', '"`rm x`"')),
        *(f"git status {tail}" for tail in ("<(rm x)", "${x:=y}", "$'\\''; rm x #'", "{a,b}")),
        *(f"git status {tail}" for tail in ("> x", ">> x", "< x", ">&x", ">&1x", ">/dev/nullx")),
        *(f"git status {tail}" for tail in ("\\'; rm x; echo \\'", "#'\nrm x #'", "'open", "\\")),
        'git status "\\\\"; rm x; "\\\\"',
        "git status <<E\nE",
        "git statusx",
        "git stat*",
        "git",
        "'git status'",
        "PATH=. git status",
        "./git status",
        "git -c a=b status",
        "(git status)",
        "",
    ],
)
def test_a_command_rule_admits_nothing_more(command):
    assert on_command(GIT, command) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        *("rm x", "ls;rm x", "ls\nrm x", "echo $(rm x)", "echo `rm x`", "(rm x)", "{rm,x}"),
        *("r''m x", '"rm" x', "\\rm x", "r\\\nm x", "/bin/rm x", "RM x", "rm>y x"),
        *("sudo rm x", "A=1 rm x", "sh -c 'rm x'", "c=rm; $c x", "git -C . push", "rm${IFS}x"),
    ],
)
def test_a_deny_rule_sees_through_spelling(command):
    assert on_command(NO_RM, command) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("a=r; ${a}m x", "$'\\x72m' x", "/bin/r? x", "printf 'r%s x' m | sh", "r{m,} x"),
        *("/bin/r[^a-ln-z] x", "/bin/[[:lower:]]m x", "/bin/r[m,] x", "/bin/r[[=m=]] x"),
        *("/bin/r[m';'] x", "/bin/r[]m] x", "printf 'r%s x' m | /bin/s[h]", ". ./script"),
    ],
)
def test_what_could_hide_a_denied_command_is_asked_about(command):
    assert on_command(NO_RM, command) == "ask"


@pytest.mark.parametrize(
    "command", ["ls *.py", "git status", "cat form.txt", "npm run push", "python -c 'print([1,2])'"]
)
def test_a_deny_rule_leaves_other_commands_be(command):
    assert on_command(NO_RM, command) == "allow"


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*" '\"\\;\n#$a", "''", '"a;"', "' a'", "&& a ", "\\\\"]), max_size=6)
)
def test_words_are_read_as_a_real_shell_reads_them(pieces):
    command = "a " + "".join(pieces)
    commands = simple_commands(command)
    if commands and all(words[0] == "a" for words in commands):
        script = f"PATH=; a() {{ printf '<%s>' a \"$@\"; }}; {command}"
        run = subprocess.run(["sh", "-c", script], capture_output=True, encoding="utf-8")
        read = "".join(f"<{word}>" for words in commands for word in words)
        assert run.stdout == read or run.returncode == 2  # A syntax error, such as ";;".


def test_one_glob_may_give_several_words_unless_it_is_quoted():
    approval = Approval(allow="*", deny=Rule(command="git gc"))
    assert on_command(approval, "g*") == "ask"
    assert on_command(approval, "expr 2 '*' 3") == "allow"


def test_path_rules():
    approval = Approval(
        allow=[Rule(path="./src/"), Rule("edit_*", path="*.md")],
        always_ask=Rule(path="src/main.py"),
        deny=[Rule(path=".env"), Rule(path="keys/")],
    )
    assert on_paths(approval, "src/a/b.py", "docs/a.md") == "allow"
    for paths in (["src/a", "b"], ["src/../b"], ["../a.md"], ["/a.md"], ["src/main.py"], []):
        assert on_paths(approval, *paths) == "ask"
    for path in (".env", "src/.ENV", "a\nb/.env", "keys", "keys/a", "src/../keys/a"):
        assert on_paths(approval, "src/a", path, kind="read") == "deny"
    assert on_paths(approval, "other", kind="read") == "allow"
    assert approval.decide("shell", Effect("execute", ("src",), "make")) == "ask"


def test_a_renamed_server_tool_is_denied_but_not_allowed_by_its_plain_name():
    approval = Approval(allow="read", deny="delete")
    assert approval.decide("files__delete", Effect("execute")) == "deny"
    assert approval.decide("files__read", Effect("execute")) == "ask"


@pytest.mark.parametrize(
    "rule",
    [
        {"tool": ""},
        {"command": "a; b"},
        {"command": "a*"},
        {"path": "!a"},
        {"path": "~/.ssh"},
        {"path": "*.{pem,key}"},
        {"path": r"src\secret"},
        {"tool": "git push"},
        {"tool": ".env"},
        {"tool": "shell,grep"},
        {"tool": "shell(rm *)"},
    ],
)
def test_a_rule_that_could_not_work_is_refused(rule):
    with pytest.raises(ConfigError):
        Rule(**rule)


def test_a_mapping_is_not_read_as_its_keys():
    with pytest.raises(ConfigError, match="in a list"):
        Approval(allow={"shell": "git status"})


@pytest.mark.parametrize(
    ("pattern", "path"),
    [("app/[id]/", "app/[id]/a"), ("[user-id]/", "[user-id]/a"), ("*.[ch]", "a.c")],
)
def test_brackets_in_a_path_rule_are_a_set_or_text(pattern, path):
    approval = Approval(deny=Rule(path=pattern))
    assert approval.decide("read_file", Effect("read", (path,))) == "deny"
    assert approval.decide("read_file", Effect("read", ("app/other",))) == "allow"


async def predict(arguments):
    if arguments["path"] == "missing":
        raise ToolError("No such file.")
    return Effect("write", (arguments["path"],), preview="+new")


@tool(effect=predict)
def write(path: str):
    return f"wrote {path}"


@pytest.mark.parametrize(
    ("answer", "text"),
    [
        (True, "wrote b"),
        (False, "Refused: the user declined this call."),
        (None, "Refused: the user declined this call."),
        ("Use c.", "Refused: the user declined this call. Use c."),
    ],
)
async def test_the_question_shows_the_call_as_hooks_left_it(answer, text):
    asked = []

    def ask(call, effect):
        asked.append((dict(call.arguments), effect))
        call.arguments["path"] = "changed"
        return answer

    environment = Environment(
        [write],
        before_tool=lambda call: evolve(call, arguments={"path": "b"}),
        approval=Approval(allow=Rule(path="a"), ask=ask),
    )
    assert (await environment.call("write", {"path": "a"})).content == text
    assert (await environment.call("write", {})).is_error
    assert asked == [({"path": "b"}, Effect("write", ("b",), preview="+new"))]


async def test_with_nobody_to_ask_both_model_and_user_are_told():
    tools = [write, tool(lambda: 1, name="act"), tool(lambda: 1, name="see", read_only=True)]
    reply = call("act") + call("see") + call("write", path="missing")
    agent, _ = scripted(reply, done(), environment=Environment(tools, approval=Approval()))
    [warning] = [event for event in await events_of(agent) if event.type == "warning"]
    refused, seen, failed, _ = (message.content for message in results_of(agent))
    assert "act: it needs approval" in warning.message
    assert "nobody can be asked" in refused
    assert (seen, failed) == ("1", "No such file.")


async def test_an_ask_with_the_wrong_parameters_refuses_and_says_why():
    environment = Environment([tool(lambda: 1, name="act")], approval=Approval(ask=lambda _: True))
    agent, _ = scripted(call("act"), done(), environment=environment)
    [warning] = [event for event in await events_of(agent) if event.type == "warning"]
    assert "Give it (call, effect)" in warning.message
    assert results_of(agent)[0].is_error


async def test_one_question_at_a_time():
    steps = []

    async def ask(call, effect):
        steps.append("open")
        await asyncio.sleep(0.01)
        steps.append("close")
        return True

    see = tool(lambda: 1, name="see", read_only=True)
    environment = Environment([see], approval=Approval(always_ask="see", ask=ask))
    await scripted(call("see") * 2, done(), environment=environment)[0].run("go")
    assert steps == ["open", "close"] * 2


async def test_a_cancel_during_the_question_runs_nothing_and_frees_the_policy():
    async def ask(call, effect):
        if effect.paths == ("a",):
            agent.cancel()
            await asyncio.sleep(10)
        return True

    environment = Environment([write], approval=Approval(ask=ask))
    agent, _ = scripted(call("write", path="a"), environment=environment)
    assert (await agent.run("go")).reason == "cancelled"
    assert results_of(agent)[0].content == notes.NOT_RUN
    assert (await environment.call("write", {"path": "b"})).content == "wrote b"
