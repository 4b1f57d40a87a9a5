"""Suites by name."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from forge import ConfigError
from forge.evals.bfcl import CATEGORIES, load_bfcl
from forge.evals.case import Case, Half, select
from forge.evals.tasks import load_tasks


def load_suite(
    name: str, bfcl_folder: Path | None = None, half: Half | None = None, limit: int | None = None
) -> Sequence[Case]:
    """`name` is "tasks", "bfcl" with or without ":category,category", or a file's path."""
    if name == "tasks":
        return select(load_tasks(), half or "report", limit)
    kind, _, listed = name.partition(":")
    if kind == "bfcl":
        return _bfcl(listed.split(",") if listed else list(CATEGORIES), bfcl_folder, half, limit)
    if not Path(name).exists():
        raise ConfigError(f"There is no suite or file {name!r}. Use tasks, bfcl or a JSONL file.")
    if cases := select(load_tasks(Path(name)), half or "all", limit):
        return cases
    raise ConfigError(f"{name} has only one task, so it has no such half. Use --half all.")


def fingerprint(cases: Sequence[Case]) -> str:
    """Changes when any case does, so that old outcomes are not taken for new ones."""
    return hashlib.sha256(ascii(cases).encode()).hexdigest()[:16]


def _bfcl(
    names: list[str], folder: Path | None, half: Half | None, limit: int | None
) -> list[Case]:
    """Each category gets an equal share of `limit`."""
    if folder is None:
        raise ConfigError(
            "BFCL's data is not part of Forge. Run 'pip download --no-deps bfcl-eval', unzip the "
            "wheel, and name that folder with --bfcl-dir."
        )
    categories = list(dict.fromkeys(name.strip() for name in names))
    cases: list[Case] = []
    for place, category in enumerate(categories):
        share = None if limit is None else len(range(place, limit, len(categories)))
        cases += select(load_bfcl(folder, category), half or "report", share)
    return cases
