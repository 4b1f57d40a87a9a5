"""Groups of flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

import attrs
from typer import Option

from forge.settings import MODEL_SETTINGS, Settings


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of an attrs-typed parameter as a flag, and pass the group in whole.

    The fields are annotated as typer parameters are. Groups may hold groups. `Settings` is a
    group too, of its `MODEL_SETTINGS`.
    """

    @functools.wraps(command)
    def run(**values: Any) -> None:
        _call(command, values)

    flags = _flags(command)
    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def _parameters(target: Callable[..., Any]) -> list[inspect.Parameter]:
    if target is Settings:
        return [_flag_for(setting) for setting in MODEL_SETTINGS.values()]
    hints = get_type_hints(target, include_extras=True)
    return [
        parameter.replace(annotation=hints[name], kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(target).parameters.items()
    ]


def _flag_for(setting: "attrs.Attribute[Any]") -> inspect.Parameter:
    annotation = Annotated[setting.type, Option(**setting.metadata)]  # type: ignore[name-defined]
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(setting.name, kind, default=None, annotation=annotation)


def _is_group(parameter: inspect.Parameter) -> bool:
    return isinstance(parameter.annotation, type) and attrs.has(parameter.annotation)


def _flags(target: Callable[..., Any]) -> list[inspect.Parameter]:
    return [
        flag
        for parameter in _parameters(target)
        for flag in (_flags(parameter.annotation) if _is_group(parameter) else [parameter])
    ]


def _call(target: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {
        p.name: _call(p.annotation, values) if _is_group(p) else values[p.name]
        for p in _parameters(target)
    }
    return target(**arguments)
