"""Collecting the mistakes in an agent file, so that its author can fix them all at once."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from forge.errors import ConfigError


class Faults:
    """As a context, it ends in one `ConfigError` with a line for each fault, if there is any."""

    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    def add(self, error: ConfigError) -> None:
        self._lines |= dict.fromkeys(str(error).split("\n"))

    @contextmanager
    def noted(self) -> Iterator[None]:
        """A fault in this block is kept, and the work goes on after the block."""
        try:
            yield
        except ConfigError as error:
            self.add(error)

    def __enter__(self) -> Faults:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._lines and isinstance(error, ConfigError):
            self.add(error)
        if self._lines and isinstance(error, ConfigError | None):
            raise ConfigError("\n".join(self._lines)) from None
