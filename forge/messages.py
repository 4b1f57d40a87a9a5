"""The values that agents, providers and tools exchange."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, StrEnum
from typing import TYPE_CHECKING, Any, Generic, Literal

import attrs
from attrs import field, frozen

if TYPE_CHECKING:  # Python 3.11 has no defaults for type variables, and only a checker needs one.
    from typing_extensions import TypeVar

    OutputT = TypeVar("OutputT", covariant=True, default=Any)
else:
    from typing import TypeVar

    OutputT = TypeVar("OutputT", covariant=True)

Role = Literal["system", "user", "assistant", "tool"]
ToolChoice = Literal["auto", "required", "none"]
ConstraintKind = Literal["gbnf", "lark", "json_schema"]

DEFAULT_WINDOW = 8192


class Reason(StrEnum):
    """Why a turn ended. The first three values are also the names of the finishing tools."""

    TASK_COMPLETION = "task_completion"
    ASK_QUESTION = "ask_question"
    CONVERSE = "converse"
    TEXT = "text"
    STOPPED = "stopped"
    MAX_ITERATIONS = "max_iterations"
    BUDGET = "budget"
    LOOP = "loop"
    CANCELLED = "cancelled"
    ERROR = "error"
    APPROVAL = "approval"


ANSWER_ARGUMENTS = {"task_completion": "result", "ask_question": "question", "converse": "message"}
"""For each tool that ends a turn, the argument that holds the answer."""
LOOP_BREAKING = frozenset(ANSWER_ARGUMENTS)


def _as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    return tuple(items)


def new_id() -> str:
    return os.urandom(8).hex()


def to_plain(value: Any, _within: tuple[int, ...] = ()) -> Any:
    """Any value as JSON's own types. What has no such form becomes its `str`."""
    if isinstance(value, Enum):
        return to_plain(value.value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if id(value) in _within:
        return "..."  # It contains itself.
    within = (*_within, id(value))
    if isinstance(value, Mapping):
        return {str(to_plain(key)): to_plain(item, within) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [to_plain(item, within) for item in value]
    if attrs.has(type(value)):
        return to_plain(attrs.asdict(value, recurse=False), within)
    if dataclasses.is_dataclass(type(value)):
        return to_plain({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, within)
    if hasattr(type(value), "model_dump"):
        try:
            return value.model_dump(mode="json")
        except ValueError:  # A field has no such form, as with binary data.
            return to_plain(value.model_dump(), within)
    return value.isoformat() if hasattr(type(value), "isoformat") else str(value)


@frozen
class ToolSpec:
    """What a model is told about a tool. `name` is unique, whichever server the tool is on.

    The last two fields are internal. `brief` is a simpler form of the tool for a small model. If
    `is_listed` is false, a text prompt omits the tool, because a tool result says how to call it.
    """

    name: str
    description: str
    parameters: Mapping[str, Any]
    server_name: str = "local"
    read_only: bool = field(default=False, kw_only=True)
    brief: ToolSpec | None = field(default=None, kw_only=True, repr=False)
    is_listed: bool = field(default=True, kw_only=True, repr=False)


@frozen
class ToolCall:
    """A model's request to run a tool.

    A call with an `error` never runs: the error is its result. `note` is added to the result, to
    tell the model how its call was read.
    """

    name: str
    arguments: dict[str, Any] = field(factory=dict)
    id: str = field(factory=lambda: f"call_{new_id()}", eq=False)
    error: str | None = field(default=None, kw_only=True)
    note: str | None = field(default=None, kw_only=True)


@frozen
class Image:
    """An image in the form that is sent to a model.

    `width` and `height` are in pixels, and are 0 if they are not known.
    """

    base64: str = field(repr=False)
    media_type: str
    width: int = field(default=0, kw_only=True)
    height: int = field(default=0, kw_only=True)


def as_images(images: Iterable[Image | Mapping[str, Any]]) -> tuple[Image, ...]:
    """Also from their stored form, which `to_plain` gives."""
    return tuple(Image(**each) if isinstance(each, Mapping) else each for each in images)


@frozen
class Message:
    """One entry of a conversation.

    `is_note` marks a user-role message that Forge wrote, such as a reminder. `is_steering` marks
    one that adds to the current task, such as an answer to a question, and starts no new task.
    `provider_data` is JSON that a provider wants back with the message, such as a reasoning
    signature. Only a user's or a tool's message can have `images`.
    """

    role: Role
    content: str
    calls: tuple[ToolCall, ...] = field(default=(), converter=_as_tuple, kw_only=True)
    call_id: str | None = field(default=None, kw_only=True)
    is_error: bool = field(default=False, kw_only=True)
    is_note: bool = field(default=False, kw_only=True)
    is_steering: bool = field(default=False, kw_only=True)
    provider_data: Mapping[str, Any] | None = field(default=None, kw_only=True)
    images: tuple[Image, ...] = field(default=(), converter=as_images, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.role not in ("system", "user", "assistant", "tool"):
            raise ValueError(f"role must be system, user, assistant or tool, not {self.role!r}.")
        if not isinstance(self.content, str):
            raise TypeError(f'content must be text, or "" for none, not {self.content!r:.60}.')
        if self.images and self.role not in ("user", "tool"):
            raise ValueError(f"Only a user or tool message can have images, not {self.role}.")
        if not all(isinstance(image, Image) for image in self.images):
            raise TypeError(f"images must each be a forge.Image, not {self.images!r:.60}.")


@frozen
class Usage:
    """Token counts. Input includes the cached tokens, and output includes the reasoning ones."""

    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@frozen
class Request:
    """One call to a model.

    Under the text protocol a provider gets no `tools`, and only system, user and assistant
    messages. `constraint` is of the kind that the provider's `ModelInfo` names. `temperature` and
    `reasoning_effort` override the provider's settings, and `max_tokens` caps the reply. Forge
    enforces `thinking_budget` (in tokens), so a provider may ignore it. Later fields are internal:
    `opening` holds the messages that all of the agent's conversations start with. `on_reading` is
    called with the prompt tokens read so far, their total, and the seconds left if known.
    """

    messages: tuple[Message, ...] = field(converter=_as_tuple)
    tools: tuple[ToolSpec, ...] = field(default=(), converter=_as_tuple, kw_only=True)
    tool_choice: ToolChoice = field(default="auto", kw_only=True)
    constraint: str | Mapping[str, Any] | None = field(default=None, kw_only=True)
    max_tokens: int | None = field(default=None, kw_only=True)
    temperature: float | None = field(default=None, kw_only=True)
    reasoning_effort: str | None = field(default=None, kw_only=True)
    thinking_budget: int | None = field(default=None, kw_only=True)
    max_bytes: int | None = field(default=None, kw_only=True)
    opening: tuple[Message, ...] = field(default=(), kw_only=True, eq=False, repr=False)
    on_reading: Callable[[int, int, float | None], None] | None = field(
        default=None, kw_only=True, eq=False, repr=False
    )


@frozen
class Chunk:
    """A piece of a streamed reply.

    Each call must be complete. If several chunks have a `usage`, the last one counts.

    `finish_reason` is "length" if a token limit cut the reply. `call_delta` is internal: the name
    of a call that has yet to arrive, and more of its arguments' JSON.
    """

    text: str = ""
    reasoning: str = field(default="", kw_only=True)
    calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    usage: Usage | None = field(default=None, kw_only=True)
    finish_reason: str | None = field(default=None, kw_only=True)
    provider_data: Mapping[str, Any] | None = field(default=None, kw_only=True)
    call_delta: tuple[str, str] | None = field(default=None, kw_only=True)


@frozen(kw_only=True)
class Reply:
    """A model's whole reply.

    `attempts` holds every call in order, the faulty ones too. An attempt that cannot be shown as
    a call, because it was cut off or unreadable, has an empty name. `ending` is set where
    coaching holds that `text` ends the turn, and says for which reason. `has_looped` says
    that the reply was stopped, or cut off, while it repeated itself.
    """

    text: str = ""
    reasoning: str = ""
    attempts: tuple[ToolCall, ...] = ()
    repairs: list[str] = field(factory=list)
    finish_reason: str = "stop"
    usage: Usage = Usage()
    provider_data: Mapping[str, Any] | None = None
    ending: Reason | None = None
    has_looped: bool = False

    @property
    def calls(self) -> list[ToolCall]:
        """The valid calls."""
        return [call for call in self.attempts if call.error is None]

    @property
    def errors(self) -> list[str]:
        """What was wrong with the others, worded for the model."""
        return [call.error for call in self.attempts if call.error is not None]

    def to_message(self) -> Message:
        calls = tuple(call for call in self.attempts if call.name)
        return Message("assistant", self.text, calls=calls, provider_data=self.provider_data)


@frozen
class Thinking:
    """Internal: when a model thinks before it replies.

    `constraint` is the kind that leaves it free to, where the server's usual kind does not.
    `keeps_budget` says that the server ends the thinking itself. `effort` is the provider's own.
    `opening` is a start for the thoughts that the server can put in the model's mouth.
    """

    mode: Literal["never", "when_asked", "by_default", "always"]
    constraint: ConstraintKind | None = field(default=None, kw_only=True)
    keeps_budget: bool = field(default=False, kw_only=True)
    effort: str | None = field(default=None, kw_only=True)
    opening: str = field(default="", kw_only=True)


@frozen(kw_only=True)
class ModelInfo:
    """What a provider knows about its model.

    With `native_tools`, `protocol="auto"` uses the model's own function calling.

    Without `can_summarise`, an agent asks for a summary only if it was given a `Compaction`.
    Without `vision`, it sends no images. The fields after that are internal.
    An agent asks for no more than `usual_output_tokens`.
    """

    name: str = ""
    provider: str = ""
    context_window: int = DEFAULT_WINDOW
    max_output_tokens: int | None = None
    constraint: ConstraintKind | None = None
    native_tools: bool = False
    parameter_count: int | None = None
    can_summarise: bool = True
    vision: bool = False
    thinking: Thinking | None = None
    window_is_assumed: bool = False
    template_lacks_calls: bool = False
    usual_output_tokens: int | None = None


@frozen
class Result(Generic[OutputT]):
    """The outcome of a turn.

    `output` is the typed answer, or the value of the tool that stopped the turn.

    `writes` are the calls that ran, of tools that are not known to be read-only. They include a
    command that failed and a call that was cut off, but no call whose tool raised an error.
    `pending` are the calls that wait for a decision, as they would run.
    """

    text: str
    reason: Reason
    iterations: int = 0
    usage: Usage = Usage()
    suggestions: tuple[str, ...] = ()
    output: OutputT = None  # type: ignore[assignment]
    writes: tuple[ToolCall, ...] = field(default=(), eq=False, kw_only=True)
    pending: tuple[ToolCall, ...] = field(default=(), eq=False, kw_only=True)
