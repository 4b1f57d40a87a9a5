"""Deciding whether a call may run: by rule, or by asking someone."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
import re
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Literal

from attrs import field, frozen

from forge._support.logs import log
from forge._support.threads import call_off_loop
from forge.environment import commands
from forge.environment.hooks import Hook
from forge.errors import ConfigError, ToolError
from forge.events import Emit, WarningEvent
from forge.messages import ToolCall
from forge.tools.effect import Effect

Ask = Callable[[ToolCall, Effect], bool | str | Awaitable[bool | str]]

_POLL_SECONDS = 0.02
_NOT_GITIGNORE = re.compile(r"^~|^\.\./|\\[\w.]|\{.*,.*\}")
DENIED = "Refused: the approval policy denies this call. Do not try another way to do the same."
_DECLINED = "Refused: the user declined this call."
NOBODY = "Refused: {name} needs the user's approval, and nobody can be asked in this run."
_NOBODY_WARNING = "Refused a call to {name}: it needs approval, and there is nobody to ask."
_WRONG_ASK = "Refused a call to {name}: ask has the wrong parameters. Give it (call, effect)."


@frozen
class Rule:
    """A rule for `Approval`. It matches a call if all of its parts match.

    `tool` is a name or a glob, `path` a pattern as in .gitignore, and `command` the words that a
    command starts with.
    """

    tool: str = "*"
    path: str | None = field(default=None, kw_only=True)
    command: str | None = field(default=None, kw_only=True)
    _words: commands.Words = field(init=False, repr=False, default=())

    def __attrs_post_init__(self) -> None:
        for part in (self.tool, *(p for p in (self.path, self.command) if p is not None)):
            if not isinstance(part, str) or not part.strip():
                raise ConfigError(f"A rule's parts must be text that is not empty, not {part!r}.")
        if not re.fullmatch(r"[\w*?\[\]!-]+", self.tool):  # It would never match, and never say so.
            raise ConfigError(
                f"{self.tool!r} is not a tool's name. Name one tool in each rule, and give a path "
                "or a command separately, as in Rule('shell', command='git status')."
            )
        if self.path is not None:
            _path_matcher(self.path)
        if self.command is not None:
            found = commands.simple_commands(self.command.removesuffix(" *")) or []
            if len(found) != 1 or any(mark in "".join(found[0]) for mark in "*?["):
                raise ConfigError(
                    f"{self.command!r} cannot be a command rule. Give the plain words that one "
                    "command starts with, such as 'git status'."
                )
            object.__setattr__(self, "_words", found[0])


Rules = Rule | str | Iterable[Rule | str]


class Approval:
    """A policy on which tool calls may run.

    `deny` overrides `always_ask`, which overrides `allow`. Each takes `Rule`s or the names of
    tools.

    If no rule matches, reading is allowed and any other call needs approval. `ask(call, effect)`,
    sync or async, returns True to allow the call, and False or a reason to refuse it. Without
    `ask`, a call that needs approval is refused.

    With `suspend`, such a call ends the turn instead, to wait for `agent.decide`. `ask` is then
    used only for calls that cannot wait: those that a subagent or your own program makes.
    """

    def __init__(
        self,
        *,
        allow: Rules = (),
        always_ask: Rules = (),
        deny: Rules = (),
        ask: Ask | None = None,
        suspend: bool = False,
    ) -> None:
        if not isinstance(suspend, bool):
            raise ConfigError("suspend must be True or False. Rules go in always_ask.")
        self.suspend = suspend
        if ask is not None and not callable(ask):
            raise ConfigError("ask must be a function of (call, effect). Rules go in always_ask.")
        self._allow, self._always_ask, self._deny = map(_rules, (allow, always_ask, deny))
        self._ask = ask
        self._can_ask = ask is not None and Hook(ask).takes(2)
        self._asking = threading.Lock()

    def decide(self, name: str, effect: Effect) -> Literal["allow", "ask", "deny"]:
        """What the rules say of a call to the tool `name`."""
        paths = list(map(_plain, effect.paths))
        command = effect.command

        def catches(rule: Rule, hides: Callable[[commands.Words, str], bool]) -> bool:
            if not _covers(rule, name, paths):
                return False
            return not rule.command or (command is not None and hides(rule._words, command))

        if any(catches(rule, commands.mentions) for rule in self._deny):
            return "deny"
        if any(catches(rule, commands.may_hide) for rule in (*self._deny, *self._always_ask)):
            return "ask"
        return "allow" if effect.kind == "read" or self._admits(name, paths, command) else "ask"

    def withholds_some(self, tool: str) -> bool:
        """Whether there is any path rule by which `withholds` could keep a file from `tool`."""
        rules = (rule for rule in (*self._deny, *self._always_ask) if not rule.command)
        return any(r.path and (_names(r, tool) or _names(r, "read_file")) for r in rules)

    def withholds(self, path: str, tool: str = "read_file", *, is_named: bool = False) -> bool:
        """Whether a file must be left out of what `tool` gives.

        A path rule for `read_file` holds for any tool. One under `always_ask` counts too, as nobody
        is asked about a file unless it `is_named` in the call.
        """
        paths = [_plain(path)]
        rules = self._deny if is_named else [*self._deny, *(r for r in self._always_ask if r.path)]
        return any(
            _covers(rule, tool, paths) or (rule.path and _covers(rule, "read_file", paths))
            for rule in rules
            if not rule.command
        )

    async def require(self, call: ToolCall, effect: Effect, emit: Emit) -> None:
        """Return if the call may run, and raise `ToolError` if not."""
        decision = self.decide(call.name, effect)
        log("policy", decision=decision, tool=call.name, call_id=call.id)
        if decision == "deny":
            raise ToolError(DENIED)
        if decision == "allow":
            return
        if self._ask is None:
            emit(WarningEvent(_NOBODY_WARNING.format(name=call.name)))
            raise ToolError(NOBODY.format(name=call.name))
        if not self._can_ask:
            emit(WarningEvent(_WRONG_ASK.format(name=call.name)))
            raise ToolError(NOBODY.format(name=call.name))
        await self.require_yes(self._ask, call, effect)

    async def require_yes(self, ask: Ask, call: ToolCall, effect: Effect) -> None:
        """Ask, one question at a time, and raise `ToolError` unless the call is approved."""
        # Polled, as agents on other threads and loops may share this policy and its one user.
        while not self._asking.acquire(blocking=False):
            await asyncio.sleep(_POLL_SECONDS)
        try:
            answer = await call_off_loop(ask, call, effect)
        finally:
            self._asking.release()
        decided = "approved" if answer is True else "declined"
        log("policy", decision=decided, tool=call.name, call_id=call.id)
        if answer is not True:
            raise declined(answer)

    def _admits(self, name: str, paths: list[str], command: str | None) -> bool:
        """Whether the allow rules together cover every path and every command of a call."""
        rules = [rule for rule in self._allow if fnmatchcase(name, rule.tool)]
        for path in paths or [""]:
            fit = [r for r in rules if not r.path or (_is_inside(path) and _is_under(path, r.path))]
            # A command can reach any file, so a rule that names only a path does not admit one.
            outright = any(not r.command and not (r.path and command) for r in fit)
            prefixes = [rule._words for rule in fit if rule.command]
            if not (outright or commands.admits(prefixes, command or "")):
                return False
        return True


def declined(answer: object) -> ToolError:
    return ToolError(f"{_DECLINED} {answer}" if isinstance(answer, str) else _DECLINED)


def _rules(given: Rules) -> list[Rule]:
    if isinstance(given, Mapping):  # Its keys alone would allow far more than was meant.
        raise ConfigError("Rules go in a list, such as [Rule('shell', command='git status')].")
    rules = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [rule if isinstance(rule, Rule) else Rule(rule) for rule in rules]


def _plain(path: str) -> str:
    return posixpath.normpath(path).replace("\n", " ")


def _names(rule: Rule, name: str) -> bool:
    """Whether the rule is for this tool, which may be registered as `server__name`."""
    return any(fnmatchcase(name, pattern) for pattern in (rule.tool, f"*__{rule.tool}"))


def _covers(rule: Rule, name: str, paths: list[str]) -> bool:
    """Errs towards a match: in any case of letters."""
    if not _names(rule, name):
        return False
    return not rule.path or any(_is_under(path.lower(), rule.path.lower()) for path in paths)


def _is_inside(path: str) -> bool:
    return path.partition("/")[0] not in ("", "..")


def _is_under(path: str, pattern: str) -> bool:
    """The path may name a folder, which a pattern that ends in "/" must match too."""
    matches = _path_matcher(pattern)
    return matches(path) or matches(f"{path}/")


@lru_cache(maxsize=256)
def _path_matcher(pattern: str) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    # A pattern that matches nothing is a silent hole in a deny rule. So "./src" is read as meant,
    # brackets also stand for themselves (app/[id]/), and what cannot work is refused.
    line = pattern[1:] if pattern.startswith("./") else pattern
    spec = GitIgnoreSpec([])
    for reading in {line, re.sub(r"(?<!\\)[\[\]]", r"\\\g<0>", line)}:
        with contextlib.suppress(ValueError, re.error):
            spec += GitIgnoreSpec.from_lines([reading])
    if not any(each.include for each in spec.patterns) or _NOT_GITIGNORE.search(pattern):
        raise ConfigError(
            f"{pattern!r} cannot be a path rule. Give a pattern from the workspace's root, as in "
            ".gitignore, such as 'src/' or '*.env', with / between folders and no {a,b}."
        )
    return spec.match_file
