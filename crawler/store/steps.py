"""Tables, as their owner declares them, and how one that has changed its shape is brought up to date."""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .results import StoredResult

if TYPE_CHECKING:
    from .database import Store
    from .folder import StateFolder


class Step(NamedTuple):
    """A new table, index or trigger needs no step, and nor does a new column at the end of a table."""

    version: int
    """The format in which the table changed. The step applies to every store that is older."""
    table: str
    rows: str | None = None
    """A query for the table's rows in the current shape, with {} for the old table. None drops them."""
    move: Callable[[sqlite3.Connection], None] | None = None
    """Fills the new table from old_TABLE, where inserting `rows` in one go would not do."""


class FeatureFiles(Protocol):
    """The files that a feature keeps in a state folder, beside its tables."""

    def of_crawl(self) -> list[Path]:
        """Those that go with this crawl to previous/."""

    def owns(self, path: Path) -> bool: ...

    def retire(self, crawl: "StateFolder") -> None:
        """This crawl, or the previous one, is about to be deleted. After a kill, this is called again."""

    def hand_over(self, store: "Store") -> None:
        """Make this crawl's files known to the new store that inherits them."""


FilesIn = Callable[["StateFolder"], FeatureFiles | None]
"""None if the folder has none of them."""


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
    totals: Mapping[str, str] = {}
    """Counts of pages that `stats`, the progress line and the summary show: each one's label and topic."""
    files: FilesIn | None = None
