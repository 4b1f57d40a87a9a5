"""What clients and workers share on Temporal: the connection, the payloads and the workflow.

Each task is a workflow of one activity. So a history has a dozen events however large the batch
is, and the batch needs nothing of its own that could outgrow a limit or die with the client.
Queued tasks outlive an upgrade, so the names and payloads here may only gain optional parts.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter

from forge.errors import ConfigError, ForgeError
from forge.messages import Reason, Result, Usage

ACTIVITY = "forge.run_task"
# Temporal refuses a payload of 2 MiB, and a message of 4 MiB.
LARGEST_PAYLOAD = 1_800_000

_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=1), maximum_attempts=6)
# Temporal wants a bound. A dead worker is found by its silence, and an agent has its own limits.
_LONGEST_ATTEMPT = timedelta(days=30)
_CONNECT_SECONDS = 20

Payload = dict[str, Any]


@workflow.defn(name="forge.task", sandboxed=False)
class TaskWorkflow:
    @workflow.run
    async def run(self, job: Payload) -> Payload:
        result: Payload = await workflow.execute_activity(
            ACTIVITY,
            job,
            start_to_close_timeout=_LONGEST_ATTEMPT,
            heartbeat_timeout=timedelta(seconds=job["worker_timeout"]),
            retry_policy=_RETRIES,
        )
        return result


async def connect(address: str) -> Client:
    """Connect to Temporal. The namespace, TLS and API key come from its TEMPORAL_* variables."""
    if not address.strip() or any(mark in address for mark in "/@ "):
        raise ConfigError("Write Temporal's address as HOST:PORT, such as localhost:7233.")
    try:
        settings = ClientConfig.load_client_connect_config(disable_file=True)
        # The SDK warns, in colour, of what is routine when workers come and go.
        quiet = TelemetryConfig(logging=LoggingConfig(TelemetryFilter("ERROR", "ERROR")))
        settings["target_host"] = address
        async with asyncio.timeout(_CONNECT_SECONDS):
            return await Client.connect(**settings, runtime=Runtime(telemetry=quiet))
    except (RuntimeError, ValueError, OSError) as error:
        refused = "refused" in str(error).lower()
        cause = "connection refused" if refused else " ".join(str(error).split())[:200]
        raise ForgeError(
            f"Cannot connect to Temporal at {address} ({cause or 'no answer'}). Check the "
            "address, or start a server with: temporal server start-dev"
        ) from None


def size_of(payload: Payload) -> int:
    return len(json.dumps(payload))


def read_result(plain: Mapping[str, Any]) -> Result:
    reason = Reason(plain["reason"])
    usage = Usage(**plain["usage"])
    return Result(plain["text"], reason, plain["iterations"], usage, output=plain["output"])
