"""Digests of a plugin's code as it was loaded, and of the user's code and constants it uses."""

import dis
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from bioskel.io.files import text_digest

_NOT_USERS = {"bioskel", "encoders", "kinematics", "networks", *sys.stdlib_module_names}
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def code_digests(name: str, plugin: Callable[..., Any]) -> dict[str, str]:
    """By `name` for the plugin itself, and by "X (used by `name`)" for each thing that it uses."""
    plugin = inspect.unwrap(plugin)
    digests, waiting, seen = {name: _digest(plugin)}, [plugin], {id(plugin)}
    while waiting:
        for own_name, value in _used_by(waiting.pop()):
            if inspect.isclass(value := inspect.unwrap(value)) or inspect.isfunction(value):
                if id(value) in seen or not _is_users(sys.modules.get(value.__module__)):
                    continue
                seen.add(id(value))
                waiting.append(value)
                digest = _digest(value)
            elif (digest := _constant_digest(value)) == "":
                continue
            # Things in different modules may share a name.
            key = f"{own_name} (used by {name})"
            digests[key] = text_digest(digests[key], digest) if key in digests else digest
    return digests


def _is_users(module: Any) -> bool:
    if module is None or module.__name__.partition(".")[0] in _NOT_USERS:
        return False
    return _LIBRARY_FOLDERS.isdisjoint(Path(getattr(module, "__file__", None) or "").parts)


def _functions(plugin: Any) -> list[FunctionType]:
    """The function itself, or a class's own methods."""
    members = vars(plugin).values() if inspect.isclass(plugin) else [plugin]
    unwrapped = (inspect.unwrap(each) for each in members if callable(each))
    return [
        each
        for each in unwrapped
        if inspect.isfunction(each) and each.__module__ == plugin.__module__
    ]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _used_by(plugin: Any) -> Iterator[tuple[str, Any]]:
    """Base classes, globals, attributes of the user's modules, closures and default arguments."""
    yield from ((base.__name__, base) for base in getattr(plugin, "__bases__", ()))
    if isinstance(plugin, partial):
        yield from (("function", plugin.func), *plugin.keywords.items(), ("arguments", plugin.args))
    for function in _functions(plugin):
        steps = [x for code in _nested(function.__code__) for x in dis.get_instructions(code)]
        names, attributes = (
            sorted({step.argval for step in steps if step.opname in kinds})
            for kinds in (("LOAD_GLOBAL",), ("LOAD_ATTR", "LOAD_METHOD"))
        )
        found = {name: function.__globals__[name] for name in names if name in function.__globals__}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # It has no value yet.
                found[name] = cell.cell_contents
        yield from found.items()
        for module in (x for x in found.values() if inspect.ismodule(x) and _is_users(x)):
            yield from ((name, vars(module)[name]) for name in attributes if name in vars(module))
        parameters = inspect.signature(function).parameters.values()
        yield from ((x.name, x.default) for x in parameters if x.default is not x.empty)


def _constant_digest(value: Any) -> str:
    """Of numbers, text, arrays and collections of them. Empty for anything else."""
    with suppress(AttributeError, TypeError, ValueError):
        return text_digest(json.dumps(value, default=lambda array: array.tolist()))
    return ""


def _digest(plugin: Any) -> str:
    """Of the source, which outlasts versions of Python. Where that is gone, or has been edited
    since it was loaded, of the bytecode."""
    loaded = [function.__code__ for function in _functions(plugin)]
    with suppress(OSError, TypeError, SyntaxError):
        lines, _ = inspect.findsource(plugin)
        written = set(_nested(compile("".join(lines), "", "exec", dont_inherit=True)))
        # Methods that a decorator generated, as `dataclass` does, are in no file.
        if all(code in written or code.co_filename == "<string>" for code in loaded):
            return text_digest(inspect.getsource(plugin))
    parts = [part for code in loaded for part in _nested(code)]
    return text_digest(
        [(x.co_code, x.co_names, *map(_constant_digest, x.co_consts)) for x in parts]
    )
