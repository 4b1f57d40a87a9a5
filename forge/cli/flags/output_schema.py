"""The flag that asks for a typed answer."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from forge._support.user_files import read_json
from forge.errors import ConfigError
from forge.messages import Reason, Result
from forge.tools.finishing import typed_completion

OutputSchema = Annotated[
    Path | None, Option(metavar="FILE", help="Answer with JSON that fits this JSON Schema.")
]


def read_schema(path: Path | None) -> dict[str, Any] | None:
    if path is None:
        return None
    document = read_json(path, comments=True)
    schema: dict[str, Any] = document.expect(dict)
    try:
        typed_completion(schema)
    except ConfigError as error:
        raise document.fault(str(error).replace("output_type", "this")) from None
    return schema


def schema_fault(result: Result, schema: dict[str, Any] | None) -> str | None:
    """The error for a turn that ended in plain words where a typed answer was asked for."""
    if schema is not None and result.reason in (Reason.TEXT, Reason.CONVERSE, Reason.STOPPED):
        return f"The model gave no answer that fits the schema. It said: {result.text}"
    return None
