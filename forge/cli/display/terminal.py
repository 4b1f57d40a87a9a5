"""Terminal input and output. Text from a model, tool or file cannot control the terminal."""

import contextlib
import io
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

# Control characters, the marks that reorder or break a line, and what no encoding can write.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with whatever could steer a terminal spelt out, as in "\\x1b"."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    line = " ".join(printable(text[: width * 20]).split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def show(text: str) -> None:
    """Print what the user asked for."""
    print(printable(text), flush=True)


def tell(text: str) -> None:
    """Print a remark, which stays out of a pipe."""
    print(printable(text), file=sys.stderr, flush=True)


def complain(message: str) -> None:
    tell(f"Error: {message}")


def show_table(
    heading: Sequence[str], rows: Iterable[Sequence[object]], write: Callable[[str], None] = show
) -> None:
    """One row a line and nothing wrapped, so that ids can be copied and lines searched."""
    table = [heading, *([one_line(str(cell), 100) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        write("  ".join(map(str.ljust, row, widths)).rstrip())


def tolerate_any_text() -> None:
    """A character that the terminal's encoding lacks must not cost the user the answer."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if isinstance(sys.stdin, io.TextIOWrapper):
        with contextlib.suppress(io.UnsupportedOperation):  # The host program has read from it.
            sys.stdin.reconfigure(errors="replace")


def someone_is_there() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def read_line(prompt: str) -> str:
    """Raises `EOFError` or `KeyboardInterrupt`.

    This holds up the event loop on purpose. A read on another thread cannot be interrupted, and
    would take the line that is typed after Ctrl-C.
    """
    if not sys.stdout.isatty() or not someone_is_there():
        print(prompt if someone_is_there() else "", end="", file=sys.stderr, flush=True)
        prompt = ""
    with on_signal(signal.SIGINT, signal.default_int_handler):
        return input(prompt)


@contextlib.contextmanager
def on_signal(number: int, handler: Callable[..., Any]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)
