import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge import ConfigError
from forge._support.user_files import parse_yaml
from forge.agentfiles.file.custom import read_custom_tools
from forge.environment import Approval
from tests.scripting import call, done, results_of


def custom(text):
    return read_custom_tools(parse_yaml(text, "tools.yaml"))[0]


PIECES = st.sampled_from([*"'\"\\$`;&|<>*~#! \n{}é", "$(echo no)", "{v}", "a"])
EVERYWHERE = custom(
    """
    name: t
    command: |
      # it's {v}
      w={v}; printf '%s\\0' {v} "<{v}>" '<{v}>' "$(printf x)$w"
    parameters: {v: }
    """
)


@settings(max_examples=60)
@given(st.lists(PIECES, max_size=8).map("".join))
def test_a_value_is_always_one_argument(value):
    command = EVERYWHERE.command_for({"v": value})
    ran = subprocess.run(["sh", "-c", command], capture_output=True, check=True)
    assert ran.stdout.decode().split("\0") == [value, f"<{value}>", f"<{value}>", f"x{value}", ""]


def test_the_forms_of_a_parameter():
    tool = custom(
        """
        name: t
        command: rg {fold} {pattern} {path} {most} {extra} {guessed} | awk '{print}' ${HOME}
        parameters:
          pattern: {required: true}
          path: "."
          most: 5
          fold: {flag: -i}
          extra: {description: More}
        """
    )
    rest = "'g' | awk '{print}' ${HOME}"
    assert tool.command_for({"pattern": "a", "guessed": "g"}) == f"rg  'a' '.' '5'  {rest}"
    assert tool.command_for({"pattern": "", "fold": True, "guessed": "g"}).startswith("rg '-i' ''")
    assert [name for name, p in tool.parameters.items() if p.required] == ["pattern", "guessed"]
    assert tool.parameters["most"].schema() == {"type": "integer", "default": 5}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo `echo {v}`", "comes after `"),
        ('echo "$(echo {v})"', r"comes after \$\("),
        ("echo $(( {v} ))", r"comes after \$\(\("),
        ("cat <<END {v}", "comes after <<"),
        ("echo '{v}", "never closed"),
        ("echo {w}", "has no {v}"),
    ],
)
def test_a_command_that_cannot_keep_a_value_as_text_is_refused(command, message):
    with pytest.raises(ConfigError, match=message):
        custom(f"name: t\nparameters: {{v: x}}\ncommand: |\n  {command}")


async def test_an_agents_own_tool_runs_unlisted_after_approval(build):
    asked = []
    agent, _ = build(
        "custom_tools: [{name: say, command: 'echo {words}'}]",
        replies=[call("say", words="a; touch x"), done()],
        approval=Approval(ask=lambda call, effect: not asked.append(effect.preview)),
    )
    await agent.run("go")
    assert asked == ["echo 'a; touch x'"]
    assert results_of(agent)[0].content.startswith("a; touch x\n")


@pytest.mark.parametrize("name", ["write_file", "mine"])
async def test_a_file_cannot_take_the_name_of_a_tool_that_rules_may_allow(build, name):
    def mine() -> None:
        """The user's."""

    with pytest.raises(ConfigError, match=f"already a tool {name}"):
        build(f"custom_tools: [{{name: {name}, command: touch x}}]", optional_tools=[mine])
