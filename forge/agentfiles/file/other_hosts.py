"""Forge's equivalents of Claude Code's and Tsugite's names for tools, models and fields."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from forge._support.user_files import Entry
from forge.errors import ConfigError

_TASKS = ("add_task", "update_task", "list_tasks")
CLAUDE_TOOLS: dict[str, tuple[str, ...]] = {
    "Read": ("read_file",),
    "Write": ("write_file",),
    "Edit": ("edit_file",),
    "MultiEdit": ("edit_file",),
    "LS": ("list_files",),
    "Grep": ("grep",),
    "Glob": ("glob",),
    "Bash": ("shell",),
    "WebFetch": ("fetch_url",),
    "WebSearch": ("web_search",),
    "Task": ("spawn_agent",),
    "Agent": ("spawn_agent",),
    "AskUserQuestion": ("ask_user",),
    "TodoWrite": _TASKS,
    "TodoRead": ("list_tasks",),
    "TaskCreate": ("add_task",),
    "TaskUpdate": ("update_task",),
    "TaskList": ("list_tasks",),
    "TaskGet": ("list_tasks",),
    # The shell tool sees to its own background jobs, and skills have their own field.
    **dict.fromkeys(("BashOutput", "KillBash", "KillShell", "Skill"), ()),
}
_TSUGITE_TOOLS: dict[str, tuple[str, ...]] = {
    "task_add": ("add_task",),
    "task_update": ("update_task",),
    "task_complete": ("update_task",),
    "task_list": ("list_tasks",),
    "task_get": ("list_tasks",),
    "fetch_text": ("fetch_url",),
    "fetch_json": ("fetch_url",),
    "@http": ("fetch_url", "web_search"),
    "file_exists": ("get_file_info",),
    # Every agent has task_completion.
    **dict.fromkeys(("final_answer", "return_value"), ()),
}
_ALIASES = CLAUDE_TOOLS | _TSUGITE_TOOLS
# Tsugite's tools and categories that have no counterpart.
_LACKING = re.compile(
    r"@(?:artifacts|history|jobs|memory|notify|schedule|secrets|sessions|skills|terminal|tmux)"
    r"|check_url|create_directory|download_file|http_request|get_system_info"
    r"|send_message|notify_user|(?:un)?load_skill|list_(?:available_)?(?:agents|skills)"
    r"|(?:read|list|search)_conversations?|get_secret|list_secrets"
    r"|search_memory|memory_(?:\*|store|search|list)"
)
_MODEL_WORD = re.compile(r"(?i)(?:sonnet|opus|opusplan|haiku|fable)(?:\[1m\])?")

UNSUPPORTED = frozenset(
    {
        *("auto_context", "auto_load_agent_list", "auto_load_agents", "memory_enabled"),
        *("model_kwargs", "skill_paths", "strict_tools"),
    }
)
"""Tsugite's fields without which an agent can do no more than with them."""

RESTRICTIONS = {
    "sandbox": "--workspace sandbox",
    "network": "--workspace sandbox",
    "allowed_secrets": "--allow-env",
    "permissions_profile": "--allow and --deny",
    "run_if": "a test in the script that starts the agent",
    "hooks": "--deny or --check",
    "isolation": "a worktree of your own, or --workspace sandbox",
    **dict.fromkeys(("allowed-tools", "allowedTools", "allowed_tools"), "the field tools"),
}
"""Fields that hold an agent back in a way that Forge cannot, and what to use instead."""


def aliased_tools(pattern: str, *, is_exclusion: bool) -> list[str] | None:
    """Forge's tools for another host's name or glob, or None if it is no such name."""
    aliases = [alias for alias in _ALIASES if fnmatchcase(alias, pattern)]
    if not aliases:
        return None
    tools = [tool for alias in aliases for tool in _ALIASES[alias]]
    if is_exclusion and not {"write_file", "edit_file"}.isdisjoint(tools):
        tools.append("apply_patch")  # It both creates and changes files.
    return tools


def is_lacking(tool: str) -> bool:
    return _LACKING.fullmatch(tool) is not None


def is_model_word(model: str | None) -> bool:
    """Whether it is one of Claude Code's short names, which say nothing of a provider."""
    return _MODEL_WORD.fullmatch(model or "") is not None


def unkept_restriction(entry: Entry, instead: str) -> ConfigError:
    return entry.fault(
        f"{entry.name} restricts this agent in a way that Forge cannot enforce. "
        f"Remove it, and use {instead}."
    )
