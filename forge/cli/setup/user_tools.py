"""The custom tools and the attachments that the user has stored, for any agent to name."""

from pathlib import Path

from forge._support.home import config_dir
from forge._support.user_files import Entry, read_yaml
from forge.agentfiles.file.custom import CustomTool, read_custom_tools
from forge.agentfiles.file.toolset import RESERVED
from forge.agentfiles.file.values import word


def tools_path() -> Path:
    return config_dir() / "custom_tools.yaml"


def attachments_path() -> Path:
    return config_dir() / "attachments.yaml"


def tools_entry() -> Entry:
    """The list as it is written, which may be faulty."""
    document = _document(tools_path())
    return document.fields(["tools"]).get("tools", Entry(None, document.source))


def checked_tools(listed: Entry) -> dict[str, CustomTool]:
    tools = {tool.name: tool for tool in read_custom_tools(listed)}
    for name in RESERVED.intersection(tools):
        raise tools[name].command.fault(f"{name} is built in. Choose another name.")
    return tools


def user_tools() -> dict[str, CustomTool]:
    return checked_tools(tools_entry())


def user_attachments() -> dict[str, str]:
    """Each name's path or URL."""
    return {name: word(entry) for name, entry in _document(attachments_path()).fields().items()}


def _document(path: Path) -> Entry:
    return read_yaml(path) if path.exists() else Entry(None, str(path))
