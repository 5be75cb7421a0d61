"""Puts a page together as one file that needs no network."""

import json
import re
from importlib.resources import files
from typing import Any

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def _text(*names: str) -> str:
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def document(template: str, scripts: tuple[str, ...], data: Any, **markup: str) -> bytes:
    """The template's {{name}} stands for `markup[name]`, which the caller has escaped."""
    # With no "<" in it, a file's name cannot close the script element that holds it.
    payload = json.dumps(data, allow_nan=False).replace("<", "\\u003c")
    body = re.sub(r"{{(\w+)}}", lambda slot: markup[slot[1]], _text(f"web/{template}"))
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>bioskel</title>
<style>{_text("vendor/uPlot.min.css", "web/style.css")}</style>
{body}
<script id="data" type="application/json">{payload}</script>
<script>{_text("vendor/uPlot.min.js")}</script>
<script>
"use strict";
const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
{_text(*(f"web/{script}" for script in scripts))}
</script>
</html>
""".encode(errors="replace")
