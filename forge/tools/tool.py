"""What a tool is, what it is given and what it gives back."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, Protocol, runtime_checkable

from attrs import field, frozen

from forge._support.images import load_images
from forge.errors import ConfigError, ToolError
from forge.events import Event, EventSink, ToolOutputDelta
from forge.messages import Image
from forge.tools.conversation import CallingConversation
from forge.tools.results import as_text as as_text

if TYPE_CHECKING:  # Python 3.11 has no defaults for type variables, and only a checker needs one.
    from typing_extensions import TypeVar

    DepsT = TypeVar("DepsT", covariant=True, default=Any)
else:
    from typing import TypeVar

    DepsT = TypeVar("DepsT", covariant=True)


@runtime_checkable
class Tool(Protocol):
    """The interface of a tool: a name, a description, a JSON Schema and a sync or async `run`.

    A tool may also set `read_only = True`, which lets its calls run concurrently, and an
    `output_limit`, and have an async `effect(arguments)`, which tells an approval policy what a
    call would do.
    """

    @property
    def name(self) -> str: ...

    @property
    def description(self) -> str: ...

    @property
    def parameters(self) -> Mapping[str, Any]: ...

    def run(self, arguments: dict[str, Any], context: ToolContext) -> Any:
        """Return any value, or a `ToolResult`. The arguments have been validated."""


ToolLike = Tool | Callable[..., Any]


@frozen
class OutputLimit:
    """How much of a tool's output the model reads. The middle of a longer one is cut."""

    characters: int
    lines: int | None = None

    def __attrs_post_init__(self) -> None:
        for count in (self.characters, 1 if self.lines is None else self.lines):
            if not isinstance(count, int) or count < 1:
                raise ConfigError(f"An output limit must be a whole number above 0, not {count!r}.")

    @classmethod
    def of(cls, limit: OutputLimit | int) -> OutputLimit:
        return limit if isinstance(limit, OutputLimit) else cls(limit)


@frozen
class ToolResult:
    """What a tool returns when plain text is not enough.

    The model reads `content`, and your program gets `value`.

    `images` are shown to the model too. Each is given as a path, a file's bytes or an `Image`.

    `may_have_written` marks an error that came after the work had begun, as a failed command's
    does. The call is then listed in `Result.writes`.
    """

    content: str = field(converter=as_text)
    is_error: bool = field(default=False, kw_only=True)
    stop_run: bool = field(default=False, kw_only=True)
    value: Any = field(default=None, kw_only=True)
    images: tuple[Image, ...] = field(default=(), converter=load_images, kw_only=True)
    may_have_written: bool = field(default=False, eq=False, kw_only=True)

    @classmethod
    def of(cls, value: Any) -> ToolResult:
        """The result for whatever a tool returned."""
        if isinstance(value, ToolResult):
            return value
        if isinstance(value, Image):
            return cls("", value=value, images=value)
        if isinstance(value, Iterator | AsyncIterator):  # To read it might block, or never end.
            kind = type(value).__name__
            fault = f"The tool returned an iterator ({kind}). It must return a list or text."
            return cls(fault, is_error=True, value=value)
        return cls("Done." if value is None else value, value=value)


class UnknownOutcomeError(ToolError):
    """A call was sent to another program, and no answer came. It may have taken effect."""


class ToolContext(Generic[DepsT]):
    """Gives a running tool its call's id, the run's `deps`, and a way to show live output.

    To receive it, annotate a parameter of the tool with this class.

    In `ToolContext[T]`, `T` is the type of `deps`.
    """

    def __init__(
        self,
        call_id: str = "",
        sink: EventSink | None = None,
        *,
        raw: bool = False,
        deps: Any = None,
    ) -> None:
        self.call_id = call_id
        self.deps: DepsT = deps
        """What the host gave to this run as `deps=`. Forge only passes it on."""
        self.raw = raw
        """Set when a program, not a model, reads the result, and wants all of its `value`."""
        self.cancelled = False
        """Set once the call is cancelled or times out. A sync tool should poll it and return."""
        self.conversation = CallingConversation()
        self._sink = sink
        self._loop = asyncio.get_running_loop() if sink else None
        self._thread = threading.get_ident()

    def output(self, text: str) -> None:
        """Show output live, as an event. The model reads only what the tool returns."""
        self.emit(ToolOutputDelta(self.call_id, as_text(text)))

    def emit(self, event: Event) -> None:
        """Add an event to the turn's stream, from any thread. Ignored once the call is over."""
        if self._loop is not None and threading.get_ident() != self._thread:
            with contextlib.suppress(RuntimeError):  # The loop closed under an abandoned tool.
                self._loop.call_soon_threadsafe(self._deliver, event)
        else:
            self._deliver(event)

    async def drain(self) -> None:
        """Wait while the reader of the events is far behind, to keep memory bounded."""
        if self._sink is not None:
            await self._sink.drain()

    def _deliver(self, event: Event) -> None:
        if self._sink is not None:
            self._sink.emit(event)

    def _detach(self) -> None:
        self._sink = None
