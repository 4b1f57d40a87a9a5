"""How much memory a model takes, and how much this machine has."""

import contextlib
from pathlib import Path

from attrs import frozen

from forge.errors import ProviderError

SMALLER = (
    "Use a smaller model, such as local:HuggingFaceTB/SmolLM2-360M-Instruct, a 4-bit .gguf file, "
    "or a server, as in ollama:qwen3:4b."
)
_ENGINE = 200_000_000
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@frozen
class Needs:
    """Estimates, in bytes of memory. `to_quantise` is 0 where there is no need to."""

    to_run: int
    to_quantise: int = 0

    @classmethod
    def of(cls, size: int, *, quantised: bool) -> "Needs":
        """For weights that take `size` bytes on disk. Sixteen bits come down to about five."""
        if quantised:
            return cls(_ENGINE + size * 2)
        return cls(_ENGINE + size * 2 // 3, _ENGINE + size * 2)

    def __str__(self) -> str:
        once = f", and {amount(self.to_quantise)} once to quantise" if self.to_quantise else ""
        return f"about {amount(self.to_run)} of memory to run{once}"

    def check(self, model: str) -> None:
        if max(self.to_run, self.to_quantise) > (total := _total_memory()):
            raise ProviderError(
                f"{model} needs {self}, but this machine has {amount(total)}. {SMALLER}",
                retryable=False,
            )


def amount(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _total_memory() -> int:
    """Not what is free just now: the system makes room by dropping caches and by swapping."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # No container, or no limit.
            limits.append(int(Path(path).read_bytes()))
    return min(limits)
