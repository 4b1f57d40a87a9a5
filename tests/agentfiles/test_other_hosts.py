"""Claude Code's subagents and Tsugite's agents."""

import sys
from pathlib import Path

import pytest

from forge import ConfigError, tool
from forge.agentfiles import load_agent, read_agent
from forge.events import WarningEvent
from forge.mcp import McpServer
from forge.messages import LOOP_BREAKING
from forge.providers import ScriptedProvider
from tests.scripting import call, done, events_of

TASKS = {"add_task", "update_task", "list_tasks"}


async def names(agent):
    await agent.prepare()
    return {each.name for each in agent.get_tools()} - LOOP_BREAKING


async def warnings_of(agent):
    return [each.message for each in await events_of(agent) if isinstance(each, WarningEvent)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("tools: Read, Grep, Glob, Bash", {"read_file", "grep", "glob", "shell"}),
        ("tools: [Write, MultiEdit, LS]", {"write_file", "edit_file", "list_files"}),
        ("tools:\n- TodoWrite\n- Task", {*TASKS, "spawn_agent"}),
        ("tools: Read, Bash(git diff:*), Bash (git log *), Agent(a, b)", {"read_file"}),
        ("tools: Read, Bash(git Write", {"read_file"}),
        ("tools: Bash(*)", {"shell"}),
        ("tools: []\ncolor: red", set()),
        ("tools: Read, Bash\ndisallowedTools: Bash(rm *), NotebookEdit", {"read_file"}),
        ("tools: Read, apply_patch\ndisallowedTools: Write", {"read_file"}),
        ("disallowedTools: Write, Edit", {"read_file", "list_files", "grep", "shell"}),
        ("tools: Read, Edit, Bash, write_file\npermissionMode: plan", {"read_file"}),
        ("tools: [run, final_answer, task_*]", {"shell", *TASKS}),
        ("tools: [task_add, task_complete, fetch_text]", {"add_task", "update_task", "fetch_url"}),
        ("tools: [@tasks, grep, -task_*]", {"grep"}),
    ],
)
async def test_tool_names(build, fields, expected):
    assert await names(build(fields)[0]) == expected


async def test_plan_mode_with_no_list_only_reads(build):
    found = await names(build("permissionMode: plan")[0])

    assert {"read_file", "grep"} <= found
    assert found.isdisjoint({"write_file", "edit_file", "apply_patch", "shell"})


async def test_a_programs_own_tool_keeps_a_name_that_another_host_uses(build):
    own = [tool(lambda: "", name=name) for name in ("fetch_text", "send_message")]
    agent, _ = build("tools: [fetch_text, send_message]", optional_tools=own)

    assert await names(agent) == {"fetch_text", "send_message"}
    assert await warnings_of(agent) == []


async def test_a_subagents_body_is_its_system_prompt_and_no_template(write):
    body = "You review.\n${{ secrets.KEY }} {% if %} {{{ a }}} {# b #} {{ 6 * 7 }}"
    write("description: Reviews", body, folder=".claude/agents")
    write("tools: [fetch_url]", "From the base.", name="default", folder=".forge")
    provider = ScriptedProvider([done()])

    async with load_agent("a", provider=provider) as agent:
        await agent.run("Look at calc.py")

    system, user = provider.requests[0].messages
    assert system.content.endswith(body)
    assert user.content.endswith("Look at calc.py")
    assert "read_file(" in system.content
    assert "fetch_url" not in system.content


@pytest.mark.parametrize(
    ("fields", "folder"),
    [
        ("description: Debugs\nmodel: claude-sonnet-4-5", "agents"),
        ("model: opus\neffort: high", "agents"),
        ("description: Debugs\nmodel: sonnet", ".claude/agents/quality/deep"),
    ],
)
async def test_a_subagent_that_lists_no_tools_gets_them_all(write, fields, folder):
    write(fields, "You debug ${{ jobs }}.", folder=folder)

    async with load_agent("a", provider=ScriptedProvider([])) as agent:
        assert "shell" in await names(agent)


def test_notes_among_grouped_subagents_are_no_agents(write):
    write(folder=".claude/agents/quality").with_name("README.md").write_bytes(b"# Agents")

    with pytest.raises(ConfigError, match="no agent 'README'"):
        read_agent("README")


async def test_a_file_that_could_be_either_hosts_gets_no_tools_and_says_so(build):
    fields = "description: Debugs\nmodel: sonnet"
    agent, _ = build(fields, "You debug.")

    (warning,) = await warnings_of(agent)

    assert "move it to .claude/agents" in warning
    assert await names(agent) == set()
    assert await warnings_of(build(f"{fields}\ntools: []", "You debug.")[0]) == []


def test_an_attachment_with_options_gets_advice(write):
    with pytest.raises(ConfigError, match=r"takes no options.*read_text"):
        read_agent(write("attachments:\n- {path: a.md, assign: a}"))


