"""A batch's client on Temporal: it queues tasks and collects their results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from attrs import asdict, frozen
from temporalio import exceptions
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.service import RPCError, RPCStatusCode

from forge.batch.ledger import Ledger
from forge.batch.running import for_each
from forge.batch.tasks import Task
from forge.batch.workflow import LARGEST_PAYLOAD, Payload, TaskWorkflow, read_result, size_of
from forge.errors import ForgeError
from forge.messages import Reason, Result

_REQUESTS_AT_ONCE = 16
# Tasks end in about the order in which they were queued, so only the oldest are watched.
_WATCHED = 100
_TOO_LARGE = (
    "The task is over Temporal's limit of 1.8 MB. Put its data in a file that the agent can read."
)


@frozen
class Submitter:
    """Queues a batch's tasks on Temporal, and collects their results.

    `settings` go to the worker with each task, and into Temporal's database, so they hold no
    secrets.
    """

    client: Client
    queue: str
    settings: Payload
    worker_timeout: float

    async def has_workers(self) -> bool:
        """Whether a worker has asked for a task in the last few minutes."""
        request = DescribeTaskQueueRequest(
            namespace=self.client.namespace,
            task_queue=TaskQueue(name=self.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        with _explained():
            answer = await self.client.workflow_service.describe_task_queue(request, retry=True)
        return bool(answer.pollers)

    async def queue_all(self, ledger: Ledger) -> int:
        """Queue every missing task, and give the number that an earlier run had queued."""
        known = 0

        async def queue(task: Task) -> None:
            nonlocal known
            if self._fits(task) and not await self._start(task):
                known += 1

        await for_each(ledger.to_do(), queue, _REQUESTS_AT_ONCE)
        return known

    async def collect(self, ledger: Ledger) -> None:
        """Record the results of the tasks that `queue_all` has queued."""

        async def collect(task: Task) -> None:
            ledger.record(task, await self._result(task))

        await for_each(ledger.to_do(), collect, _WATCHED)

    async def feed(self, ledger: Ledger, at_once: int) -> None:
        """Queue a task only as another ends, which holds all workers together to a limit."""

        async def run(task: Task) -> None:
            if self._fits(task):
                await self._start(task)
            ledger.record(task, await self._result(task))

        await for_each(ledger.to_do(), run, at_once)

    async def cancel(self, ledger: Ledger) -> int:
        """Stop the batch's tasks, which stay without a result, and give their number."""
        stopped = 0

        async def stop(task: Task) -> None:
            nonlocal stopped
            with _explained():
                try:
                    # A request to cancel would wait for a worker, and there may be none.
                    await self.client.get_workflow_handle(_name(task)).terminate()
                    stopped += 1
                except RPCError as error:
                    if error.status is not RPCStatusCode.NOT_FOUND:
                        raise

        await for_each(ledger.to_do(), stop, _REQUESTS_AT_ONCE)
        return stopped

    def _job(self, task: Task) -> Payload:
        timeout = self.worker_timeout
        fields = asdict(task)
        for name in ("images", "variables"):
            if not fields[name]:  # So that an older worker can do it.
                del fields[name]
        return {"task": fields, "settings": self.settings, "worker_timeout": timeout}

    def _fits(self, task: Task) -> bool:
        return size_of(self._job(task)) <= LARGEST_PAYLOAD

    async def _start(self, task: Task) -> bool:
        """False if the task is running or has an answer already."""
        with _explained():
            try:
                await self.client.start_workflow(
                    TaskWorkflow.run,
                    self._job(task),
                    id=_name(task),
                    task_queue=self.queue,
                    id_reuse_policy=WorkflowIDReusePolicy.ALLOW_DUPLICATE_FAILED_ONLY,
                )
            except exceptions.WorkflowAlreadyStartedError:
                return False
        return True

    async def _result(self, task: Task) -> Result:
        if not self._fits(task):
            return Result(_TOO_LARGE, Reason.ERROR)
        handle = self.client.get_workflow_handle(_name(task))
        try:
            with _explained():
                return read_result(await handle.result())
        except WorkflowFailureError as error:
            return _failure(error.cause)


def _name(task: Task) -> str:
    return f"forge-{task.conversation_id}"


def _failure(error: BaseException) -> Result:
    if isinstance(error, exceptions.ActivityError) and error.cause:
        error = error.cause
    if isinstance(error, exceptions.CancelledError | exceptions.TerminatedError):
        return Result("", Reason.CANCELLED)
    if isinstance(error, exceptions.TimeoutError):
        silent = "Every worker that took the task stopped responding. See the workers' logs."
        return Result(silent, Reason.ERROR)
    if isinstance(error, exceptions.ApplicationError) and error.details:
        return read_result(error.details[0])
    return Result(str(error), Reason.ERROR)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except RPCError as error:
        cause = " ".join(error.message.split()).rstrip(".")[:200]
        raise ForgeError(
            f"Temporal failed: {cause}. Check the server, and run again to attach to the batch."
        ) from None
