"""A repr of a line or two, for records that hold arrays or long lists."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

_LONGEST_VALUE = 100


def _brief(value: Any) -> str:
    if getattr(value, "ndim", 0):
        return f"{value.dtype}{list(value.shape)}"
    if isinstance(value, float):
        return f"{value:.4g}"
    # A long collection has a long repr, which need not be built to know that.
    is_collection = isinstance(value, list | Mapping) or type(value) is tuple
    if is_collection and (len(value) > _LONGEST_VALUE or len(repr(value)) > _LONGEST_VALUE):
        return f"<{type(value).__name__} of {len(value)}>"
    return repr(value)


def short_repr(record: Any) -> str:
    """Of a named tuple or a dataclass: arrays by type and shape, and long collections by length."""
    names = [each.name for each in fields(record)] if is_dataclass(record) else record._fields
    values = ", ".join(f"{name}={_brief(getattr(record, name))}" for name in names)
    return f"{type(record).__name__}({values})"
