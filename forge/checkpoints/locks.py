"""Locks between processes, released when their holder exits. SQLite has them on every platform."""

import sqlite3
from pathlib import Path

from forge.checkpoints.git import store_failure


def try_lock(path: Path, seconds: float = 0) -> sqlite3.Connection | None:
    """The lock, to be closed, or None if another still has it after this long."""
    lock = None
    try:
        lock = sqlite3.connect(path, timeout=seconds, isolation_level=None, check_same_thread=False)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        if lock is not None:
            lock.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return None
        raise store_failure(path.parent, error) from None
    return lock
