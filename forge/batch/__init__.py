"""Running one agent over a file of tasks. A second run fills in the results that are missing."""

from forge.batch.ledger import Summary
from forge.batch.running import run_batch
from forge.batch.tasks import Task

__all__ = ["Summary", "Task", "run_batch"]
