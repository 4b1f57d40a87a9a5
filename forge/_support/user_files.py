"""Files that users write: reading any editor's encoding, errors with line numbers, atomic saves."""

from __future__ import annotations

import io
import json
import math
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import yaml
from attrs import evolve, field, frozen

from forge._support.descriptors import open_to_read
from forge._support.encoding import Encoding
from forge._support.suggestions import choices
from forge.errors import ConfigError

LONGEST_TEXT = 32 << 20
"""The most bytes of a file or stream that is read whole."""

_LONGEST_PIPE = 256 << 20
_MOST_FROM_ALIASES = 1_000_000
# Finding the lines takes seconds a megabyte, and ~/.claude.json grows to many.
_LONGEST_JSON_WITH_LINES = 100_000
_KINDS = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a mapping of names to values",
}
_TRUE_WORDS = ("true", "yes", "on", "1")
_FALSE_WORDS = ("false", "no", "off", "0")
_YAML_ADVICE = {
    "mapping values are not allowed": "Put quotes round a value that holds ': ' or ends in ':'.",
    "its aliases": "Use fewer aliases, and do not put one inside the value that it refers to.",
    "'\\t'": "Indent with spaces, not tabs.",
    "cannot start any token": "Put quotes round the value.",
    "unhashable key": "Put quotes round a value that starts with {{.",
    "but found '<scalar>'": "Put quotes round the whole value, if it starts with {, [ or a quote.",
    "could not find expected ':'": "Start a list's item with '- ', and indent a value's lines.",
}
# Each matches strings too, so that what is inside one is passed over.
_JSON_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_JSON_EXTRAS = {
    "comment": _JSON_STRING + r"|//.*|/\*(?s:.*?)(?:\*/|\Z)",
    "comma before } or ]": _JSON_STRING + r"|,(?=\s*[]}])",
}


def decode(data: bytes, source: str) -> str:
    """The text in some bytes, with no byte-order mark and with every line ending as "\\n"."""
    with _faults(source, "read"):
        return _as_text(io.BytesIO(data)).read()


def read_stream(raw: IO[bytes], source: str) -> str:
    """All the text of a stream, decoded as by `decode`. One that is too long is refused."""
    return decode(stream_bytes(raw, source), source)


def stream_bytes(raw: IO[bytes], source: str) -> bytes:
    with _faults(source, "read"):
        return _bounded(raw, source, LONGEST_TEXT)


def read_text(path: Path) -> str:
    with _faults(str(path), "read"), open_to_read(path) as raw:
        return read_stream(raw, str(path))


def read_bytes(path: Path, limit: int) -> bytes:
    with _faults(str(path), "read"), open_to_read(path) as raw:
        return _bounded(raw, str(path), limit)


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    """The lines of a file, decoded as by `decode`, in flat memory unless it is a pipe."""

    def lines(raw: IO[bytes]) -> Iterator[str]:
        with _faults(str(path), "read"):
            if not stat.S_ISREG(os.fstat(raw.fileno()).st_mode):
                raw = io.BytesIO(_bounded(raw, str(path), _LONGEST_PIPE))
            yield from _as_text(raw)

    with ExitStack() as stack:
        with _faults(str(path), "read"):
            raw = stack.enter_context(open_to_read(path))
        yield lines(raw)


def too_long(source: str, limit: int = LONGEST_TEXT) -> ConfigError:
    return ConfigError(
        f"Cannot read {source}: it is over the limit of {limit >> 20} MiB. "
        "Give a part of it, or save it as a file and give its name."
    )


def write_atomically(path: Path, text: str | Iterable[str]) -> None:
    """Replace a file whole or not at all. A new file is private; a link and a mode are kept."""
    with _faults(str(path), "write"):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.writelines([text] if isinstance(text, str) else text)
                file.flush()
                os.fsync(descriptor)
            if target.exists():
                shutil.copymode(target, temporary)
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)


@frozen
class Entry:
    """A value in a YAML or JSON file, which knows where it was written."""

    value: Any
    source: str
    line: int = 1
    name: str = "the file"
    _node: yaml.Node | None = field(default=None, repr=False, eq=False)

    def fault(self, message: str) -> ConfigError:
        """A value with no source was given on the command line."""
        return ConfigError(f"{self.source}:{self.line}: {message}" if self.source else message)

    def expect(self, *kinds: type) -> Any:
        """The value, if it is of one of these types."""
        if type(self.value) not in kinds:
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            raise self.fault(f"{self.name} must be {wanted}, not {self.value!r:.60}.")
        return self.value

    def truth(self) -> bool:
        """The value as a switch, in any of the words that people write for true and false."""
        word = str(self.value).strip().lower()
        if word in _TRUE_WORDS + _FALSE_WORDS:
            return word in _TRUE_WORDS
        return bool(self.expect(bool))

    def number(self, *, zero: bool = False) -> float:
        """The value as a number above 0, or with `zero` from 0 up. It may be written as text."""
        try:
            value = float(str(self.value))
        except ValueError:
            value = math.nan
        if not (0 < value < math.inf or (zero and value == 0)):
            bound = "from 0 up" if zero else "above 0"
            raise self.fault(f"{self.name} must be a number {bound}, not {self.value!r:.60}.")
        return value

    def fields(self, known: Iterable[str] | None = None) -> dict[str, Entry]:
        """A mapping's entries, of which an empty value has none. Others than `known` are faults."""
        values = {} if self.value is None else self.expect(dict)
        pairs = self._node.value if isinstance(self._node, yaml.MappingNode) else ()
        places = {key.value: (key.start_mark.line + 1, node) for key, node in pairs}
        entries = {}
        for key, value in values.items():
            line, node = places.get(str(key), (self.line, None))
            entries[str(key)] = Entry(value, self.source, line, str(key), node)
        names = list(entries if known is None else known)
        for name, entry in entries.items():
            if name not in names:
                raise entry.fault(f"unknown name {name!r}. {choices(name, names)}")
        return entries

    def elements(self) -> list[Entry]:
        """A list's entries, of which an empty value has none."""
        values = [] if self.value is None else self.expect(list)
        nodes = self._node.value if isinstance(self._node, yaml.SequenceNode) else ()
        places = [(node.start_mark.line + 1, node) for node in nodes]
        return [
            Entry(value, self.source, line, f"each item of {self.name}", node)
            for value, (line, node) in zip(
                values, places or [(self.line, None)] * len(values), strict=True
            )
        ]


