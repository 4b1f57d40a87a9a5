"""Worked examples for a small model, as turns that come before the conversation.

A small model copies their shape, so they differ in length, and none starts with the first tool
listed. Their text never changes, so a server reads it once.
"""

from collections.abc import Iterator
from functools import cache

from attrs import frozen

from forge.messages import Message, Reason, ToolCall, ToolSpec


@frozen(eq=False)
class Examples:
    """A conversation to show before the real one, and the tools that it uses."""

    tools: tuple[ToolSpec, ...]
    messages: tuple[Message, ...]


def _tool(name: str, argument: str, description: str) -> ToolSpec:
    schema = {"properties": {argument: {"type": "string"}}, "required": [argument]}
    return ToolSpec(name, description, schema)


@frozen
class _ShownCall:
    thought: str
    call: ToolCall
    result: str
    failed: bool = False


_TOOLS = (
    _tool("get_author", "name", "Get an author's country."),
    _tool("reserve", "book_id", "Reserve a book."),
    _tool("get_book", "book_id", "Get a book's author, pages and loan state."),
    _tool("find_book", "title", "Find a book by its title. Gives its id."),
)


def _get_book(book_id: str, author: str, pages: int, on_loan: str) -> _ShownCall:
    facts = f'{{"author": "{author}", "pages": {pages}, "on_loan": {on_loan}}}'
    return _ShownCall(
        f"First I look up {book_id}.", ToolCall("get_book", {"book_id": book_id}), facts
    )


def _reserve(thought: str, book_id: str) -> _ShownCall:
    return _ShownCall(thought, ToolCall("reserve", {"book_id": book_id}), "Reserved.")


_EXAMPLES = (
    (
        "How many pages does book b8 have?",
        [_get_book("b8", "Ana Ruiz", 130, "true")],
        "Book b8 has 130 pages.",
    ),
    (
        "If book b52 has under 200 pages, reserve it.",
        [_get_book("b52", "Li Wen", 96, "true"), _reserve("96 is under 200.", "b52")],
        "Book b52 has 96 pages, so I reserved it.",
    ),
    (
        "Reserve Salt Roads.",
        [
            _ShownCall(
                "I have only a title, so I look the id up.",
                ToolCall("find_book", {"title": "Salt Roads"}),
                '{"book_id": "b91"}',
            ),
            _reserve("The id is b91. Now I reserve it.", "b91"),
        ],
        "I reserved Salt Roads.",
    ),
    (
        "Which country is the author of book b17 from?",
        [
            _get_book("b17", "R. Vance", 212, "false"),
            _ShownCall(
                "The author is R. Vance. I still need the country.",
                ToolCall("get_author", {"name": "R. Vance"}),
                "No such author. Try Ruth Vance.",
                failed=True,
            ),
            _ShownCall(
                "That failed. I try Ruth Vance.",
                ToolCall("get_author", {"name": "Ruth Vance"}),
                '{"country": "Ghana"}',
            ),
        ],
        "Ruth Vance is from Ghana.",
    ),
)


@cache
def worked_examples(*, thought: bool, answer_in_text: bool) -> Examples:
    return Examples(_TOOLS, tuple(_messages(thought, answer_in_text)))


def _messages(thought: bool, answer_in_text: bool) -> Iterator[Message]:
    for task, steps, answer in _EXAMPLES:
        yield Message("user", task)
        for step in steps:
            yield Message("assistant", step.thought if thought else "", calls=[step.call])
            yield Message("tool", step.result, call_id=step.call.id, is_error=step.failed)
        if answer_in_text:
            yield Message("assistant", answer)
        else:
            finish = ToolCall(Reason.TASK_COMPLETION.value, {"result": answer})
            yield Message("assistant", "I am done." if thought else "", calls=[finish])
