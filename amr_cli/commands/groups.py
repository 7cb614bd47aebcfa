"""Options that belong together are declared once, as a dataclass that a command takes whole."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Annotated, Any, get_args, get_origin


class Without(frozenset[str]):
    """Marks a group's fields that a command lacks: `Annotated[Part, Without({"start"})]`."""


def with_groups_spread(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer needs it, with a parameter for each field of its groups."""
    parameters, groups = [], {}
    for parameter in inspect.signature(command).parameters.values():
        hint = parameter.annotation
        group, lacking = get_args(hint)[:2] if get_origin(hint) is Annotated else (hint, ())
        if not (isinstance(group, type) and is_dataclass(group)):
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        own = [field for field in fields(group) if field.name not in lacking]
        groups[parameter.name] = group, [field.name for field in own]
        parameters += [
            inspect.Parameter(f.name, parameter.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in own
        ]

    @wraps(command)
    def spread(**given: Any) -> None:
        for name, (group, own) in groups.items():
            given[name] = group(**{field: given.pop(field) for field in own})
        command(**given)

    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return spread
