"""Fuzz the parser: `pip install atheris`, then `python -m tests.protocol.fuzz -max_total_time=600`.

Other arguments go to libFuzzer. Add what it finds to FOUND in test_any_text.py.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["forge.protocol"]):
    from tests.protocol.invariants import check_reply, check_value
    from tests.protocol.reading import CASES, FRAGMENTS


def decode(data):
    """A byte that is not UTF-8 stands for a whole token, which mutation would rarely spell."""
    return "".join(
        FRAGMENTS[ord(char) % len(FRAGMENTS)] if "\udc80" <= char <= "\udcff" else char
        for char in data.decode(errors="surrogateescape")
    )


def run(data):
    flags, text = data[0] if data else 0, decode(data[1:])
    settings = (1 + flags % 16, "length" if flags & 16 else "stop", bool(flags & 32))
    try:
        check_reply(text, *settings)
        if flags & 64:
            check_value(text)
    except Exception:
        print(f"\nFailed on {text!r} with {settings}", file=sys.stderr)
        raise


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as seeds:
        for case in CASES:
            Path(seeds, case["id"]).write_bytes(b"G" + case["completion"].encode())
        atheris.Setup([*sys.argv, "-max_len=600", "-timeout=10", seeds], run)
        atheris.Fuzz()
