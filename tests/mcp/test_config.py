import json

import pytest

from forge import ConfigError
from forge.mcp import read_servers

SERVERS = {
    "git": {"command": "uvx", "args": ["git", 1], "env": {"DEBUG": True, "UNSET": None}},
    "docs": {
        "type": "http",
        "url": "${DOCS}/mcp",
        "headers": {"A": "b"},
        "safelist": ["find"],
        "autoApprove": ["x"],
    },
    "off": {"command": "x", "disabled": True},
    "not on": {"command": "x", "enabled": False},
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("section", ["mcpServers", "servers"])
def test_the_common_file(tmp_path, encoding, section):
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({section: SERVERS}, indent="\t"), encoding, newline="\r\n")

    git, docs = read_servers(path).values()

    assert (git.name, git.command, git.args) == ("git", "uvx", ("git", "1"))
    assert (git.env, git.safelist) == ({"DEBUG": "true"}, None)
    assert (docs.url, docs.headers, docs.safelist) == ("${DOCS}/mcp", {"A": "b"}, ("find",))


@pytest.mark.parametrize("text", ["", "{}", '{"mcpServers": {}}'])
def test_an_empty_file_has_no_servers(tmp_path, text):
    (tmp_path / "mcp.json").write_text(text, encoding="utf-8")
    assert read_servers(tmp_path / "mcp.json") == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n]}", ":2: not valid JSON"),
        ('{"git": {}}', 'no "mcpServers"'),
        ('{"mcpServers": {\n"a": {}}}', ":2: MCP server 'a' needs either"),
        ('{"mcpServers": {"a": {"command": "x",\n"args": "y"}}}', ":2: args must be a list"),
        ('{"mcpServers": {"a": {"command": "x",\n"safeList": []}}}', ":2: .* mean safelist"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "mcp.json").write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=message):
        read_servers(tmp_path / "mcp.json")


def test_a_file_with_comments_as_vs_code_saves_it(tmp_path):
    path = tmp_path / "mcp.json"
    text = '{\n// Mine\n"servers": {"a": {"url": "http://127.0.0.1/mcp"},},\n}'
    path.write_text(text, encoding="utf-8")
    assert list(read_servers(path)) == ["a"]
