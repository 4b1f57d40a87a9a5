"""Which tasks have a result and which are still to do, kept on disk so that memory stays flat."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from attrs import Factory, asdict, evolve, frozen

from forge._support.user_files import write_atomically
from forge.batch.files import names_files
from forge.batch.results import GO_ON, ResultRow, append_records, digest, read_records, task_hash
from forge.batch.spreadsheet import SheetRow, delimiter_for, is_spreadsheet, spreadsheet_lines
from forge.batch.tables import WORKBOOKS
from forge.batch.tasks import Task, TaskForm, read_rows
from forge.errors import ConfigError, ForgeError
from forge.messages import Result, Usage, new_id

# Only `batch` is stored. The exclusive lock keeps a second run out, and ends with the process.
_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    PRAGMA temp_store = FILE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS batch (id TEXT NOT NULL);
    COMMIT;
    PRAGMA temp.journal_mode = OFF;
    CREATE TEMP TABLE tasks (line INTEGER PRIMARY KEY, id TEXT UNIQUE, to_do TEXT);
    CREATE TEMP TABLE results (id TEXT PRIMARY KEY, failed, prompt_hash, conversation_id, text);
    CREATE TEMP TABLE input (line INTEGER PRIMARY KEY, cells TEXT, fault TEXT);
"""
_OUTCOMES = """
    SELECT cells, fault, text FROM input LEFT JOIN tasks USING (line) LEFT JOIN results USING (id)
    ORDER BY line
"""
_IN_ORDER = """
    SELECT text FROM results LEFT JOIN tasks USING (id)
    ORDER BY line IS NULL, line, results.rowid
"""


@frozen
class Summary:
    """The totals of a batch.

    `succeeded` and `failed` include the `kept` results of earlier runs. `usage` does not.

    `bad_rows` has a message for each row that is not one of the `tasks`, starting with its line.
    """

    tasks: int = 0
    succeeded: int = 0
    failed: int = 0
    kept: int = 0
    bad_rows: tuple[str, ...] = ()
    usage: Usage = Factory(Usage)

    @property
    def missing(self) -> int:
        return self.tasks - self.succeeded - self.failed


class Ledger:
    """The state of a batch's tasks, made by `open_ledger`.

    `on_record` hears of each result once it is in the file. If the output is a spreadsheet, that
    is the JSON Lines file beside it, from which the spreadsheet is made.
    """

    def __init__(self, db: sqlite3.Connection, output: Path) -> None:
        self.summary = Summary()
        self.on_record: Callable[[ResultRow], None] = lambda _: None
        self._db = db
        self._output = results_file(output)
        self._spreadsheet = output if is_spreadsheet(output) else None
        self._input_has_semicolons = False

    def to_do(self) -> Iterator[Task]:
        """The tasks that had no result when the ledger was opened, in the order of their file."""
        query = "SELECT line, to_do FROM tasks WHERE line > ? AND to_do NOT NULL ORDER BY line"
        line = 0
        while found := self._db.execute(f"{query} LIMIT 1", (line,)).fetchone():
            line = found[0]
            yield Task(**json.loads(found[1]))

    def record(self, task: Task, result: Result) -> None:
        record = ResultRow.of(task, result)
        append_records(self._output, record)
        self._remember(record)
        self._count(failed=record.error is not None, usage=result.usage)
        self.on_record(record)

    def load(self, tasks: Path, form: TaskForm, output: Path, *, retry_failed: bool) -> None:
        # Whoever deletes the output wants new results, and not the stored answers again.
        is_new = not output.exists()
        batch = _batch_id(self._db, anew=is_new)
        for record in read_records(self._output) if self._output.exists() else ():
            if not is_new:  # It is read even so, as a file of anything else must be left alone.
                self._remember(record)
        bad_rows = []
        own = (output, self._output, _state_file(output), Path(f"{_state_file(output)}-journal"))
        for row in read_rows(tasks, form, ignored=own):
            task = row.task
            fault = (
                task if isinstance(task, str) else self._admit(row.line, task, batch, retry_failed)
            )
            if fault:
                bad_rows.append(f"{row.place}: {fault}")
            if self._spreadsheet:
                self._input_has_semicolons |= row.delimiter == ";"
                values = (row.line, json.dumps(row.cells), json.dumps(fault))
                self._db.execute("INSERT INTO input VALUES (?, ?, ?)", values)
        if not self.summary.tasks:
            nothing = "no files. Check the name" if names_files(tasks) else "no tasks. Add a row"
            raise ConfigError(bad_rows[0] if bad_rows else f"{tasks} has {nothing}.")
        self.summary = evolve(self.summary, bad_rows=tuple(bad_rows))

    def rewrite(self) -> None:
        """Leave one whole line for each id, in the order of the tasks."""
        append_records(self._output)  # Left to `write_atomically`, a new file would be private.
        try:
            write_atomically(self._output, (f"{text}\n" for (text,) in self._db.execute(_IN_ORDER)))
            if sheet := self._spreadsheet:
                append_records(sheet)
                delimiter = delimiter_for(sheet, self._input_has_semicolons)
                write_atomically(sheet, spreadsheet_lines(self._outcomes, delimiter))
        except ConfigError as error:  # A full disk is not wrong usage.
            raise ForgeError(f"{error} {GO_ON}") from None

    def _outcomes(self) -> Iterator[SheetRow]:
        for cells, fault, result in self._db.execute(_OUTCOMES):
            yield SheetRow(json.loads(cells), result and json.loads(result), json.loads(fault))

    def _admit(self, line: int, task: Task, batch: str, retry_failed: bool) -> str | None:
        key = _key(task.id)
        if twin := self._db.execute("SELECT line FROM tasks WHERE id = ?", (key,)).fetchone():
            return f"the id {task.id!r:.60} is also on line {twin[0]}. Give each row its own."
        query = "SELECT failed, prompt_hash, conversation_id FROM results WHERE id = ?"
        past = self._db.execute(query, (key,)).fetchone()
        failed, prompt_hash, conversation = past or (False, None, "")
        changed = prompt_hash not in (None, task_hash(task), digest(task.prompt))
        if changed and not failed:
            return (
                f"{self._output} has a result for {task.id!r:.60} that was made with a different "
                "prompt. Delete that result, give this row a new id, or choose another output "
                "file."
            )
        to_do = None
        if past is None or (failed and (retry_failed or changed)):
            # The failed conversation is part of the name, so that a retry starts afresh.
            asked = [task.prompt, task.variables] if task.variables else task.prompt
            name = digest(json.dumps([batch, key, asked, conversation]))
            to_do = json.dumps(asdict(evolve(task, conversation_id=name)))
        else:
            self._count(failed=bool(failed), kept=1)
        self._db.execute("INSERT INTO tasks VALUES (?, ?, ?)", (line, key, to_do))
        self.summary = evolve(self.summary, tasks=self.summary.tasks + 1)
        return None

    def _remember(self, record: ResultRow) -> None:
        """Of two results with one id, the later counts."""
        failed = record.error is not None
        values = (_key(record.id), failed, record.prompt_hash, record.conversation_id, record.line)
        self._db.execute("REPLACE INTO results VALUES (?, ?, ?, ?, ?)", values)

    def _count(self, *, failed: bool, kept: int = 0, usage: Usage | None = None) -> None:
        old = self.summary
        self.summary = evolve(
            old,
            succeeded=old.succeeded + (not failed),
            failed=old.failed + failed,
            kept=old.kept + kept,
            usage=old.usage + (usage or Usage()),
        )


