"""`forge batch`."""

import os
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from attrs import frozen
from typer import Argument, Option

from forge._support.extras import require_extra
from forge.agentfiles.checking import open_names
from forge.agentfiles.run.file_run import needs_prompt
from forge.batch import Task
from forge.batch.files import names_files
from forge.batch.ledger import Ledger, open_ledger
from forge.batch.running import DEFAULT_CONCURRENCY, BatchStoppedError, run_in_process
from forge.batch.tasks import TaskForm
from forge.cli.display.batch_progress import Unattended, counted, showing, summary_line
from forge.cli.exits import Exit
from forge.cli.flags.groups import with_flag_groups
from forge.cli.flags.output_schema import OutputSchema, read_schema
from forge.cli.setup.assembly import AgentFlags, assemble
from forge.cli.setup.config import Config, load_config
from forge.cli.setup.conversations import open_history
from forge.cli.setup.jobs import Job, batch_team, run_task
from forge.cli.setup.team import Team, split_agents
from forge.cli.signals import run_to_the_end
from forge.errors import ConfigError
from forge.messages import Reason, Result

if TYPE_CHECKING:
    from forge.batch.submitter import Submitter


@frozen(kw_only=True)
class TemporalFlags:
    temporal: Annotated[
        str | None, Option(metavar="ADDRESS", help="Have this Temporal server's workers do it.")
    ] = None
    queue: Annotated[str, Option(metavar="NAME", help="The workers' task queue.")] = "forge"
    worker_timeout: Annotated[
        float,
        Option(
            min=3,
            metavar="S",
            help="Give a worker's tasks to another after it is silent for this many seconds.",
        ),
    ] = 30
    cancel: Annotated[bool, Option("--cancel", help="Stop the batch's tasks on Temporal.")] = False


@with_flag_groups
def command(
    agent_flags: AgentFlags,
    remote: TemporalFlags,
    words: Annotated[list[str], Argument(metavar="[+AGENT]... TASKS", show_default=False)],
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="FILE", help="The file for the results: .jsonl, .csv or .tsv."
        ),
    ],
    prompt: Annotated[
        str | None,
        Option(
            metavar="TEMPLATE",
            help="A template that makes a task from a row's columns, such as: Sum up {{ text }}",
        ),
    ] = None,
    concurrency: Annotated[
        int | None,
        Option(
            min=1,
            max=10_000,
            metavar="N",
            help="How many tasks to run at once. "
            f"Default: {DEFAULT_CONCURRENCY}, or what the workers can take.",
        ),
    ] = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Also redo the tasks whose result is a failure.")
    ] = False,
    output_schema: OutputSchema = None,
    history: Annotated[
        bool | None, Option(help="Store the conversations. Default: the history_enabled setting.")
    ] = None,
) -> None:
    """Run an agent on each row or file of TASKS: JSON Lines, CSV, a folder or a quoted pattern.

    A table needs a `prompt` column, or --prompt. Run it again to do only what is missing. Exit
    codes: 0 all succeeded, 1 a task failed or a row is bad, 2 wrong usage, 3 the budget is spent,
    130 interrupted.
    """
    config = load_config()
    schema = read_schema(output_schema)
    prompter = Unattended()
    names, files = split_agents(words)
    if len(files) != 1:
        raise ConfigError(
            "Give one file of tasks, one folder, or one pattern in quotes, as in: "
            "forge batch +agent 'notes/*.txt' -o FILE"
        )
    tasks = Path(os.path.expanduser(files[0]))
    over_data = prompt is not None or names_files(tasks)
    team = batch_team(names, config, over_data=over_data)
    form = TaskForm(
        prompt=prompt, variables=open_names(team[0]), needs_prompt=needs_prompt(team[0])
    )
    job = None
    if remote.temporal is not None:
        require_extra("batch", "temporalio")
        job = Job.of(agent_flags, config, schema, names, over_data=over_data)
        if history is False:
            raise ConfigError(
                "--temporal needs history, because workers resume tasks from it. "
                "Leave out --no-history."
            )
        if agent_flags.permissions.yes or agent_flags.permissions.trust_mcp_code:
            prompter.say(
                "On Temporal each worker decides what is allowed: see forge worker --help."
            )
    elif remote != TemporalFlags():
        raise ConfigError("--queue, --worker-timeout and --cancel need --temporal ADDRESS.")

    with open_ledger(tasks, output, form, retry_failed=retry_failed or remote.cancel) as ledger:
        if job and remote.cancel:
            return run_to_the_end(_cancel(ledger, job, remote, prompter))
        for fault in ledger.summary.bad_rows:
            prompter.say(fault)
        started = time.monotonic()
        try:
            if ledger.summary.missing and job:
                run_to_the_end(_on_temporal(ledger, job, remote, concurrency, prompter))
            elif ledger.summary.missing:
                stored = config.history_enabled if history is None else history
                at_once = concurrency or DEFAULT_CONCURRENCY
                run_to_the_end(
                    _in_process(
                        ledger,
                        agent_flags,
                        config,
                        team,
                        schema,
                        stored,
                        at_once,
                        prompter,
                        over_data,
                    )
                )
            code = Exit.ERROR if ledger.summary.failed or ledger.summary.bad_rows else Exit.OK
        except BatchStoppedError as stop:
            prompter.say(f"{stop} Run the same command to go on.")
            code = Exit.LIMIT
        except KeyboardInterrupt:
            prompter.say(_DETACHED if job else "Interrupted. Run the same command to go on.")
            code = Exit.CANCELLED
        finally:
            prompter.say(summary_line(ledger.summary, time.monotonic() - started))
            if ledger.summary.failed:
                prompter.say(f"The errors are in {output}. Add --retry-failed to redo those tasks.")
    sys.exit(code)


