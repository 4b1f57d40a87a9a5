"""Each result says which tool gave it, and whether the call failed."""

from attrs import evolve

from forge.model.coaching.technique import Technique
from forge.prompts.prompt import Prompt


class NamedResults(Technique):
    name = "named_results"

    def prepare(self, prompt: Prompt) -> Prompt:
        return evolve(prompt, preamble=evolve(prompt.preamble, named_results=True))
