"""Cases of the Berkeley Function Calling Leaderboard, judged on the first reply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from forge import ConfigError, FunctionTool, ToolCall
from forge.evals.bfcl_rules import Accepted, arguments_fault
from forge.evals.case import Trial
from forge.evals.jsonl import read_objects

CATEGORIES = {
    "simple": "simple_python",
    "multiple": "multiple",
    "parallel": "parallel",
    "irrelevance": "irrelevance",
}
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}
_KEPT = ("description", "enum", "default", "required", "minimum", "maximum")


@frozen
class BfclCase:
    id: str
    kind: str
    prompt: str
    functions: Mapping[str, Mapping[str, Any]]
    expected: Sequence[tuple[str, Accepted]]
    max_iterations: int = 1

    def start(self) -> Trial:
        tools = [
            FunctionTool(name, f["description"], _json_schema(f["parameters"]), lambda **_: None)
            for name, f in self.functions.items()
        ]
        return Trial(tools, self._judge)

    def _judge(
        self, answer: str | None, calls: Sequence[ToolCall], *, asked: bool = False
    ) -> str | None:
        if len(calls) != len(self.expected):
            return f"{len(calls)} calls, not {len(self.expected)}"
        unmatched = list(calls)
        for name, accepted in self.expected:
            parameters = self.functions[name]["parameters"]
            faults = [
                arguments_fault(call.arguments, accepted, parameters)
                if call.name == name
                else f"called {call.name}, not {name}"
                for call in unmatched
            ]
            if None not in faults:
                return faults[0]
            del unmatched[faults.index(None)]
        return None


def load_bfcl(folder: Path, category: str) -> list[BfclCase]:
    """Read one category from the unpacked `bfcl-eval` wheel, or its `data` folder."""
    if category not in CATEGORIES:
        raise ConfigError(f"BFCL has no category {category!r}. Use {', '.join(CATEGORIES)}.")
    file_name = f"BFCL_v4_{CATEGORIES[category]}.json"
    places = (folder, folder / "data", folder / "bfcl_eval" / "data")
    data = next((place for place in places if (place / file_name).is_file()), None)
    if data is None:
        raise ConfigError(
            f"{folder} does not hold {file_name}. Run 'pip download --no-deps bfcl-eval', unzip "
            "the wheel, and name that folder."
        )
    answers: dict[str, list[dict[str, Accepted]]] = {}
    try:
        if category != "irrelevance":
            rows = read_objects(data / "possible_answer" / file_name)
            answers = {row["id"]: row["ground_truth"] for _, row in rows}
        cases = [
            BfclCase(
                row["id"],
                category,
                "\n\n".join(message["content"] for message in row["question"][0]),
                {_tool_name(function["name"]): function for function in row["function"]},
                [
                    (_tool_name(name), accepted)
                    for call in (answers[row["id"]] if answers else ())
                    for name, accepted in call.items()
                ],
            )
            for _, row in read_objects(data / file_name)
        ]
    except (KeyError, IndexError, TypeError) as error:
        raise ConfigError(
            f"{data / file_name} is not in BFCL v4's format ({error!r}). Unzip the wheel again."
        ) from None
    if not cases:
        raise ConfigError(f"{data / file_name} is empty. Unzip the wheel again.")
    return cases


def _tool_name(name: str) -> str:
    """The leaderboard does the same for APIs whose tool names cannot hold a dot."""
    return name.replace(".", "_")


def _json_schema(described: Mapping[str, Any]) -> dict[str, Any]:
    schema = {key: described[key] for key in _KEPT if key in described}
    if "type" in described:
        schema["type"] = _JSON_TYPES.get(described["type"], described["type"])
    if "items" in described:
        schema["items"] = _json_schema(described["items"])
    if "properties" in described:
        schema["properties"] = {k: _json_schema(v) for k, v in described["properties"].items()}
    if schema.get("type") == "array" and "enum" in schema:  # Meant for the items.
        schema["items"] = {**schema.get("items", {}), "enum": schema.pop("enum")}
    return schema
