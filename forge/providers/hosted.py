"""The defaults that are assumed for a hosted model until its server reports otherwise."""

from __future__ import annotations

import re

from attrs import evolve, frozen

from forge.messages import DEFAULT_WINDOW


@frozen
class Capabilities:
    context_window: int = DEFAULT_WINDOW
    max_output_tokens: int | None = None
    reasoning: bool = False
    native_tools: bool = False


_VENDORS = {
    "openai": Capabilities(128_000, 16_384, reasoning=True, native_tools=True),
    "anthropic": Capabilities(200_000, 32_000, reasoning=True, native_tools=True),
    "google": Capabilities(1_048_576, 65_536, reasoning=True, native_tools=True),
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


def capabilities_of(prefix: str, model: str) -> Capabilities:
    """Nothing is assumed of a model that no vendor hosts."""
    if (vendors := _VENDORS.get(prefix)) is None:
        return Capabilities()
    native_tools = not re.match(_WITHOUT_TOOLS, model)
    for pattern, window, output, reasoning in _MODELS:
        if re.match(pattern, model.removeprefix("ft:")):
            return Capabilities(window, output, reasoning, native_tools)
    return evolve(vendors, native_tools=native_tools)