def results_file(output: Path) -> Path:
    """The JSON Lines from which a second run knows what is done."""
    return Path(f"{output}.jsonl") if is_spreadsheet(output) else output


@contextlib.contextmanager
def open_ledger(
    tasks: Path, output: Path, form: TaskForm, *, retry_failed: bool = False
) -> Iterator[Ledger]:
    """Read the tasks and results, and keep other runs away from `output` until the block ends."""
    _check_output(tasks, output)
    state = _state_file(output)
    unfinished = state.exists()
    with contextlib.closing(_lock(state, output)) as db:
        try:
            ledger = Ledger(db, output)
            ledger.load(tasks, form, output, retry_failed=retry_failed)
            ledger.rewrite()
            unfinished = True
            try:
                yield ledger
            finally:
                ledger.rewrite()
                unfinished = ledger.summary.missing > 0
        except sqlite3.Error as error:
            raise ForgeError(
                f"Cannot keep track of the batch: {error}. Check the space in the temporary "
                "folder, and run again to go on."
            ) from None
        finally:
            if not unfinished:
                db.close()
                state.unlink(missing_ok=True)


def _check_output(tasks: Path, output: Path) -> None:
    results = results_file(output)
    for path in (output, results):
        if path.exists() and not path.is_file():
            raise ConfigError(
                f"{path} is not a file. A batch needs a regular file to record which tasks are "
                "done. Choose another output file."
            )
        if path.exists() and tasks.exists() and path.samefile(tasks):
            raise ConfigError(f"{path} holds the tasks. Choose another output file.")
    if str(output) == "-" or output.suffix.lower() in WORKBOOKS:
        raise ConfigError(
            f"Results go to a JSON Lines or CSV file, not {output}. Name one ending .jsonl or .csv."
        )
    if output.exists() and output.stat().st_size and not results.exists():
        raise ConfigError(
            f"{output} would be overwritten, and there is no {results.name} beside it to resume "
            f"from. Delete {output}, or choose another output file."
        )


def _state_file(output: Path) -> Path:
    return Path(f"{output.resolve()}.batch")


def _lock(state: Path, output: Path) -> sqlite3.Connection:
    with contextlib.ExitStack() as undo:
        try:
            state.parent.mkdir(parents=True, exist_ok=True)
            db = sqlite3.connect(state, timeout=0, isolation_level=None)
            undo.callback(db.close)
            db.executescript(_SCHEMA)
        except OSError as error:
            raise ConfigError(
                f"Cannot make the folder for {output}: {error.strerror}. Choose another place."
            ) from None
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise ConfigError(
                    f"Another batch is writing {output}. Wait for it, or stop it."
                ) from None
            raise ConfigError(
                f"Cannot use {state}: {error}. Delete it, or choose another output file."
            ) from None
        undo.pop_all()
    return db


def _batch_id(db: sqlite3.Connection, *, anew: bool) -> str:
    if not anew and (found := db.execute("SELECT id FROM batch").fetchone()):
        return str(found[0])
    db.execute("REPLACE INTO batch (rowid, id) VALUES (1, ?)", (batch := new_id(),))
    return batch


def _key(task_id: str | int) -> str:
    """The index key of an id: the same for 7 and "7", and ASCII, as SQLite refuses a surrogate."""
    return json.dumps(str(task_id))
