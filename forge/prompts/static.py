"""The fixed text of the prompt. Each token of it is paid for in every conversation."""

ROLE = (
    "You do tasks by calling tools, one step at a time. Use only values from the task or from "
    "tool results. Look up what you do not know."
)
CALL_FORMAT = "Write a call like this:"
CDATA = "Put code, and any value with < or &, in <![CDATA[...]]>."
THOUGHT = "Before each call, say in one short sentence what you know and what is still to do."
FINISH = "When the task is done, call task_completion."
PLAIN_TEXT = "If you need no tool, answer in plain text."
PLAIN_TEXT_AS_JSON = 'If you need no tool, answer with {"text":"..."}.'
TOOLS = "Tools:"
ALWAYS_THERE = "These tools are always there:"
TASK = "Task: "
