"""`forge eval`."""

import asyncio
import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import attrs
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Argument, Exit, Option

from forge import DefaultAgent, __version__
from forge._support.home import data_dir
from forge.cli import exits
from forge.cli.display.terminal import one_line, show, show_table, tell
from forge.cli.flags.groups import with_flag_groups
from forge.cli.flags.models import ModelChoice, ModelFlags
from forge.cli.setup.config import load_config
from forge.evals.case import Case, Half
from forge.evals.runner import Outcome, ResultsFile, run_cases
from forge.evals.suites import fingerprint, load_suite
from forge.evals.summary import HEADING, summarise_by_kind


@with_flag_groups
def command(
    model: ModelFlags,
    suite: Annotated[
        str,
        Argument(metavar="[SUITE]", help="tasks, bfcl, bfcl:simple,multiple or a JSONL file."),
    ] = "tasks",
    bfcl_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="The unpacked bfcl-eval wheel.")
    ] = None,
    half: Annotated[
        Half | None, Option(help="Default: report, or all for a file of your own.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Run N cases, evenly spaced.")
    ] = None,
    results: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where outcomes are kept. Default: in Forge's data folder."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Measure how well a model calls tools. Run it again to go on after an interruption."""
    cases = load_suite(suite, bfcl_dir, half, limit)
    choice = model.choose(load_config())
    settings = attrs.asdict(choice) | {"forge": __version__}
    settings |= {"suite": suite, "cases": fingerprint(cases)}
    journal = ResultsFile(results or _default_path(settings), settings)
    tell(f"Outcomes are kept in {journal.path}. Delete it to start over.")
    try:
        outcomes = asyncio.run(_run(cases, choice, journal))
    except KeyboardInterrupt:
        tell("Interrupted. Run the same command to go on.")
        raise Exit(exits.Exit.CANCELLED) from None
    summaries = summarise_by_kind(outcomes)
    if as_json:
        by_kind = {kind: attrs.asdict(summary) for kind, summary in summaries.items()}
        show(json.dumps({"model": choice.name, "suite": suite, "results": by_kind}, indent=2))
    else:
        show_table(("kind", *HEADING), [(kind, *s.row()) for kind, s in summaries.items()])


def _default_path(settings: Mapping[str, Any]) -> Path:
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return data_dir() / "evals" / f"{digest[:12]}.jsonl"


async def _run(cases: Sequence[Case], choice: ModelChoice, journal: ResultsFile) -> list[Outcome]:
    outcomes: list[Outcome] = []
    console = Console(stderr=True)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    async with choice.opened() as provider:
        make_agent = partial(DefaultAgent, provider, **choice.options())
        with bar:
            task = bar.add_task("Cases", total=len(cases))
            async for outcome in run_cases(cases, make_agent, journal):
                outcomes.append(outcome)
                line = one_line(f"{outcome.id}: {outcome.fault or 'solved'}", 100)
                console.out(line, highlight=False)
                bar.advance(task)
    return outcomes
