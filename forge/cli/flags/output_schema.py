"""The flag that asks for a typed answer."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from forge._support.user_files import read_json
from forge.errors import ConfigError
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
