"""Holds options given in Python to their annotations, as the command line does."""

import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from bioskel.errors import InputError, refuse_urls

Function = TypeVar("Function", bound=Callable[..., Any])

# A type, what may be given for it, how that is converted, and its name in a message.
_SIMPLE: dict[Any, tuple[Any, Any, str]] = {
    NoneType: (NoneType, lambda _: None, "None"),
    bool: (bool, bool, "True or False"),
    int: (Integral, int, "a whole number"),
    float: (Real, float, "a number"),
    str: (str | os.PathLike, os.fspath, "a name"),
    Path: (str | os.PathLike, Path, "a path"),
}


def _choices(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _describe(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(str, get_args(kind)))
    if get_origin(kind) is tuple:
        return f"a list, each {_describe(get_args(kind)[0])}"
    return _SIMPLE[kind][2] if kind in _SIMPLE else f"a {kind.__name__}"


def checked(name: str, value: Any, kind: Any) -> Any:
    """`value` as a `kind`. Lists become tuples, and text becomes a path where one is wanted."""
    refuse_urls(value)
    for choice in _choices(kind):
        origin, inner = get_origin(choice), get_args(choice)
        if origin is Literal:
            if isinstance(value, str | Integral) and value in inner:
                return inner[inner.index(value)]
        elif origin is tuple:
            if isinstance(value, list | tuple):
                return tuple(checked(name, item, inner[0]) for item in value)
        elif choice not in _SIMPLE:
            if isinstance(value, choice):
                return value
        elif isinstance(value, _SIMPLE[choice][0]) and isinstance(value, bool) == (choice is bool):
            return _SIMPLE[choice][1](value)
    wanted = " or ".join(_describe(each) for each in _choices(kind) if each is not NoneType)
    shown = f"<array of shape {value.shape}>" if getattr(value, "ndim", 0) else repr(value)
    raise InputError(f"{name}={shown}: must be {wanted}")


class Checked:
    """A base for frozen dataclasses of options."""

    def __post_init__(self) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            value = checked(field.name, getattr(self, field.name), field.type)
            object.__setattr__(self, field.name, value)


def from_keywords(keywords: Mapping[str, Any], *kinds: Any) -> list[Any]:
    """One of each dataclass in `kinds`, from the keywords that are its fields."""
    names = [[field.name for field in fields(kind)] for kind in kinds]
    known = [name for group in names for name in group]
    if unknown := [name for name in keywords if name not in known]:
        raise InputError(f"{unknown[0]}: no such option here; use {', '.join(known)}")
    return [
        kind(**{name: keywords[name] for name in group if name in keywords})
        for kind, group in zip(kinds, names, strict=True)
    ]


def with_options(*kinds: Any, **annotations: Any) -> Callable[[Function], Function]:
    """Shows a function's `**options` to `help` and `inspect.signature` as the fields of the
    dataclasses `kinds`. `annotations` replace those of fields that take more in Python."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        options = [
            inspect.Parameter(
                field.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=field.default,
                annotation=annotations.get(field.name, field.type),
            )
            for kind in kinds
            for field in fields(kind)
            if field.name not in signature.parameters
        ]
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *options])
        return function

    return decorate