def parse_yaml(text: str, source: str, *, first_line: int = 1) -> Entry:
    """`first_line` is where the text starts in its file, as front matter does on line 2."""
    # Text that is copied from a web page or a chat brings its fence and its no-break spaces.
    text = re.sub(r"(?s)\A(\s*)```\w* *(\n.*\n)```\s*\Z", r"\1\2", text)
    text = re.sub(r"(?m)^[ \xa0-]*([\w.-]+:[ \xa0]+)?", lambda m: m[0].replace("\xa0", " "), text)
    text = "\n" * (first_line - 1) + text
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        if node is not None and _expanded_size(node, {}) > 2 * len(text) + _MOST_FROM_ALIASES:
            problem = f"its aliases (*name) stand for over {_MOST_FROM_ALIASES:,} characters"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
        value = None if node is None else loader.construct_document(node)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        problem = str(error.problem)
        advice = next((text for sign, text in _YAML_ADVICE.items() if sign in problem), "")
        place = Entry(None, source, mark.line + 1 if mark else first_line)
        raise place.fault(f"not valid YAML: {problem}. {advice}".strip()) from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise ConfigError(f"{source}: not valid YAML: {str(error).splitlines()[0]}.") from None
    return Entry(value, source, first_line, node=node)


def read_yaml(path: Path) -> Entry:
    return parse_yaml(read_text(path), str(path))


def read_json(path: Path, *, comments: bool = False) -> Entry:
    """`comments` allows those and trailing commas, as VS Code does. A rewrite would lose them."""
    text = read_text(path)
    for extra, pattern in _JSON_EXTRAS.items():
        stripped = re.sub(pattern, lambda found: found[1] or re.sub(".", " ", found[0]), text)
        if stripped != text and not comments:
            first = next(at for at, kept in enumerate(stripped) if kept != text[at])
            line = text.count("\n", 0, first) + 1
            raise ConfigError(f"{path}:{line}: not valid JSON: it has a {extra}. Delete that.")
        text = stripped
    try:
        value = json.loads(text) if text.strip() else None
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise ConfigError(f"{path}:{error.lineno}: not valid JSON: {cause}.") from None
    except (ValueError, RecursionError):
        raise ConfigError(
            f"{path}: the JSON has a number that is too long, or is nested too deeply."
        ) from None
    if len(text) > _LONGEST_JSON_WITH_LINES:
        return Entry(value, str(path))
    try:  # JSON is nearly always YAML too, and only that parser knows the lines.
        return evolve(parse_yaml(text.replace("\t", " "), str(path)), value=value)
    except ConfigError:
        return Entry(value, str(path))


def update_yaml(path: Path, key: str, value: Any) -> None:
    """Set one top-level key, or remove it with None. The other lines stay, comments included."""
    text = read_text(path) if path.exists() else ""
    document = parse_yaml(text, str(path))
    entries = document.fields()
    wanted = {name: entry.value for name, entry in entries.items()} | {key: value}
    if value is None:
        del wanted[key]

    lines = [f"{line}\n" for line in text.splitlines()]
    start = entries[key].line - 1 if key in entries else len(lines)
    end = min((e.line - 1 for e in entries.values() if e.line - 1 > start), default=len(lines))
    while end > start + 1 and (lines[end - 1].startswith("#") or not lines[end - 1].strip()):
        end -= 1
    lines[start:end] = [] if value is None else [dump_yaml({key: value})]
    try:
        kept = (parse_yaml("".join(lines), str(path)).value or {}) == wanted
    except ConfigError:  # A layout that cannot be edited by line, such as one in braces.
        kept = False
    write_atomically(path, "".join(lines) if kept else dump_yaml(wanted))


def dump_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """Text of several lines is written as a block, as a person would write it."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """PyYAML lets the last of two equal keys win, which would drop a setting in silence."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"{key.value!r} is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return node


def _expanded_size(node: yaml.Node, known: dict[yaml.Node, float]) -> float:
    """About the characters that a node would take with its aliases written out."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if node not in known:
        known[node] = math.inf  # If it is met again on the way down, it holds itself.
        parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[node] = 1.0 + sum(_expanded_size(part, known) for part in parts)
    return known[node]


def _as_text(raw: IO[bytes]) -> IO[str]:
    encoding = Encoding.of_whole_file(raw)
    if encoding is None:
        raise UnicodeError("The file is binary.")
    raw.seek(len(encoding.bom))
    return io.TextIOWrapper(raw, encoding=encoding.name, errors=encoding.reading_errors)


def _bounded(raw: IO[bytes], source: str, limit: int) -> bytes:
    data = io.BytesIO()
    while block := raw.read(1 << 16):
        data.write(block)
        if data.tell() > limit:
            raise too_long(source, limit)
    return data.getvalue()


@contextmanager
def _faults(source: str, verb: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise ConfigError(f"Cannot {verb} {source}: it is not text in UTF-8 or UTF-16.") from None
    except OSError as error:
        raise ConfigError(f"Cannot {verb} {source}: {error.strerror or error}.") from None
