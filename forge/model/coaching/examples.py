"""Worked examples before the conversation: a small model copies better than it follows rules."""

from attrs import evolve

from forge.messages import LOOP_BREAKING
from forge.model.coaching.technique import Technique
from forge.prompts.examples import worked_examples
from forge.prompts.prompt import Prompt


class WorkedExamples(Technique):
    name = "examples"

    def prepare(self, prompt: Prompt) -> Prompt:
        preamble = prompt.preamble
        has_own_tools = any(tool.name not in LOOP_BREAKING for tool in preamble.tools)
        if preamble.style is None or not has_own_tools:
            return prompt
        examples = worked_examples(
            thought=preamble.style.thought,
            answer_in_text=not preamble.finishes_by_call,
        )
        return evolve(prompt, preamble=evolve(preamble, examples=examples))
