"""Putting the templates, the style sheet, the script and the data into one file."""

import base64
import hashlib
import json
import re
import zlib
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2

from ...core import messages
from .text import readable, readable_url, without_advice

_HERE = Path(__file__).parent
_MODULES = (
    *("dom", "address", "data", "links", "cells", "csv", "listing"),
    *("lists", "rule", "tree", "page", "main"),
)
"""Each comes after those that it imports."""


def packed(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 5)).decode()


def packed_json(data: object) -> str:
    return packed(json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def _script() -> str:
    """An inline module cannot import another, so the modules share one scope, and need no imports."""
    source = "".join((_HERE / "script" / f"{name}.js").read_text("utf-8") for name in _MODULES)
    return re.sub(r"^import .*\n", "", source, flags=re.MULTILINE)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": "{:,}".format, "size": messages.size, "duration": messages.duration}
    environment.filters |= {"rate": messages.rate, "counted": messages.count}
    environment.filters |= {
        "readable": readable,
        "readable_url": readable_url,
        "without_advice": without_advice,
    }
    environment.globals["address"] = lambda view, **query: f"#/{view}?{urlencode(query, errors='replace')}"
    return environment.get_template("report.html")


def fill(**values: Any) -> str:
    script = _script()
    return _template().render(
        **values,
        style=(_HERE / "report.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
