"""Tables, as their owner declares them, and how one that has changed its shape is brought up to date."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .results import StoredResult


class Step(NamedTuple):
    """A new table, index or trigger needs no step, and nor does a new column at the end of a table."""

    version: int
    """The format in which the table changed. The step applies to every store that is older."""
    table: str
    rows: str | None = None
    """A query for the table's rows in the current shape, with {} for the old table. None drops them."""
    move: Callable[[sqlite3.Connection], None] | None = None
    """Fills the new table from old_TABLE, where inserting `rows` in one go would not do."""


class Tables(NamedTuple):
    sql: str = ""
    steps: Sequence[Step] = ()
    pending: str | None = None
    """A query that gives a row while these tables hold work that the crawl has yet to do."""
    results: Sequence[StoredResult[Any]] = ()
    page_fields: Mapping[str, str] = {}
    """Fields of `Page` that these tables work out, each as a column of a query on `records`."""
    unconcluded: str | None = None
    """A query that gives a row while there are records that its feature's `conclude` has yet to see."""
