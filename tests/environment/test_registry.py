import attrs
import pytest

from forge import ConfigError, Environment, tool


@attrs.frozen
class Remote:
    name: str
    server_name: str
    description = "On a server."
    parameters: dict = attrs.field(factory=dict)

    def run(self, arguments, context):
        return f"{self.server_name} {self.name}"


def search():
    return "host"


async def answers(environment):
    names = [each.name for each in environment.get_tools()[:-3]]
    return {name: (await environment.call(name)).content for name in names}


async def test_a_duplicate_name_needs_replace():
    environment, other = Environment([search]), tool(lambda: "new", name="search")
    with pytest.raises(ConfigError, match="replace=True"):
        environment.register_tool(other)
    environment.register_tool(other, replace=True)
    assert await answers(environment) == {"search": "new"}
    environment.unregister_tool("search")
    with pytest.raises(ConfigError, match="No tool named"):
        environment.unregister_tool("search")


@pytest.mark.parametrize("name", ["task_completion", "ask_question", "converse", "read_output"])
def test_built_in_tools_stay(name):
    with pytest.raises(ConfigError, match="built in"):
        Environment().register_tool(tool(search, name=name), replace=True)
    with pytest.raises(ConfigError, match="built in"):
        Environment().unregister_tool(name)


@pytest.mark.parametrize("host_at", [0, 1, 2])
async def test_the_host_keeps_the_plain_name_whenever_it_comes(host_at):
    tools = [Remote("search", "a"), Remote("search", "b")]
    tools.insert(host_at, search)
    expected = {"search": "host", "a__search": "a search", "b__search": "b search"}
    assert await answers(Environment(tools)) == expected


def test_a_servers_tool_is_renamed_only_in_a_clash():
    environment = Environment()
    assert environment.register_tool(Remote("search", "a")).name == "search"
    assert environment.register_tool(Remote("converse", "a")).name == "a__converse"
    for again in ("search", "converse"):
        with pytest.raises(ConfigError, match="already registered"):
            environment.register_tool(Remote(again, "a"))
    with pytest.raises(ConfigError, match="cannot name a tool"):
        environment.register_tool(Remote("search", "my server"))
