"""A model runs failing tests before it mends them, and is told which file they test."""

from __future__ import annotations

import posixpath
import re

from attrs import evolve

from forge._support.project_tests import is_test_file, tested_by
from forge.messages import LOOP_BREAKING, Reply, ToolCall
from forge.model.coaching.chore_words import only_asks
from forge.model.coaching.conversation import (
    WORKSPACE_TOOLS,
    fresh_briefing,
    has_built_in,
    with_calls,
)
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.words import LONGEST_TASK
from forge.prompts import advice
from forge.prompts.project import command_in, listed_files
from forge.prompts.prompt import Prompt

_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]{1,80}\.[a-z]{1,4}\b")
_ASSERTION = re.compile(r"(?m)^[> ] +(?:self\.)?assert.{0,300}")
_CALLED = re.compile(r"\b(\w+)\(")
_MODULE = re.compile(r"\b(\w+)\.\w+\(")
_LONGEST_FUNCTION = 800


class FailingTests(Technique):
    name = "failing_tests"

    def prepare(self, prompt: Prompt) -> Prompt:
        if not has_built_in("shell", prompt):
            return prompt
        shown = []
        paths: list[str] = []
        failure = ""  # The output of a command that failed, while no file has changed since.
        is_a_question = False
        must_explain = False
        for message, call in with_calls(prompt.messages):
            tool = call.name if call else None
            note = ""
            if message.is_note:
                paths = listed_files(message.content) or paths
            elif message.role == "user" and not message.is_steering:
                failure = ""
                is_a_question = len(message.content) <= LONGEST_TASK and only_asks(message.content)
            elif tool == "shell":
                failure = message.content if message.is_error else ""
                note = _tested_file(failure, paths)
            elif tool in WORKSPACE_TOOLS and not message.is_error:
                failure = ""
            elif call and _reads_code(call) and not (message.is_error or is_a_question):
                note = _tested_function(failure, message.content)
            must_explain = tool == "read_file" and bool(note)
            shown.append(evolve(message, content=message.content + note) if note else message)
        return evolve(
            prompt, messages=tuple(shown), thought_first=prompt.thought_first or must_explain
        )

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        """Only at a task's first step, where the briefing has named the command."""
        command = command_in(fresh_briefing(prompt.messages))
        if not (command and reply.attempts) or reply.attempts[0].name in LOOP_BREAKING:
            return reply
        if reply.attempts[0].name == "shell":  # Calls after it are guesses, and bury its output.
            return evolve(reply, attempts=reply.attempts[:1])
        return Objection(
            reason="The model went to work before it had seen the tests fail.",
            advice=advice.RUN_TESTS_FIRST.format(command=command),
        )


def _reads_code(call: ToolCall) -> bool:
    return call.name == "read_file" and not is_test_file(str(call.arguments.get("path", "")))


def _tested_file(output: str, paths: list[str]) -> str:
    """By the name of the test's file, or else of a module that the failed assertion calls."""
    modules = _MODULE.findall("\n".join(_ASSERTION.findall(output)))
    names = [*_FILE_NAME.findall(output), *(f"test_{module}.py" for module in modules)]
    for name in dict.fromkeys(names):
        if source := tested_by(posixpath.basename(name), paths):
            return f"\n[{advice.TESTED_CODE.format(path=source)}]"
    return ""


def _tested_function(failure: str, text: str) -> str:
    """The Python function that the failed assertion calls. In a long file, a model loses it."""
    names = (name for line in _ASSERTION.findall(failure) for name in _CALLED.findall(line))
    for name in names:
        definition = rf"(?m)^([ \t]*)(?:async )?def {name}\(.*(?:\n(?:\1[ \t)].*)?$)*"
        found = re.search(definition, text)
        if found and len(found[0]) <= _LONGEST_FUNCTION:
            return f"\n[{advice.TESTED_FUNCTION}]\n{found[0].rstrip()}"
    return ""
