"""A table of results, as an export takes it."""

from collections import UserDict
from collections.abc import Callable, Container, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

Row = dict[str, Any]


class LazyColumns(UserDict[str, Any]):
    """Columns that take a pass over the rows to find. JSON Lines needs none, and saves the pass."""

    def __init__(self, find: Callable[[], dict[str, Any]]) -> None:
        self._find = find

    @cached_property
    def data(self) -> dict[str, Any]:  # type: ignore[override]
        return self._find()


class Table(NamedTuple):
    columns: Mapping[str, Any]
    """Each one's Python type. A `datetime` is ISO 8601 text in the rows. `Any` is found from the values."""
    rows: Iterable[Row]

    @classmethod
    def of(cls, row_type: type, rows: Iterable[tuple[Any, ...]], left_out: Container[str] = ()) -> "Table":
        """From named tuples. The columns that are left out are the last."""
        columns = {name: hint for name, hint in get_type_hints(row_type).items() if name not in left_out}
        return cls(columns, (dict(zip(columns, row, strict=False)) for row in rows))
