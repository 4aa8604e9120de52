"""What a user's handler sees and yields, and running it. Handlers run between parsing and completion."""

import hashlib
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...core.errors import UsageError


def source_hash(handler: Callable[..., Any]) -> str | None:
    """Of the file that defines it. None if there is no such file, as in a notebook."""
    try:
        return hashlib.sha256(Path(inspect.getfile(inspect.unwrap(handler))).read_bytes()).hexdigest()[:16]
    except (OSError, TypeError):
        return None


def script_functions(given: Mapping[str, Any]) -> dict[str, Any]:
    """The functions of a --script, as settings. A crawl without one loads no more of this."""
    if not given.get("script"):
        return {}
    if given.get("handle"):
        raise UsageError("give either a handler or a script, not both")
    from .script import load_script

    functions = load_script(given["script"])
    for name in ("login", "on_error"):
        if functions[name] and given.get(name):
            raise UsageError(f"{given['script']} has its own {name}, so give no other")
    return {name: function for name, function in functions.items() if function}
