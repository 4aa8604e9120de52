"""Printing what a search finds. Each function gives the exit status."""

from collections.abc import Sequence

from ..app.queries import search
from ..core.messages import log, plain
from ..core.tables import Row
from ..store.folder import StateFolder
from . import terminal

_SHOWN_PAGES = 20
_SHOWN_MATCHES = 5


class _Printer:
    def __init__(self, as_json: bool, limit: int | None) -> None:
        self._as_json, self._found = as_json, 0
        self.wanted = limit and limit + 1
        """One more than is shown, to tell whether there are more."""

    def __call__(self, row: Row) -> None:
        self._found += 1
        if self._found != self.wanted:
            print(self._text(row), end="", flush=True)  # The next match may be long in coming.

    def _text(self, row: Row) -> str:
        if self._as_json:
            from ..app.export import json_line

            return json_line(row)
        matches = row.get("matches", [])
        lines = matches[:_SHOWN_MATCHES] or [row["title"], row["snippet"]]
        lines += [f"and {len(matches) - _SHOWN_MATCHES:,} more"] if matches[_SHOWN_MATCHES:] else []
        indented = "".join(f"  {plain(' '.join(line.split()))}\n" for line in lines if line)
        return f"{plain(row['url'])}\n{indented}"

    def finish(self, warnings: Sequence[str]) -> int:
        if not self._found:
            terminal.say("No page matches.")
        elif self._found == self.wanted:
            terminal.say("More pages match: a greater --limit shows them.")
        for warning in warnings:
            log.warning("%s", warning)
        return 0 if self._found else 1


def print_ranked(folders: list[StateFolder], query: str, limit: int | None, as_json: bool) -> int:
    printer = _Printer(as_json, limit or (None if as_json else _SHOWN_PAGES))
    return printer.finish(search.by_words(folders, query, printer, printer.wanted))


def print_matches(
    folders: list[StateFolder], kind: str, pattern: str, limit: int | None, as_json: bool
) -> int:
    printer = _Printer(as_json, limit)
    return printer.finish(search.by_pattern(folders, kind, pattern, printer, printer.wanted))
