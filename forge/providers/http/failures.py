"""Turning server errors into Forge's errors. Their wording changes, so matching is loose."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from attrs import field, frozen

from forge._support.logs import log
from forge.errors import (
    AuthenticationError,
    ConstraintError,
    ContextOverflowError,
    ModelNotFoundError,
    ProviderError,
)
from forge.providers.http.wire import Json, count, dig, merged

_SHOWN = 300
_OVERFLOW = (
    r"exceed_context_size|context_length_exceeded|maximum context length|prompt is too long"
    r"|exceeds? the (available context|context (window|length)|maximum number of tokens)"
    r"|longer than the (context|maximum model) length|exceed context limit|request_too_large"
    r"|trying to keep the first|n_keep.*n_ctx|reached context length"
    r"|tokens \+ .max_new_tokens. must be"
)
# LM Studio's word for an overflow. With code 500 it is llama-server's, whose slots share a cache.
_FULL = r"context size has been exceeded"
_BAD_KEY = r"api[ _]key.{0,12}(not valid|invalid|expired)|invalid_api_key|authentication_error"
_NO_MODEL = (
    r"model_not_found|not_found_error model:|no models? (is |are )?loaded|(invalid|unknown) model"
    r"|\bmodels?\b.{0,200}(not found|does not exist)"
)
_NO_CREDIT = (
    r"insufficient_quota|credit.balance|(spend|usage)[ _]limit|billing_error|exceeded your credit"
)
_CONSTRAINT = (
    r"grammar|schema|\bformat\b|response_format|structured.output|guided|failed to parse input"
)
_PER_MINUTE = r"per min|\btpm\b|rate_limit"
_NO_TOOLS = r"does not support tools|--jinja|enable-auto-tool-choice|calling is not enabled"
# Bad input and lasting states that llama-server and Ollama report as 500.
_HOPELESS = r"parse tool call arguments|parse_error|jinja|more system memory|unable to load model"
_UNSUPPORTED = (
    r"unsupported|not (be )?(support|allow|permit|enabled|accept)|deprecated|unknown|unrecognized"
    r"|must be verified|too large|invalid think value"
)
# An error inside a stream has no status of its own, so its type stands for one.
_STATUS_OF_TYPE = {
    "invalid_": 400,
    "permission_": 403,
    "not_found": 404,
    "rate_limit": 429,
    "overloaded": 529,
}


def error_in(event: Json) -> Any:
    """The error that an event carries under status 200, if any."""
    if event.get("type") == "error" or event.get("object") == "error":
        return event.get("error") or event
    return event.get("error") or dig(event.get("response"), "error")


def withheld(reason: object) -> ProviderError:
    message = f"The provider withheld the reply ({str(reason)[:40]!r}). Reword the request."
    return ProviderError(message, retryable=False)


class ServerError(Exception):
    """A server's own account of a failure. It may hold secrets, so it is never shown as it is."""

    def __init__(self, error: Any, status: int | None, headers: Mapping[str, str]) -> None:
        super().__init__()
        self.error = error
        self.headers = headers
        self.message = str(dig(error, "message") or dig(error, "detail") or error or "no reason")
        labels = (dig(error, key) for key in ("code", "param", "status", "type"))
        self._text = " ".join([*(str(x) for x in labels if x), self.message[:4000]]).lower()
        implied = next((s for name, s in _STATUS_OF_TYPE.items() if name in self._text), 500)
        code = count(error, "code")
        self.status = status or (code if 400 <= code < 600 else implied)

    @classmethod
    def of_reply(cls, body: bytes, status: int, headers: Mapping[str, str]) -> ServerError:
        try:
            error = json.loads(body)
        except (ValueError, RecursionError):
            error = re.sub(r"<[^<>]*>", " ", body.decode("utf-8", "replace")).strip()
        if isinstance(error, list) and error:
            error = error[0]
        return cls(dig(error, "error") or error, status, headers)

    def says(self, pattern: str) -> bool:
        return re.search(pattern, self._text, re.DOTALL) is not None

    @property
    def is_overflow(self) -> bool:
        """Groq answers 413 also to a request that fits the window, and not a minute's allowance."""
        if self.says(_FULL):
            return count(self.error, "code") != 500
        return (self.status == 413 or self.says(_OVERFLOW)) and not self.says(_PER_MINUTE)

    @property
    def excess_per_minute(self) -> int:
        """By how many tokens this one request is larger than a minute's whole allowance."""
        sizes = re.search(r"limit:? (\d{1,12}), requested:? (\d{1,12})", self._text)
        return max(int(sizes[2]) - int(sizes[1]), 0) if sizes and self.says(_PER_MINUTE) else 0

    @property
    def retry_after(self) -> float | None:
        details = dig(self.error, "details")
        delays = [dig(d, "retryDelay") for d in details] if isinstance(details, list) else []
        hints = [(self.headers.get("retry-after-ms"), 0.001), (self.headers.get("retry-after"), 1)]
        for hint, unit in [*hints, *((delay, 1) for delay in delays)]:
            if number := re.fullmatch(r"(\d+(?:\.\d+)?)s?", str(hint)):
                return float(number[1]) * unit
        from email.utils import mktime_tz, parsedate_tz

        try:
            date = parsedate_tz(self.headers.get("retry-after", ""))
            return max(0.0, mktime_tz(date) - time.time()) if date else None
        except (ValueError, OverflowError):
            return None


