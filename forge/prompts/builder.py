"""The system prompt. The same instructions and tools always give the same bytes."""

from collections.abc import Sequence

from forge.messages import Reason, ToolCall, ToolSpec
from forge.prompts import static
from forge.prompts.schemas import format_tool
from forge.protocol.render import defuse, render_reply
from forge.protocol.style import Style


def native_system_prompt(instructions: Sequence[str]) -> str:
    return "\n\n".join(instructions)


def text_system_prompt(
    instructions: Sequence[str], tools: Sequence[ToolSpec], style: Style, *, allow_text: bool
) -> str:
    """`instructions` are the user's own and the environment's context."""
    if not tools:
        return "\n\n".join(instructions)
    sample = render_reply("", [ToolCall("NAME", {"ARGUMENT": "VALUE"})], style)
    rules = [f"{static.ROLE} {static.CALL_FORMAT}", sample]
    if style.form == "xml":
        rules.append(static.CDATA)
    if style.thought:
        rules.append(static.THOUGHT)
    if allow_text:
        rules.append(static.PLAIN_TEXT_AS_JSON if style.bare else static.PLAIN_TEXT)
    elif any(tool.name == Reason.TASK_COMPLETION for tool in tools):
        rules.append(static.FINISH)
    listing = defuse("\n".join(["Tools:", *map(format_tool, tools)]))
    return "\n\n".join(["\n".join(rules), listing, *instructions])
