"""Which tasks have a result and which are still to do, kept on disk so that memory stays flat."""

from __future__ import annotations

import contextlib
import json
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from attrs import Factory, evolve, frozen

from forge._support.user_files import write_atomically
from forge.batch.results import GO_ON, ResultRow, append_records, digest, read_records
from forge.batch.tasks import WORKBOOKS, Task, read_rows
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
"""
_IN_ORDER = """
    SELECT text FROM results LEFT JOIN tasks USING (id)
    ORDER BY line IS NULL, line, results.rowid
"""


@frozen
class Summary:
    """`succeeded` and `failed` include the `kept` results of earlier runs. `usage` does not.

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

    `on_record` hears of each result once it is in the file.
    """

    def __init__(self, db: sqlite3.Connection, output: Path) -> None:
        self.summary = Summary()
        self.on_record: Callable[[ResultRow], None] = lambda _: None
        self._db = db
        self._output = output

    def to_do(self) -> Iterator[Task]:
        """The tasks that had no result when the ledger was opened, in the order of their file."""
        query = "SELECT line, to_do FROM tasks WHERE line > ? AND to_do NOT NULL ORDER BY line"
        line = 0
        while found := self._db.execute(f"{query} LIMIT 1", (line,)).fetchone():
            line = found[0]
            yield Task(*json.loads(found[1]))

    def record(self, task: Task, result: Result) -> None:
        record = ResultRow.of(task, result)
        append_records(self._output, record)
        self._remember(record)
        self._count(failed=record.error is not None, usage=result.usage)
        self.on_record(record)

    def load(self, tasks: Path, batch: str, *, retry_failed: bool) -> None:
        for record in read_records(self._output) if self._output.exists() else ():
            self._remember(record)
        bad_rows = []
        for line, row in read_rows(tasks):
            fault = row if isinstance(row, str) else self._admit(line, row, batch, retry_failed)
            if fault:
                bad_rows.append(f"{tasks}:{line}: {fault}")
        if not self.summary.tasks:
            raise ConfigError(bad_rows[0] if bad_rows else f"{tasks} has no tasks. Add a row.")
        self.summary = evolve(self.summary, bad_rows=tuple(bad_rows))

    def rewrite(self) -> None:
        """Leave one whole line for each id, in the order of the tasks."""
        append_records(self._output)  # Left to `write_atomically`, a new file would be private.
        try:
            write_atomically(self._output, (f"{text}\n" for (text,) in self._db.execute(_IN_ORDER)))
        except ConfigError as error:  # A full disk is not wrong usage.
            raise ForgeError(f"{error} {GO_ON}") from None

    def _admit(self, line: int, task: Task, batch: str, retry_failed: bool) -> str | None:
        key = _key(task.id)
        if twin := self._db.execute("SELECT line FROM tasks WHERE id = ?", (key,)).fetchone():
            return f"the id {task.id!r:.60} is also on line {twin[0]}. Give each row its own."
        query = "SELECT failed, prompt_hash, conversation_id FROM results WHERE id = ?"
        past = self._db.execute(query, (key,)).fetchone()
        failed, prompt_hash, conversation = past or (False, None, "")
        changed = prompt_hash not in (None, digest(task.prompt))
        if changed and not failed:
            return (
                f"{self._output} has a result for {task.id!r:.60} that answers another prompt. "
                "Delete that result, give this row a new id, or choose another output file."
            )
        to_do = None
        if past is None or (failed and (retry_failed or changed)):
            # The failed conversation is part of the name, so that a retry starts afresh.
            name = digest(json.dumps([batch, key, task.prompt, conversation]))
            to_do = json.dumps([task.id, task.prompt, name])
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


@contextlib.contextmanager
def open_ledger(tasks: Path, output: Path, *, retry_failed: bool = False) -> Iterator[Ledger]:
    """Read both files, and keep other runs away from `output` until the block ends."""
    if output.exists() and not output.is_file():
        raise ConfigError(f"{output} is not a file. A batch needs one, to know what is done.")
    if output.exists() and tasks.exists() and output.samefile(tasks):
        raise ConfigError(f"{output} holds the tasks. Choose another output file.")
    if str(output) == "-" or output.suffix.lower() in (".csv", ".tsv", *WORKBOOKS):
        raise ConfigError(f"Results go to a JSON Lines file, not {output}. Name one ending .jsonl.")
    state = Path(f"{output.resolve()}.batch")
    unfinished = state.exists()
    with contextlib.closing(_lock(state, output)) as db:
        try:
            ledger = Ledger(db, output)
            ledger.load(tasks, _batch_id(db, anew=not output.exists()), retry_failed=retry_failed)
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
    """Whoever deletes the results wants new ones, and not the stored answers again."""
    if not anew and (found := db.execute("SELECT id FROM batch").fetchone()):
        return str(found[0])
    db.execute("REPLACE INTO batch (rowid, id) VALUES (1, ?)", (batch := new_id(),))
    return batch


def _key(task_id: str | int) -> str:
    """The index key of an id: the same for 7 and "7", and ASCII, as SQLite refuses a surrogate."""
    return json.dumps(str(task_id))
