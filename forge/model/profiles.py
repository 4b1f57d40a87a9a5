"""What suits each vendor's models, as data."""

from __future__ import annotations

import re

from attrs import evolve, frozen

from forge.messages import DEFAULT_WINDOW, ModelInfo
from forge.model.families import size_of


@frozen(kw_only=True)
class Profile:
    """`instructions`, `tools` and `shell_timeout` (seconds) set up a coding agent.

    `instruction_file` is the vendor's own counterpart of AGENTS.md.
    """

    name: str
    context_window: int = DEFAULT_WINDOW
    max_output_tokens: int | None = None
    native_tools: bool = False
    reasoning: bool = False
    instructions: str
    tools: tuple[str, ...]
    shell_timeout: float = 10.0
    instruction_file: str | None = None


_SMALL_WINDOW = 8192
_SMALL_MODEL = 4.5e9

_CODING = """\
You are a coding agent working in the user's project. Paths are relative to its root.
Find code with grep and glob, and read a file before you change it.
{editing}
Make the smallest change that does the task, in the style of the code around it.
Check it with the project's tests through shell, and fix what fails.
Do not commit, or undo work that is not yours, unless asked.
Finish by saying what you changed and what you could not check."""
_EDIT_FILE = (
    "Change files with edit_file: the text to replace must match exactly, and only once. "
    "Use write_file only for new files."
)
_APPLY_PATCH = (
    "Change files with apply_patch, giving three lines of context on each side of a change. "
    "Do not edit through shell."
)
_LOOKING = ("get_file_info", "list_files", "grep", "glob")

_GENERAL = Profile(
    name="general",
    instructions=_CODING.format(editing=_EDIT_FILE),
    tools=("read_file", "write_file", "edit_file", *_LOOKING, "shell"),
)
# On a CPU each hundred tokens of prompt take seconds, and each tool is a chance to choose wrong.
_SMALL = Profile(
    name="small",
    instructions="Paths are relative to the project. Read a file before you edit it.",
    tools=("read_file", "write_file", "edit_file", "list_files", "shell"),
)
_HOSTED = evolve(_GENERAL, native_tools=True, reasoning=True)
_VENDORS = {
    "openai": evolve(
        _HOSTED,
        name="openai",
        context_window=128_000,
        max_output_tokens=16_384,
        instructions=_CODING.format(editing=_APPLY_PATCH),
        tools=("read_file", "write_file", "apply_patch", *_LOOKING, "shell"),
    ),
    "anthropic": evolve(
        _HOSTED,
        name="anthropic",
        context_window=200_000,
        max_output_tokens=32_000,
        shell_timeout=120.0,
        instruction_file="CLAUDE.md",
    ),
    "google": evolve(
        _HOSTED,
        name="google",
        context_window=1_048_576,
        max_output_tokens=65_536,
        instruction_file="GEMINI.md",
    ),
}
# Models that differ from their vendor's row: the name's start, window, output limit, reasoning.
_MODELS = (
    (r"gpt-[\d.]+-chat|chatgpt|gpt-4o", 128_000, 16_384, False),
    (r"gpt-[5-9]", 272_000, 128_000, True),
    (r"o\d", 200_000, 100_000, True),
    (r"gpt-4\.1", 1_047_576, 32_768, False),
    (r"gpt-4-turbo", 128_000, 4096, False),
    (r"gpt-4(-|$)", 8192, 4096, False),
    (r"gpt-3\.5", 16_385, 4096, False),
    (r"claude-3-(?!7)", 200_000, 4096, False),
    (r"gemini-(1\.|2\.0)", 1_048_576, 8192, False),
    (r"gemma", 32_768, 8192, False),
)
_WITHOUT_TOOLS = r"gemma-[23]"


def vendor_profile(provider: str, model: str) -> Profile:
    """What is assumed of a model until its server says better."""
    if (profile := _VENDORS.get(provider)) is None:
        return _GENERAL
    if re.match(_WITHOUT_TOOLS, model):
        profile = evolve(profile, native_tools=False)
    for pattern, window, output, reasoning in _MODELS:
        if re.match(pattern, model.removeprefix("ft:")):
            return evolve(
                profile, context_window=window, max_output_tokens=output, reasoning=reasoning
            )
    return profile


def profile_for(info: ModelInfo) -> Profile:
    """The profile of a described model. A small window or a small model gets a short prompt."""
    profile = vendor_profile(info.provider, info.name)
    is_small = profile is _GENERAL and 0 < (size_of(info) or 0) < _SMALL_MODEL
    if is_small or info.context_window <= _SMALL_WINDOW:
        profile = evolve(
            _SMALL, reasoning=profile.reasoning, instruction_file=profile.instruction_file
        )
    return evolve(
        profile,
        context_window=info.context_window,
        max_output_tokens=info.max_output_tokens,
        native_tools=info.native_tools,
    )
