"""A write does not run with an id, address, date or amount that nothing gave or implies."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any

from attrs import evolve, frozen

from forge.messages import Reply, ToolCall, ToolSpec
from forge.model.coaching.conversation import outcomes, writes_in
from forge.model.coaching.lookups import lookups_for, sources_of
from forge.model.coaching.technique import Objection, Technique
from forge.model.coaching.values.dates import ISO_DATE
from forge.model.coaching.values.sources import Sources
from forge.model.coaching.words import words_of
from forge.prompts import advice
from forge.prompts.prompt import Prompt
from forge.protocol.schema.references import inline_references

# What an argument holds, by the last word of its name.
_ID = {"id", "ids", "uuid", "guid", "ref", "reference", "sku", "iban", "isbn", "serial"}
_CHOSEN = {"seat", "room"}  # By the user, so there is nothing to look up.
_ID_IF_SHORT = {"code", "number", "no", "account", "ticket", "order", "invoice", *_CHOSEN}
_ADDRESS = {"email", "emails", "address", "addresses", "recipient", "recipients", "cc", "bcc"}
_DATE = {"date", "dates", "day", "due", "deadline", "time", "datetime", "when"}
_AMOUNT = {"amount", "price", "cost", "total", "sum", "fee", "quantity", "qty", "cents", "tip"}
_COUNT = {"quantity", "qty", "count", "units", "copies", "number"}
_UNITS = {
    *("cents", "pence", "ms", "milliseconds", "seconds", "minutes", "hours", "days", "weeks"),
    *("months", "duration", "grams", "kg", "ml", "meters", "metres", "km", "bytes", "kb", "mb"),
}
_FREE_TEXT = {
    *("text", "message", "body", "content", "subject", "title", "note", "notes", "comment"),
    *("description", "reason", "summary", "query", "command", "path", "string", "patch", "task"),
    *("filename", "file", "question", "pattern", "label", "password"),
}
_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_LIKE_AN_ID = re.compile(r"#?(?=.*\d)[A-Z\d]+(?:[-_][A-Z\d]+)*|[a-z]+[-_]\d+")
_PLACEHOLDER = re.compile(r"\[[\w' ]+\]|<[\w' ]+>|\{+[\w ]+\}+|(?i:unknown|n/a|tbd|todo|string)")
_TIME = re.compile(r"(?<![\d+:-])(\d\d?):(\d\d)")
_NUMBER = re.compile(r"[$€£]?(-?\d+(?:\.\d+)?)")
_LONGEST_ID = 200
_FEW_CHOICES = 10


@frozen
class _Value:
    """One string or number of a call. `name` is the nearest key above it."""

    name: str
    value: str | float
    schema: Mapping[str, Any]
    is_required: bool

    @property
    def kind(self) -> str:
        return (words_of(self.name) or [""])[-1]


class Grounding(Technique):
    name = "grounding"

    def review(self, reply: Reply, prompt: Prompt) -> Reply | Objection:
        for call, tool in writes_in(reply, prompt):
            if (invented := _first_invented(call, tool, prompt)) is None:
                continue
            position = next(n for n, each in enumerate(reply.attempts) if each is call)
            if position:  # The calls before it may bring the value.
                return evolve(reply, attempts=reply.attempts[:position])
            shown = json.dumps(invented.value, ensure_ascii=False)[:80]
            return Objection(
                reason=f"The model made up the {invented.name} {shown} for {call.name}.",
                advice=_advice(invented, tool, prompt),
                refused=tool.name,
            )
        return reply


def _advice(invented: _Value, tool: ToolSpec, prompt: Prompt) -> str:
    if not invented.is_required:
        return advice.LEAVE_OUT.format(name=invented.name, tool=tool.name)
    is_moment = invented.kind in _DATE or ISO_DATE.match(str(invented.value))
    lookups = []
    if not (is_moment or invented.kind in _AMOUNT | _CHOSEN):
        tried = [call.name for call, result in outcomes(prompt.messages) if not result.is_error]
        lookups = lookups_for(invented.name, tool, prompt.preamble.tools, tried)
    template = advice.LOOK_IT_UP if lookups else advice.ASK_FOR_IT
    return template.format(name=invented.name, tool=tool.name, tools=" or ".join(lookups))


def _first_invented(call: ToolCall, tool: ToolSpec, prompt: Prompt) -> _Value | None:
    values = list(_values("", call.arguments, inline_references(tool.parameters), True))
    if not values:
        return None
    sources = Sources.of(prompt, tool)
    for value in values:
        if not _is_grounded(value, sources) or _is_a_name_for_an_id(value, sources, prompt):
            return value
    return None


def _is_a_name_for_an_id(value: _Value, sources: Sources, prompt: Prompt) -> bool:
    """Such as "Savings" for an account_id, while the tool that would find the id is untried."""
    looks_like_a_name = re.fullmatch(r"[A-Z][a-z]+(?: [^\W\d]+)*", str(value.value))
    if not (looks_like_a_name and value.kind == "id") or re.search(r"(?i)\bids?\b", sources.said):
        return False
    called = {call.name for message in prompt.messages for call in message.calls}
    lookups = sources_of(value.name, prompt.preamble.tools)
    return bool(lookups) and called.isdisjoint(lookups)


def _values(name: str, value: Any, schema: Any, is_required: bool) -> Iterator[_Value]:
    """The strings and numbers, but for those that the schema itself offers."""
    forms = list(_forms(schema))
    for form in forms:
        offered = [*form.get("enum", ()), *(form[k] for k in ("const", "default") if k in form)]
        if value in offered:
            return
    if isinstance(value, dict):
        for key, item in value.items():
            parts = [form["properties"][key] for form in forms if key in form.get("properties", ())]
            needed = any(key in form.get("required", ()) for form in forms)
            yield from _values(key, item, {"anyOf": parts}, is_required and needed)
    elif isinstance(value, list):
        items = {"anyOf": [form.get("items") for form in forms]}
        for item in value:
            yield from _values(name, item, items, is_required)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        merged = {key: part for form in forms for key, part in form.items()}
        yield _Value(name, value, merged, is_required)


def _forms(schema: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(schema, Mapping):
        yield schema
        for keyword in ("anyOf", "oneOf", "allOf"):
            for option in schema.get(keyword, ()):
                yield from _forms(option)


def _is_grounded(value: _Value, sources: Sources) -> bool:
    if isinstance(value.value, str):
        return _is_grounded_text(value, value.value.strip(), sources)
    return _is_grounded_number(value, value.value, sources)


def _is_grounded_number(value: _Value, number: float, sources: Sources) -> bool:
    if value.kind in _ID:
        return sources.has_numeric_id(number) or sources.has_id(str(number))
    if not (value.is_required or value.kind in _AMOUNT):
        return True  # A setting, such as a timeout.
    choices = value.schema.get("maximum", float("inf")) - value.schema.get("minimum", 0)
    if value.kind not in _AMOUNT and choices <= _FEW_CHOICES:
        return True  # A scale, such as a priority from 1 to 5, is as good as an enum.
    if number == 1 and _COUNT.intersection(words_of(value.name)):
        return True  # "Order a lamp."
    if number == 0 and value.kind not in _AMOUNT:
        return True  # "Mute it."
    described = words_of(f"{value.name} {value.schema.get('description', '')}")
    if _UNITS.intersection(described) and sources.has_in_another_unit(number):
        return True
    return sources.implies_number(number)


def _is_grounded_text(value: _Value, text: str, sources: Sources) -> bool:
    kind = value.kind
    if kind in _FREE_TEXT or "\n" in text or len(text) > _LONGEST_ID:
        return True
    names_a_thing = kind in _ID | _ID_IF_SHORT | _ADDRESS | _DATE | _AMOUNT or value.name == "to"
    if not text:
        return not (names_a_thing and value.is_required)
    if (
        text.isascii()
        and set(words_of(text)) <= set(words_of(value.name))
        and not re.search(r"\d", text)
    ):
        return not names_a_thing  # "order_id" is no order's id, though the schema has that word.
    if sources.has_id(text):
        return True
    if addresses := _EMAIL.findall(text):
        return all(map(sources.has_text, addresses))
    if ISO_DATE.match(text) or _TIME.match(text):
        return _is_grounded_moment(text, sources)
    if kind not in _ID and re.fullmatch(r"\+?[\d ()-]{7,}", text):
        return sources.has_digits(re.sub(r"\D", "", text))
    if number := _NUMBER.fullmatch(text):
        is_id = kind in _ID | _ID_IF_SHORT
        return (
            sources.has_numeric_id(float(number[1]))
            if is_id
            else _is_grounded_number(value, float(number[1]), sources)
        )
    if kind in _ID or _PLACEHOLDER.fullmatch(text) or _LIKE_AN_ID.fullmatch(text):
        return False
    if "://" in text:
        return sources.has_text(re.sub(r"^\w+://(?:www\.)?|/$", "", text))
    if kind in _ADDRESS or value.schema.get("format") in ("email", "uri"):
        return all(map(sources.has_text, re.findall(r"\w+", text)))
    if kind in _DATE:  # Written in words, as in "4 May" or "3 pm".
        parts = re.findall(r"[^\W\d]{3,}|\d+", text.lower())
        return any(
            part[:3] in sources.said.lower() or sources.has_text(part) for part in parts
        ) and all(
            part.lstrip("0") in sources.said or sources.has_number(int(part))
            for part in parts
            if part.isdecimal()
        )
    if kind in _ID_IF_SHORT and (kind != "code" or re.fullmatch(r"\S*\d\S*", text)):
        return any(map(sources.has_text, text.split()))
    return True


def _is_grounded_moment(text: str, sources: Sources) -> bool:
    """A date, a time of day, or both. The start and the end of a day need no source."""
    if found := ISO_DATE.match(text):
        try:
            day = date(*map(int, found.groups()))
        except ValueError:
            return False
        if not sources.implies_date(day):
            return False
    clock = _TIME.search(text)
    if clock is None or (found and clock[0] in ("00:00", "23:59")):
        return True
    return sources.implies_time(int(clock[1]), int(clock[2]))