class RefusedParameters:
    """Parameters that a model has refused. No table of what each model accepts stays true.

    `optional` has the dotted path of each field that a request can do without, and a pattern for
    the words by which a server names it.
    """

    def __init__(self, optional: Mapping[str, str]) -> None:
        self._optional = optional
        self._refused: dict[str, Any] = {}

    def learn(self, server_error: ServerError, sent: Json) -> bool:
        """Whether the request is worth repeating with one field fewer."""
        if server_error.status in (400, 422) and server_error.says(_UNSUPPORTED):
            for name, words in self._optional.items():
                value = dig(sent, *name.split("."))
                if value is not None and server_error.says(words):
                    log("parameter_refused", parameter=name)
                    self._refused[name] = value
                    return True
        return False

    def __contains__(self, name: str) -> bool:
        return name in self._refused

    def without(self, fields: Json) -> Json:
        for name, value in list(self._refused.items()):
            path = name.split(".")
            sent = dig(fields, *path)
            # A token limit shrinks a little at each step, and would be refused at each.
            if sent == value or (type(sent) is type(value) is int and sent > value // 2):
                removal: Any = None
                for key in reversed(path):
                    removal = {key: removal}
                fields = merged(fields, removal)
        return fields


@frozen(kw_only=True)
class ErrorExplainer:
    """Words one server's complaints for the user."""

    server: str
    no_model: str
    key_variable: str
    secrets: Sequence[str] = field(repr=False)

    def explain(self, server_error: ServerError, *, constrained: bool = False) -> ProviderError:
        kind, fix, retryable = self._diagnose(server_error, constrained)
        said = self.quote(server_error.message).rstrip(".")
        return kind(
            f"{self.server} answered {server_error.status}: {said}. {fix}",
            status=server_error.status,
            retryable=retryable,
            retry_after=server_error.retry_after,
        )

    def quote(self, text: str) -> str:
        """A server's text on one short line, with no secret and no control character."""
        for secret in filter(None, self.secrets):
            # A placeholder key such as "x" is hidden as a word, and not inside every other.
            edge = r"\b" if len(secret) < 8 and secret.isalnum() else ""
            text = re.sub(edge + re.escape(secret) + edge, "***", text)
        line = " ".join("".join(c if c.isprintable() else " " for c in text[:4000]).split())
        return line if len(line) <= _SHOWN else line[:_SHOWN] + "…"

    def _diagnose(
        self, server_error: ServerError, constrained: bool
    ) -> tuple[type[ProviderError], str, bool | None]:
        status = server_error.status
        says = server_error.says
        if status < 400:
            return ProviderError, "Redirects are not followed: give the final base_url.", False
        if server_error.excess_per_minute or (status == 413 and says(_PER_MINUTE)):
            fix = "That limit is the account's: set context_window below it, or have it raised."
            return ProviderError, fix, False
        if server_error.is_overflow:
            fix = "Shorten the prompt, or set context_window to what the server really has."
            return ContextOverflowError, fix, False
        if status == 402 or says(_NO_CREDIT):
            return ProviderError, "Check the account's credit and spending limit.", False
        if status in (401, 403) or says(_BAD_KEY):
            return AuthenticationError, f"Check {self.key_variable} or api_key.", False
        if says(_NO_TOOLS):
            return ProviderError, 'Call tools through text: protocol="xml" or "json".', False
        if constrained and status in (400, 422, 500, 501) and says(_CONSTRAINT):
            return ConstraintError, "Pass constrain=False to send no constraint.", False
        if status not in (429, 503) and says(_NO_MODEL):
            return ModelNotFoundError, self.no_model, False
        if status in (404, 405):
            return ProviderError, "Check base_url and the model's prefix.", None
        if says(_HOPELESS):
            return ProviderError, "Check the model and the server's log.", False
        told = {"true": True, "false": False}.get(server_error.headers.get("x-should-retry", ""))
        if status in (408, 409, 429) or status >= 500:
            return ProviderError, "Try again later.", told
        return ProviderError, "Check the provider's settings and options.", told
