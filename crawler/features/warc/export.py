"""`export wacz`."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TextIO

from ...core.errors import UsageError
from ...core.messages import count
from ...store.folder import StateFolder
from . import wacz


def export_wacz(
    folder: StateFolder, output: str | None, replacing: Callable[[str], AbstractContextManager[TextIO]]
) -> str:
    if output is None or not output.lower().endswith(".wacz"):
        raise UsageError("export wacz needs a file to write, whose name ends in .wacz: -o site.wacz")
    with replacing(output) as out:
        files, captures, pages = wacz.write(folder, out.buffer)
    return (
        f"Wrote {count(captures, 'capture')} from {count(files, 'WARC file')} to {output}, "
        f"with {count(pages, 'page')} in its list"
    )