async def test_a_file_with_forges_syntax_stays_a_template(sent):
    assert await sent("tools: Read", "Review {{ user_prompt }}.", "calc.py") == "Review calc.py."


def test_a_description_with_colons_and_a_dialogue(write):
    fields = """
        description: Use it for reviews. Examples: <example>
        Context: A change is ready.
        user: "Look at this"
        assistant: "I will"
        </example>
        tools: Read
        maxTurns: 7
    """
    file = read_agent(write(fields))

    assert file.description.endswith('user: "Look at this" assistant: "I will" </example>')
    assert file.max_turns == 7
    assert [(each.text, each.line) for each in file.tools] == [("Read", 8)]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("tools: Read\ncolor: red\nmemory: user\ncategory: x", "not supported: memory, category."),
        ("tools: Read, terraform, NotebookEdit", "unknown tools: terraform, NotebookEdit."),
        ("tools: mcp__docs__search", "unknown MCP servers: docs."),
        ("tools: Bash(git diff:*), Bash(git log:*)", "3: Bash with a limit"),
        ("permissionMode: bypassPermissions", "a file cannot grant permission"),
        ("tools: Read\nmodel: claude-opus-4-1", "write anthropic:claude-opus-4-1"),
        ("auto_context: false\nvisibility: private\nnetwork: {}", "not supported: auto_context."),
        ("tools: [grep, send_message, @secrets]", "unknown tools: send_message, @secrets."),
    ],
)
async def test_what_has_no_effect_is_told_once(build, fields, words):
    agent, _ = build(fields, replies=[done(), done()])

    (warning,) = await warnings_of(agent)

    assert words in warning
    assert await warnings_of(agent) == []


async def test_a_subagent_warns_once_however_often_it_is_spawned(write):
    write(name="lead")
    write("tools: Read\nmemory: user")
    spawn = [call("spawn_a", task="Look"), done()]
    provider = ScriptedProvider([*spawn, *spawn, done()])

    async with load_agent("lead", "a", provider=provider, max_iterations=9) as agent:
        (warning,) = await warnings_of(agent)

    assert "memory" in warning


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("tools: Bash\nhooks: {PreToolUse: [x]}", "4: hooks restricts this agent"),
        ("tools: Bash\nisolation: worktree", "4: isolation restricts"),
        ("permissionMode: dontAsk", "3: permissionMode restricts"),
        ("color: red\nallowed-tools: Read", "use the field tools"),
        ("color: red\ndisallowed_tools: Bash", "Did you mean disallowedTools"),
        ("color: red\ntool: Read", "Did you mean tools"),
        ("color: red\nreadonly: true", "unknown name 'readonly'"),
        ("disallowedTools: bash", "Did you mean Bash"),
        ("description: Use it: now\n  disallowedTools: Bash", "not valid YAML"),
        ("instructions: Be brief\ndisallowedTools: Bash", "unknown name 'disallowedTools'"),
        ("sandbox: {no_network: true}", "use --workspace sandbox"),
        ("run_if: false", "run_if restricts"),
        ("max_steps: 3\nmax_turns: 4", "Keep only one"),
    ],
)
def test_a_restriction_that_cannot_be_kept_is_an_error(write, fields, words):
    with pytest.raises(ConfigError, match=words):
        read_agent(write(fields))


def test_an_agent_that_may_not_be_spawned(write):
    write(name="lead")
    write("spawnable: false\nmax_steps: 3")

    assert read_agent("a").max_turns == 3
    with pytest.raises(ConfigError, match="spawnable: false"):
        load_agent("lead", "a", provider=ScriptedProvider([]))


async def test_model_words(write):
    write("model: ollama:m", name="lead")
    write("model: sonnet")
    write("model: inherit", name="b")

    assert read_agent("b").model is None
    async with load_agent("lead", "a", "b") as lead:
        assert {"spawn_a", "spawn_b"} <= {each.name for each in lead.get_tools()}
    with pytest.raises(ConfigError, match=r"sonnet is Claude Code's short name .* Pass a provider"):
        load_agent("a")


@pytest.mark.slow
async def test_mcp_tools_by_claude_codes_names(build):
    script = Path(__file__).parent.parent / "mcp" / "plain_server.py"
    async with McpServer("plain", command=sys.executable, args=[script]) as server:
        every = {each.name for each in server.tools}
        for fields, expected in [
            ("tools: mcp__plain__echo, mcp__plain__pid", {"echo", "pid"}),
            ("tools: mcp__plain\ndisallowedTools: mcp__plain__die", every - {"die"}),
            ("color: red", every),
            ("disallowedTools: mcp__plain", set()),
            ("tools: Read", set()),
        ]:
            assert await names(build(fields, mcp_servers=[server])[0]) & every == expected