_DETACHED = (
    "The queued tasks keep running. "
    "Run the same command to collect their results, or add --cancel to stop them."
)


async def _in_process(
    ledger: Ledger,
    flags: AgentFlags,
    config: Config,
    team: Team,
    schema: dict[str, Any] | None,
    stored: bool,
    concurrency: int,
    prompter: Unattended,
    over_data: bool,
) -> None:
    async def run(task: Task) -> Result:
        result = await run_task(assembly, task, history, schema, over_data=over_data)
        if result.reason is Reason.BUDGET:  # It is the whole run's, and no fault of this task.
            raise BatchStoppedError(result.text)
        return result

    with open_history() if stored else nullcontext() as history:
        async with assemble(flags, config, prompter, team) as assembly:
            await (await assembly.agent()).aclose()  # A wrong flag fails once, not for each task.
            with showing(ledger, prompter):
                await run_in_process(ledger, run, concurrency)


async def _on_temporal(
    ledger: Ledger, job: Job, remote: TemporalFlags, concurrency: int | None, prompter: Unattended
) -> None:
    submitter = await _submitter(job, remote)
    if not await submitter.has_workers():
        start = f"forge worker --temporal {remote.temporal} --queue {remote.queue}"
        prompter.say(f"No worker is on this queue yet. Start one with: {start}")
    if concurrency is None:
        prompter.say(f"Queueing {counted(ledger.summary.missing, 'task')}.")
        if known := await submitter.queue_all(ledger):
            prompter.say(
                f"An earlier run already queued {known:,} of the tasks, and those keep that run's "
                "flags."
            )
        prompter.say("All tasks are queued. They keep running if you stop this command.")
    with showing(ledger, prompter):
        await (submitter.feed(ledger, concurrency) if concurrency else submitter.collect(ledger))


async def _cancel(ledger: Ledger, job: Job, remote: TemporalFlags, prompter: Unattended) -> None:
    stopped = await (await _submitter(job, remote)).cancel(ledger)
    prompter.say(f"Stopped {counted(stopped, 'task')}. Run again without --cancel to go on.")


async def _submitter(job: Job, remote: TemporalFlags) -> "Submitter":
    from forge.batch.submitter import Submitter  # Needs an extra.
    from forge.batch.workflow import connect

    client = await connect(remote.temporal or "")
    return Submitter(client, remote.queue, job.settings(), remote.worker_timeout)
