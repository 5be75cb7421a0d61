"""Finds the layout that --layout names: a built-in one, or a JSON mapping file."""

from collections.abc import Sequence
from pathlib import Path

from bioskel.data.joint_names import KNOWN_NAMES, plain
from bioskel.data.layouts import LAYOUTS, Layout
from bioskel.errors import FileFault, InputError, blaming
from bioskel.io.text import read_json


def find_layout(name: str, count: int, names: Sequence[str] | None) -> Layout:
    """A built-in layout, or the user's mapping file applied to a recording's joints."""
    if name in LAYOUTS:
        if count != len(LAYOUTS[name].joints):
            raise FileFault(f"has {count} joints, but {name} has {len(LAYOUTS[name].joints)}")
        return LAYOUTS[name]
    joints, spelled = [""] * count, [plain(each) for each in names or ()]
    for joint, source in read_mapping(name).items():
        if isinstance(source, str) and plain(source) in spelled:
            joints[spelled.index(plain(source))] = joint
        elif isinstance(source, int) and 0 <= source < count:
            joints[source] = joint
        else:
            raise FileFault(f"has no joint {source!r}, which {name} gives for {joint}")
    return Layout(Path(name).name, tuple(joints))


def read_mapping(name: str) -> dict[str, int | str]:
    if not Path(name).is_file():
        raise InputError(f"--layout {name}: neither a file nor one of {', '.join(LAYOUTS)}")
    with blaming(name):
        mapping = read_json(Path(name))
        if not isinstance(mapping, dict):
            raise FileFault('expected an object such as {"hip_left": 11, "head": "Kopf"}')
        if unknown := [joint for joint in mapping if joint not in KNOWN_NAMES]:
            raise FileFault(f"unknown joint {unknown[0]!r}; use {', '.join(KNOWN_NAMES)}")
        if len({str(source) for source in mapping.values()}) < len(mapping):
            raise FileFault("two joints are given the same source")
    return mapping
