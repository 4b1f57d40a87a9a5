"""Globs and .gitignore rules, read as ripgrep reads them, so that both searches agree."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from forge.errors import ToolError

_TOKEN = re.compile(r"(?<![^/])\*\*(?:/|$)|\*+|\\.|\[[!^]?.[^\]]*\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "?": "[^/]"}
_BRACES = {"{": "(?:", ",": "|", "}": ")"}


def matcher(glob: str) -> Callable[[str], bool]:
    """A test for paths. A glob with no "/" matches at any depth, and "!" reverses it."""
    body = glob.removeprefix("!")
    anchored = _anchored(body.replace("./", "/", body.startswith("./")))
    try:
        regex = re.compile(_translate(anchored, brackets_as_text=True))
    except re.error:
        raise ToolError(f"{glob} is not a valid glob. Write one like **/*.py.") from None
    return lambda path: bool(regex.fullmatch(path)) == (body == glob)


class IgnoreRules:
    """The rules of several .gitignore files as one list, relative to one top folder."""

    def __init__(self, lines: Iterable[str] = ()) -> None:
        self.lines = tuple(lines)
        # The last rule that matches decides, so the first alternative is the last rule.
        self._regex = re.compile("|".join(f"({_rule(line)})" for line in reversed(self.lines)))

    def extended(self, folder: str, gitignore: bytes) -> IgnoreRules:
        """With the rules of the .gitignore in `folder`."""
        prefix = "" if folder == "." else re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", folder) + "/"
        added = []
        for line in gitignore.decode("utf-8-sig", "replace").replace("\0", "").splitlines():
            line = line if line.endswith("\\ ") else line.rstrip()
            body = line.removeprefix("!")
            if body.strip("/") and not line.startswith("#"):
                rule = f"{'' if body == line else '!'}/{prefix}{_anchored(body)}"
                try:
                    re.compile(_rule(rule))
                except re.error:  # Git skips a faulty rule too.
                    continue
                added.append(rule)
        return IgnoreRules((*self.lines, *added))

    def ignores(self, path: str, is_directory: bool) -> bool:
        match = self._regex.fullmatch(path + "\0" * is_directory)
        return bool(match and match.lastindex and self.lines[-match.lastindex][0] != "!")


def _rule(line: str) -> str:
    """A regex for paths, in which a folder's ends with NUL."""
    glob = line.removeprefix("!").removeprefix("/")
    return _translate(glob.removesuffix("/")) + ("\0" if glob.endswith("/") else "(?<!\0)\0?")


def _anchored(glob: str) -> str:
    return glob.removeprefix("/") if "/" in glob.removesuffix("/") else f"**/{glob}"


def _translate(glob: str, *, brackets_as_text: bool = False) -> str:
    parts = []
    depth = 0
    for match in _TOKEN.finditer(glob):
        token = match[0]
        if token in _WILDCARDS:
            parts.append(_WILDCARDS[token])
        elif token[0] == "*":
            is_whole_part = token == "**" and glob[: match.start()][-1:] in ("", "/")
            parts.append("(?s:.+)" if is_whole_part else "[^/]*")
        elif token[0] == "[" and len(token) > 1:
            parts.append(_set_or_text(token) if brackets_as_text else _set(token))
        elif token == "{" or (depth and token in _BRACES):
            depth += (token == "{") - (token == "}")
            parts.append(_BRACES[token])
        else:
            parts.append(re.escape(token[-1]))
    return "".join(parts)


def _set(token: str) -> str:
    negated = token[1] in "!^"
    members = re.escape(token[1 + negated : -1]).replace(r"\-", "-")
    return f"[{'^/' * negated}{members}]"


def _set_or_text(token: str) -> str:
    """Web frameworks name folders like [id] and [user-id], and models copy those into globs."""
    try:
        return re.compile(f"(?:{_set(token)}|{re.escape(token)})").pattern
    except re.error:
        return re.escape(token)
