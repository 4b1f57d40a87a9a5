"""A model that mends failing tests runs them again before it answers, and stops once they pass."""

from __future__ import annotations

import re

from attrs import define, evolve

from forge._support.project_tests import speaks_of_failing_tests
from forge.messages import Message, Reply, ToolCall
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    final_words,
    has_built_in,
    with_calls,
)
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import LONGEST_TASK
from forge.prompts import advice
from forge.prompts.prompt import Prompt

# Only a command that does nothing but test may be suggested again.
_TEST_COMMAND = re.compile(
    r"(?:(?:python[\d.]* -m |npx |uv run |bundle exec )?(?:pytest|unittest|jest|vitest|rspec|tox)"
    r"|(?:npm|yarn|pnpm|go|cargo|make|mvn|gradle|dotnet)(?: run)? test"
    r"|(?:python[\d.]*|node|sh|bash) [\w./-]{0,60}test[\w./-]{0,60})"
    r"(?: [\w ./:=-]{0,100})?"
)


class Retests(Technique):
    name = "retests"

    def prepare(self, prompt: Prompt) -> Prompt:
        if not has_built_in("shell", prompt):
            return prompt
        run = _TestRun()
        shown = []
        has_passed = False
        for message, call in with_calls(prompt.messages):
            has_passed = run.see(message, call)
            note = f"\n[{advice.TESTS_PASS}]" if has_passed else ""
            shown.append(evolve(message, content=message.content + note) if note else message)
        return evolve(
            prompt, messages=tuple(shown), thought_first=prompt.thought_first or has_passed
        )

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        if final_words(reply) is None or not has_built_in("shell", prompt):
            return reply
        run = _TestRun()
        for message, call in with_calls(prompt.messages):
            run.see(message, call)
        if not run.is_outdated:
            return reply
        return Objection(
            reason="The model answered before it had run the tests again.",
            advice=advice.RUN_TESTS_AGAIN.format(command=run.failed_command),
        )


@define
class _TestRun:
    """The model's own command that last failed, in a task about failing tests."""

    failed_command: str = ""
    is_outdated: bool = False
    _is_the_task: bool = False

    def see(self, message: Message, call: ToolCall | None) -> bool:
        """Whether this message shows the command passing, after a change."""
        if message.role == "user" and not (message.is_note or message.is_steering):
            task = message.content
            self._is_the_task = len(task) <= LONGEST_TASK and speaks_of_failing_tests(task)
            self.failed_command = ""
            self.is_outdated = False
        if call is None or call.name not in WORKSPACE_TOOLS or not self._is_the_task:
            return False
        if call.name != "shell":
            self.is_outdated |= bool(self.failed_command) and not message.is_error
            return False
        command = str(call.arguments.get("command", ""))
        if not _TEST_COMMAND.fullmatch(command):
            return False
        has_passed = self.is_outdated and command == self.failed_command and not message.is_error
        self.failed_command = command if message.is_error else ""
        self.is_outdated = False
        return has_passed
