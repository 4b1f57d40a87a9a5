"""Making tasks of a batch's input: the rows of a table, or the files of a folder."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from forge._support.suggestions import choices
from forge.agentfiles.file.templates import names_in
from forge.agentfiles.file.values import Text
from forge.batch.files import names_files, read_files
from forge.batch.tables import TableRow, read_table, short_name, variable_name
from forge.errors import ConfigError, require_text
from forge.messages import Image, as_images
from forge.prompts.images import image_label
from forge.prompts.project import attachment


@frozen
class Task:
    """One task of a batch, made from a row or a file.

    `conversation_id` stays the same from run to run, until the task has a result.

    `images` go with the prompt, if the task's file is an image.
    `variables` is internal: the row's cells that an agent file's templates use.
    """

    id: str | int
    prompt: str
    conversation_id: str = ""
    images: tuple[Image, ...] = field(default=(), converter=as_images, kw_only=True)
    variables: Mapping[str, Any] = field(factory=dict, kw_only=True, hash=False, repr=False)


@frozen(kw_only=True)
class TaskForm:
    """How a row becomes a task.

    `prompt` is a template, in place of the row's own prompt. `variables` are those that the
    agent's file leaves open. Without `needs_prompt`, that file and a row make a whole task.
    """

    prompt: str | None = None
    variables: frozenset[str] = frozenset()
    needs_prompt: bool = True

    def prompt_names(self) -> frozenset[str]:
        try:
            return names_in(Text(self.prompt or ""))
        except ConfigError as error:
            raise ConfigError(
                f"The prompt is {str(error).rstrip('.')}. Write a column as {{{{ first_name }}}}."
            ) from None


@frozen
class InputRow:
    """A row or a file, with its task or with what is wrong with it. `place` is for messages."""

    place: str
    line: int
    cells: list[tuple[str, Any]]
    task: Task | str
    delimiter: str = ""


class _BadRowError(Exception):
    pass


def read_rows(
    path: Path, form: TaskForm | None = None, *, ignored: Collection[Path] = ()
) -> Iterator[InputRow]:
    """`ignored` are the batch's own files, which may lie in the folder that it reads."""
    form = form or TaskForm()
    if form.prompt is not None:
        require_text("The prompt", form.prompt)
    used = form.prompt_names() | form.variables
    if names_files(path):
        for number, file in enumerate(read_files(path, ignored), 1):
            cells = [("path", file.name)]
            try:
                task: Task | str = file.fault or _file_task(file.name, file.content, form)
            except _BadRowError as error:
                task = str(error)
            yield InputRow(str(file.path), number, cells, task)
        return
    if form.prompt is not None and not used:
        raise ConfigError(
            "The prompt uses no column, so every task would be the same. "
            "Name one in it, as in: Classify {{ text }}"
        )
    wanted = used if form.prompt is not None else used | {"prompt"}
    for number, record in enumerate(read_table(path, wanted), 1):
        try:
            task = record.fault or _row_task(record, number, form)
        except _BadRowError as error:
            task = str(error)
        yield InputRow(f"{path}:{record.line}", record.line, record.cells, task, record.delimiter)


def _file_task(name: str, content: str | Image, form: TaskForm) -> Task:
    """A file's text is never lost: if no template has a place for it, it is attached."""
    images = [content] if isinstance(content, Image) else []
    text = image_label(content) if isinstance(content, Image) else content
    if not text.strip():
        raise _BadRowError("the file is empty.")
    if images and form.prompt is None and form.needs_prompt:
        raise _BadRowError("it is an image, so it needs a prompt. Give --prompt.")
    cells = [("path", name), ("text", text.strip("\n"))]
    variables = _variables(cells, form.variables)
    parts = []
    if "text" not in map(variable_name, form.prompt_names() | form.variables):
        is_the_task = form.prompt is None and form.needs_prompt
        parts.append(text.strip("\n") if is_the_task else attachment(name, text))
    if form.prompt is not None:
        parts.append(_rendered(form, cells))
    elif not parts and form.needs_prompt:
        raise ConfigError("The agent needs a prompt beside each file's text. Give --prompt.")
    return Task(name, "\n\n".join(parts), images=images, variables=variables)


