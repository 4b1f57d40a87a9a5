"""One agent over a file of tasks, with a file of results that a second run completes."""

from forge.batch.ledger import Summary
from forge.batch.running import run_batch
from forge.batch.tasks import Task

__all__ = ["Summary", "Task", "run_batch"]
