"""Asking the user about a call, and remembering what they allow for good."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import httpx

from forge._support.user_files import dump_yaml
from forge.cli.approval.prefixes import prefixes_of
from forge.cli.approval.rules import HostRule, host_rule_for, read_rule, warning_about
from forge.cli.approval.saved import SavedRules, saved_rules_path
from forge.cli.display.changes import CallAllowed
from forge.cli.display.questions import Choice, Prompter
from forge.cli.display.wording import call_summary
from forge.environment import Approval, Rule
from forge.environment.approval import DENIED, NOBODY
from forge.errors import ConfigError, ToolError
from forge.events import Emit
from forge.messages import ToolCall
from forge.tools import Effect
from forge.tools.web.fetching import host_and_port, is_plainly_private, is_private, web_url

_ADVICE = "Refused {call}: it needs approval and nobody can be asked. Pass {flags}."
_SAVE = "Save that rule for this project"
_PROTECTED = "Refused: that file holds the user's approvals, and only they may change it."


class UserApproval(Approval):
    """The policy of one command, which asks through `prompter`."""

    def __init__(
        self,
        allow: Iterable[Rule | HostRule],
        always_ask: Collection[str],
        deny: Sequence[Rule | HostRule],
        prompter: Prompter,
    ) -> None:
        rules = [rule for rule in deny if isinstance(rule, Rule)]
        super().__init__(always_ask=always_ask, deny=rules, ask=self._ask_about_call)
        self._prompter = prompter
        self._saved: SavedRules | None = None
        self._denied_hosts = [rule for rule in deny if isinstance(rule, HostRule)]
        self._allowed_hosts: list[HostRule] = []
        self._open_hosts: set[str] = set()
        self._granted: set[tuple[str, str | None]] = set()
        self._previewed: set[str] = set()
        self._add_rules(allow)
        for rule in deny:
            self._warn_of(rule)

    def use_saved(self, saved: SavedRules) -> None:
        """Allow what is saved for a project, and offer to save more."""
        self._saved = saved
        self._add_rules(saved.read())

    def grant(self, tool: str, command: str | None = None) -> None:
        """Ask no more about this tool, or about exactly this command of it."""
        self._granted.add((tool, command))

    def opens(self, host: str) -> bool:
        """Whether the user lets the call of `fetch_url` that names this `host:port` reach it."""
        return host in self._open_hosts

    async def require(self, call: ToolCall, effect: Effect, emit: Emit) -> None:
        if effect.kind == "write" and any(map(_holds_saved_rules, effect.paths)):
            raise ToolError(_PROTECTED)
        self._previewed.discard(call.id)
        if call.name == "fetch_url" and effect.kind == "network":
            await self._require_fetch(call, effect, emit)
        else:
            await super().require(call, effect, emit)
        if effect.kind != "read":
            is_unseen = effect.kind == "write" and call.id not in self._previewed
            emit(CallAllowed(call.id, effect.preview if is_unseen else ""))

    async def _require_fetch(self, call: ToolCall, effect: Effect, emit: Emit) -> None:
        """A private address needs a yes or a rule of its own. One for all of the tool is none."""
        url = web_url(call.arguments["url"])
        is_denied = any(rule.matches(url) for rule in self._denied_hosts)
        if is_denied or self.decide(call.name, effect) == "deny":
            raise ToolError(DENIED)
        if not (self._allows_host(url) or is_plainly_private(url)):
            # Approval comes first, as even looking up a name can carry data out.
            await super().require(call, effect, emit)
            if not await is_private(url):
                self._open_hosts.discard(host_and_port(url))
                return
        await self.require_yes(self._ask_about_private_host, call, effect)
        self._open_hosts.add(host_and_port(url))

    async def _ask_about_private_host(self, call: ToolCall, effect: Effect) -> bool | str:
        url = web_url(call.arguments["url"])
        if self._allows_host(url):
            return True
        rule = host_rule_for(url)
        self._require_someone(call, f"--allow {rule}, as the address is private")
        host = rule.removeprefix("fetch_url:")
        subject = f"fetch_url of the private address {host}"
        return await self._put(call, effect, subject, scope=host, rules=[rule])

    async def _ask_about_call(self, call: ToolCall, effect: Effect) -> bool | str:
        # An answer may have allowed this call while it waited for its turn to ask.
        is_allowed = self.decide(call.name, effect) == "allow"
        if is_allowed or (call.name, effect.command) in self._granted:
            return True
        self._require_someone(call, f"--yes or --allow {call.name}")
        subject = " ".join([call.name, *effect.paths])
        if effect.command is None:
            return await self._put(call, effect, subject, scope=call.name, rules=[call.name])
        prefixes = prefixes_of(effect.command) if call.name == "shell" else []
        scope = " and ".join(f"`{prefix} ...`" for prefix in prefixes) or "this command"
        rules = [f"shell:{prefix}" for prefix in prefixes]
        return await self._put(call, effect, subject, scope=scope, rules=rules)

    async def _put(
        self, call: ToolCall, effect: Effect, subject: str, *, scope: str, rules: list[str]
    ) -> bool | str:
        """Ask. `rules` are what "always" would allow, and `scope` says that in words."""
        always = f"Always allow {scope}, until Forge exits"
        lasting = (always, _SAVE) if rules and self._saved else (always,)
        question = Choice(
            f"Allow {subject}? Or type what to do instead.",
            ("Yes", "No", *lasting),
            effect.preview or effect.command or dump_yaml(call.arguments),
            by_initial=True,
            summary=f"Allow {subject}?",
        )
        answer = await self._prompter.ask(question)
        self._previewed.add(call.id)
        if answer not in ("Yes", *lasting):
            return f"The user says: {answer}" if answer not in ("No", "") else False
        if answer in lasting:
            self._add_rules(map(read_rule, rules))
            if effect.command is not None:
                self.grant(call.name, effect.command)
        if answer == _SAVE and self._saved:
            self._save(self._saved, rules)
        return True

    def _save(self, saved: SavedRules, rules: list[str]) -> None:
        try:
            saved.add(rules)
        except ConfigError as error:
            self._prompter.tell(
                f"The rule could not be saved, so it lasts only until Forge exits. {error}"
            )
        else:
            self._prompter.tell(f"Saved {', '.join(rules)} in {saved_rules_path()}")

    def _require_someone(self, call: ToolCall, flags: str) -> None:
        if not self._prompter.can_answer:
            summary = call_summary(call.name, call.arguments)
            self._prompter.tell(_ADVICE.format(call=summary, flags=flags))
            raise ToolError(NOBODY.format(name=call.name))

    def _allows_host(self, url: httpx.URL) -> bool:
        return any(rule.matches(url) for rule in self._allowed_hosts)

    def _add_rules(self, rules: Iterable[Rule | HostRule]) -> None:
        for rule in rules:
            self._warn_of(rule)
            if isinstance(rule, HostRule):
                self._allowed_hosts.append(rule)
            else:
                self._allow.append(rule)

    def _warn_of(self, rule: Rule | HostRule) -> None:
        if warning := warning_about(rule):
            self._prompter.tell(warning)


def _holds_saved_rules(path: str) -> bool:
    """The workspace may hold the settings, as it does when Forge runs in the home folder."""
    return Path(path).resolve() == saved_rules_path().resolve()