def _row_task(record: TableRow, number: int, form: TaskForm) -> Task:
    task_id = _values(record.cells, ["id"]).get("id", "")
    variables = _variables(record.cells, form.variables)
    if form.prompt is not None:
        prompt = _rendered(form, record.cells)
        _require_some(variables | _values(record.cells, form.prompt_names()))
    elif variables and not form.needs_prompt:
        prompt = str(_values(record.cells, ["prompt"]).get("prompt", ""))
        _require_some({**variables, "prompt": prompt} if prompt else variables)
    else:
        prompt = _own_prompt(record.cells)
    if isinstance(task_id, float) and task_id.is_integer():  # From a data frame with gaps.
        task_id = int(task_id)
    if isinstance(task_id, str):
        task_id = task_id.strip() or f"row-{number}"
    if type(task_id) not in (str, int):
        raise _BadRowError("the id must be text or a whole number.")
    return Task(task_id, prompt, variables=variables)


def _own_prompt(cells: list[tuple[str, Any]]) -> str:
    prompt = _values(cells, ["prompt"]).get("prompt")
    if prompt is None:
        names = ", ".join(repr(name.strip().casefold()) for name, _ in cells)
        raise _BadRowError(f"the row has no 'prompt' column. It has {names[:80] or 'no columns'}.")
    if not isinstance(prompt, str):
        raise _BadRowError("the prompt is not text. Write it as one string.")
    if not prompt.strip():
        raise _BadRowError("the prompt is empty. Write one, or delete the row.")
    return prompt


def _rendered(form: TaskForm, cells: list[tuple[str, Any]]) -> str:
    """The template is the user's own, so it needs no process of its own. Cells are only values."""
    from forge.agentfiles.file import sandbox  # Jinja is slow to import.

    values = _variables(cells, form.prompt_names())
    missing = form.prompt_names() - values.keys()
    outcome = sandbox.outcome(
        form.prompt or "", sandbox.undefined(missing) | values, is_expression=False
    )
    if "fault" in outcome:
        for name in missing:
            if outcome["fault"] == f"{name!r} is undefined":
                known = filter(None, (short_name(column) for column, _ in cells))
                raise _BadRowError(f"there is no column {name!r}. {choices(name, known)}")
        raise _BadRowError(f"the prompt cannot be filled in: {outcome['fault'].rstrip('.')}.")
    if not outcome["value"].strip():
        raise _BadRowError("the prompt comes out empty. Fill in the row, or delete it.")
    return str(outcome["value"])


def _variables(cells: list[tuple[str, Any]], names: Collection[str]) -> dict[str, Any]:
    """For a template, without the blanks with which exports pad a cell."""
    values = _values(cells, names).items()
    return {name: value.rstrip() if isinstance(value, str) else value for name, value in values}


def _values(cells: list[tuple[str, Any]], names: Collection[str]) -> dict[str, Any]:
    """The cells that these variables stand for. A JSON null is an empty cell."""
    values = {}
    for name in sorted(names):
        spelling = variable_name(name)
        found = [value for column, value in cells if variable_name(column) == spelling]
        if not found and name != "id":  # A column such as "_id" need not tell rows apart.
            found = [value for column, value in cells if short_name(column) == spelling]
        if len(found) > 1:
            raise _BadRowError(f"{name!r} is given twice. Rename one.")
        if found:
            values[name] = "" if found[0] is None else found[0]
    return values


def _require_some(values: Mapping[str, Any]) -> None:
    """A model that is given nothing to work on makes its answer up."""
    if values and not any(str(value).strip() for value in values.values()):
        names = " and ".join(map(repr, values))
        raise _BadRowError(f"there is nothing in {names}. Fill in the row, or delete it.")
