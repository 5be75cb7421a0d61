"""Users' own streams and networks. A run stores their names, and never loads code by itself."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from bioskel.errors import InputError, refuse_urls
from bioskel.recognition.plugin_code import code_digests
from bioskel.recognition.settings import ResNetSettings, Settings
from encoders.streams import STREAMS, Stream

Plugins = Mapping[str, Callable[..., Any]]
Plugin = Callable[..., Any] | Path | str
_TAKEN = {*STREAMS, "fused", "joint"}


def name_of(plugin: Callable[..., Any]) -> str:
    name = getattr(plugin, "__name__", "")
    if name in STREAMS and STREAMS[name] is plugin:
        return name
    if not name.isidentifier() or name in _TAKEN:
        raise InputError(f"{name or plugin}: a stream or network needs a name of its own")
    return name


def _defined_in(path: Path) -> Plugins:
    spec = spec_from_file_location(f"bioskel_plugin_{path.stem}", path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InputError(f"--plugins {path}: no such Python file")
    module = sys.modules[spec.name] = module_from_spec(spec)
    # From the text, since Python's cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), path.absolute(), "exec", dont_inherit=True), vars(module))
    return {name: value for name, value in vars(module).items() if callable(value)}


def load_plugins(plugins: Iterable[Plugin] | Plugin) -> Plugins:
    """From callables, and from Python files that define them."""
    found: dict[str, Callable[..., Any]] = {}
    is_one = callable(plugins) or isinstance(plugins, str | os.PathLike)
    each: Any
    for each in [plugins] if is_one else plugins:  # type: ignore[union-attr]
        refuse_urls(each)
        found |= {name_of(each): each} if callable(each) else _defined_in(Path(each))
    return found


def take_plugins(options: dict[str, Any]) -> Plugins:
    """Takes the callables out of training's keywords, and leaves their names."""
    plugins = dict(load_plugins(options.pop("plugins", ())))

    def named(value: Any) -> Any:
        if not callable(value):
            return value
        plugins[name := name_of(value)] = value
        return name

    if isinstance(options.get("streams"), list | tuple):
        options["streams"] = [named(stream) for stream in options["streams"]]
    options["network"] = named(options.get("network"))
    return plugins


def streams_by_name(streams: Iterable[str | Stream]) -> dict[str, Stream]:
    if unknown := [each for each in streams if not callable(each) and each not in STREAMS]:
        raise InputError(f"{unknown[0]}: is not a function, nor one of {', '.join(STREAMS)}")
    return dict((name_of(s), s) if callable(s) else (s, STREAMS[s]) for s in streams)


def plugin_digests(settings: Settings, plugins: Plugins) -> dict[str, str]:
    """Of the code of each plugin that `settings` use, and what it calls. All must be there."""
    if not isinstance(settings, ResNetSettings):
        return {}
    for name in set(settings.streams) & set(STREAMS) & set(plugins):
        name_of(plugins[name])  # It would be passed over for ours in silence.
    names = [name for name in settings.streams if name not in STREAMS]
    names += filter(None, [settings.network])
    for name in names:
        if name not in plugins or name in _TAKEN:
            fault = f"streams: {name} is none of {', '.join(STREAMS)}"
            fault = f"network: {name} is not defined" if name == settings.network else fault
            raise InputError(
                f"{fault}; for your own, give its file as --plugins, "
                "or in Python give it in plugins=[...]"
            )
    return {key: x for name in names for key, x in code_digests(name, plugins[name]).items()}
