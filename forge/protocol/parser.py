"""Reading calls out of a reply."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from attrs import evolve

from forge.messages import Chunk, Reply, ToolCall
from forge.protocol.catalog import Catalog

_CALL = re.compile(r"<tool>(.*?)</tool>", re.DOTALL)


class ReplyParser:
    """Reads one streamed reply. Once `settled`, no further text can change the outcome."""

    def __init__(self, catalog: Catalog) -> None:
        self.settled = False
        self._catalog = catalog
        self._parts: list[str] = []

    def feed(self, text: str) -> Iterable[Chunk]:
        """Take more of the reply; give the text and reasoning that are now safe to show."""
        self._parts.append(text)
        return ()

    def finish(self, finish_reason: str = "stop") -> Reply:
        text = "".join(self._parts)
        calls = [
            ToolCall(c["tool_name"], c["arguments"]) for c in map(json.loads, _CALL.findall(text))
        ]
        attempts = tuple(evolve(call, error=self._catalog.check(call)) for call in calls)
        return Reply(
            text=_CALL.sub("", text).strip(), attempts=attempts, finish_reason=finish_reason
        )


def parse_reply(text: str, tools: Iterable[Any], finish_reason: str = "stop") -> Reply:
    parser = ReplyParser(Catalog(tools))
    parser.feed(text)
    return parser.finish(finish_reason)
