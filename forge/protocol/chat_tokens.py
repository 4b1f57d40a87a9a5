"""The tokens with which chat templates mark turns, results and reasoning, as patterns."""

TURN_END = (
    r"<\|(?:im_end|eot_id|eom_id|eot|eom|end|return|endoftext|end_of_text|end_of_turn"
    r"|END_OF_TURN_TOKEN)\|>|<end_of_turn>|<turn\|>|<｜end▁of▁sentence｜>|<seed:eos>|\[e~\["
)
TURN_START = (
    r"<\|(?:im_start|im_user|im_system|im_assistant|start_header_id|header_start|start_of_role"
    r"|start|user|system|assistant|observation|START_OF_TURN_TOKEN)\|>|<start_of_turn>|<\|turn>"
    r"|<｜(?:User|Assistant)｜>|\[/?INST\]|<seed:bos>|\]~b\]"
)
RESULT = (
    r"<(?:tool_results?|tool_response|function_results?|start_function_response)(?=[\s>])"
    r"|<\|tool_response\|?>|<｜tool▁outputs?▁begin｜>|\[TOOL_RESULTS\]"
)
OBSERVATION = "Observation:"
MADE_UP = f"{TURN_END}|{TURN_START}|{RESULT}|{OBSERVATION}"

_THINK = r"(?i:think|thinking|thought|reasoning|seed:think)"
_ANALYSIS = r"(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>"
REASONING_START = rf"<{_THINK}>|\[THINK\]|<\|channel>thought|{_ANALYSIS}"
REASONING_END = rf"</{_THINK}>|\[/THINK\]|<channel\|>"

# Harmony splits one reply into messages, so these do not start another turn.
NEXT_MESSAGE = r"<\|end\|>\s*(?=<\|start\|>assistant|<\|channel\|>)"
TEXT_MESSAGE = r"(?:<\|start\|>assistant)?<\|channel\|>(?:final|commentary)\s*<\|message\|>"
