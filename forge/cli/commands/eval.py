"""`forge eval`."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import attrs
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from typer import Argument, Exit, Option

from forge import ConfigError, DefaultAgent, __version__
from forge._support.home import data_dir
from forge.cli import exits
from forge.cli.display.terminal import one_line, show, show_table, tell
from forge.cli.flags.groups import with_flag_groups
from forge.cli.flags.models import ModelChoice, ModelFlags
from forge.cli.setup.config import load_config
from forge.evals.baseline import run_baseline
from forge.evals.cache import CachedProvider
from forge.evals.case import Case, Half
from forge.evals.coding import Chore, run_chore
from forge.evals.runner import Outcome, ResultsFile, holds_results, run_case, run_cases
from forge.evals.suites import fingerprint, load_suite
from forge.evals.summary import HEADING, summarise_by_kind


@with_flag_groups
def command(
    model: ModelFlags,
    suite: Annotated[
        str,
        Argument(
            metavar="[SUITE]",
            help="The cases to run: tasks, coding, bfcl, bfcl:simple or a JSONL file.",
        ),
    ] = "tasks",
    bfcl_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="The unpacked bfcl-eval wheel.")
    ] = None,
    half: Annotated[
        Half | None,
        Option(
            help="Which half of the cases to run. Default: report, or all for a file of your own."
        ),
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, metavar="N", help="Run N cases, spread over all kinds.")
    ] = None,
    results: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where outcomes are kept. Default: in Forge's data folder."),
    ] = None,
    baseline: Annotated[
        bool, Option("--baseline", help="Run a plain loop in the model's own format, not Forge.")
    ] = False,
    no_cache: Annotated[
        bool, Option("--no-cache", help="Neither reuse nor keep the model's greedy replies.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not a table.")] = False,
) -> None:
    """Measure how well a model calls tools. Run it again to go on after an interruption."""
    flagged = model.settings
    if baseline and (flagged.protocol or flagged.constrain or flagged.coach):
        raise ConfigError("--baseline has no protocol, constraint or coaching. Drop those flags.")
    cases = load_suite(suite, bfcl_dir, half, limit)
    if baseline and isinstance(cases[0], Chore):
        raise ConfigError("The suite coding has no baseline, as it measures Forge's own tools.")
    choice = model.choose(load_config())
    settings = _settings(choice, suite, cases, baseline)
    if suite == "tasks":
        first_cases = load_suite("tasks:v1", None, half, limit)
        first_settings = _settings(choice, "tasks:v1", first_cases, baseline)
        if results and holds_results(results, first_settings):
            tell(
                f"{results} holds results of the earlier suite, tasks:v1, so this run uses that "
                "suite."
            )
            suite = "tasks:v1"
            cases = first_cases
            settings = first_settings
        elif not results and _default_path(first_settings).exists():
            tell("Your results of the earlier suite are kept. Name the suite tasks:v1 to see them.")
    journal = ResultsFile(results or _default_path(settings), settings)
    tell(f"Outcomes are kept in {journal.path}. Delete it to start over.")
    try:
        outcomes = asyncio.run(_run(cases, choice, journal, baseline, cache=not no_cache))
    except KeyboardInterrupt:
        tell("Interrupted. Run the same command to go on.")
        raise Exit(exits.Exit.CANCELLED) from None
    summaries = summarise_by_kind(outcomes)
    if as_json:
        by_kind = {kind: attrs.asdict(summary) for kind, summary in summaries.items()}
        report = {"model": choice.name, "suite": suite, "baseline": baseline, "results": by_kind}
        show(json.dumps(report, indent=2))
    else:
        show_table(("kind", *HEADING), [(kind, *s.row()) for kind, s in summaries.items()])
    if cached := summaries["all"].cached_calls:
        tell(
            f"Model calls answered from the cache: {cached}. "
            "The times shown include what they originally took."
        )


def _settings(
    choice: ModelChoice, suite: str, cases: Sequence[Case], baseline: bool
) -> dict[str, Any]:
    """The first line of the results. Old files must match it, so new keys appear only if used."""
    settings = _in_header(choice) | {"forge": __version__}
    # That was the first suite's name when it was stored. The fingerprint tells the two apart.
    settings["suite"] = "tasks" if suite == "tasks:v1" else suite
    settings["cases"] = fingerprint(cases)
    if baseline:
        settings["baseline"] = True
    return settings


def _in_header(choice: ModelChoice) -> dict[str, Any]:
    """As format 1 has it. A later setting is there only if it is set, so older files still fit."""
    options = choice.provider_options()
    if options["max_tokens"] is None:
        del options["max_tokens"]
    chosen = {key: value for key, value in choice.settings.chosen().items() if key not in options}
    unset = {"protocol": "auto", "constrain": "auto", "coach": None}
    return {"name": choice.name, **unset, **chosen, "settings": options}


def _default_path(settings: Mapping[str, Any]) -> Path:
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
    return data_dir() / "evals" / f"{digest[:12]}.jsonl"


async def _run(
    cases: Sequence[Case], choice: ModelChoice, journal: ResultsFile, baseline: bool, *, cache: bool
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    console = Console(stderr=True)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    async with choice.opened() as uncached:
        provider = CachedProvider(uncached, enabled=cache)
        make_agent = partial(DefaultAgent, provider, **choice.settings.chosen())
        run: Callable[[Any], Awaitable[Outcome]] = partial(run_case, make_agent=make_agent)
        if baseline:
            run = partial(run_baseline, provider=provider)
        elif isinstance(cases[0], Chore):
            run = partial(run_chore, provider=provider, settings=choice.settings)
        with bar:
            task = bar.add_task("Cases", total=len(cases))
            async for outcome in run_cases(cases, run, journal):
                outcomes.append(outcome)
                line = one_line(f"{outcome.id}: {outcome.fault or 'solved'}", 100)
                console.out(line, highlight=False)
                bar.advance(task)
    return outcomes
