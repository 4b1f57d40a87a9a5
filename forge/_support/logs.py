"""Logging through structlog, silent and unimported until the host program configures it."""

import sys


def log(event: str, **fields: object) -> None:
    structlog = sys.modules.get("structlog")
    if structlog is not None and structlog.is_configured():
        structlog.get_logger("forge").info(event, **fields)
