"""Rows as a Parquet file, typed, and written a batch at a time."""

import json
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from enum import StrEnum
from tempfile import TemporaryFile
from types import NoneType, UnionType
from typing import IO, Any, get_args, get_origin

import pyarrow as arrow
from pyarrow.parquet import ParquetWriter

Row = Mapping[str, Any]

_BATCH_ROWS = 20_000
_BATCH_BYTES = 16 << 20
_EXACT_IN_A_FLOAT = 2**53
_to_json = json.JSONEncoder(ensure_ascii=False).encode
_TIME = arrow.timestamp("ms", "UTC")
_SCALARS = {str: arrow.string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}


def write(columns: Mapping[str, Any], rows: Iterable[Row], out: IO[bytes]) -> int:
    """Gives the number of rows. A column whose type is `Any` gets the type that all its values share."""
    unknown: dict[str, set[Any]] = {name: set() for name, hint in columns.items() if hint is Any}
    if not unknown:
        return _write(columns, rows, out)
    with TemporaryFile() as spool:  # The types must be known before the first batch is written.
        count = 0
        for row in rows:
            count += 1
            pickle.dump(row, spool)
            for name in unknown.keys() & row.keys():
                unknown[name].add(_type_of(row[name]))
        spool.seek(0)
        shared = {name: _shared(types) for name, types in unknown.items()}
        return _write({**columns, **shared}, (pickle.load(spool) for _ in range(count)), out)


def _type_of(value: Any) -> Any:
    if isinstance(value, list):
        return frozenset(object if isinstance(member, list) else _type_of(member) for member in value)
    return object if isinstance(value, int) and abs(value) > _EXACT_IN_A_FLOAT else type(value)


def _shared(types: set[Any]) -> Any:
    """One type for values of all these types. A list's type is the set of its elements' types."""
    types = types - {NoneType}
    if types and all(isinstance(kind, frozenset) for kind in types):
        element = _shared(set().union(*types))
        return list[element] if element in _SCALARS else object  # type: ignore[valid-type]
    if types == {int, float}:
        return float
    return object if len(types) > 1 else next(iter(types), str)


def _column(hint: Any) -> tuple[arrow.DataType, Callable[[Any], Any] | None]:
    """The Arrow type for a Python type, and what converts a value. What has none is written as JSON."""
    if isinstance(hint, UnionType) and len(kinds := set(get_args(hint)) - {NoneType}) == 1:
        hint = kinds.pop()
    if hint in _SCALARS:
        return _SCALARS[hint], None
    if isinstance(hint, type) and issubclass(hint, StrEnum):
        return arrow.string(), None
    if hint is datetime:
        return _TIME, _moment
    if get_origin(hint) is list and get_args(hint)[0] in _SCALARS:
        return arrow.list_(_SCALARS[get_args(hint)[0]]), None
    if hint == dict[str, list[str]]:
        return arrow.map_(arrow.string(), arrow.list_(arrow.string())), None
    return arrow.json_(), _to_json


def _moment(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _write(columns: Mapping[str, Any], rows: Iterable[Row], out: IO[bytes]) -> int:
    typed = {name: _column(hint) for name, hint in columns.items()}
    schema, count = arrow.schema([(name, kind) for name, (kind, _) in typed.items()]), 0
    with ParquetWriter(out, schema, compression="zstd") as writer:
        for batch in _batches(rows):
            count += len(batch)
            arrays = [_array([row.get(name) for row in batch], *column) for name, column in typed.items()]
            writer.write_batch(arrow.record_batch(arrays, schema=schema))
    return count


def _array(values: list[Any], kind: arrow.DataType, convert: Callable[[Any], Any] | None) -> arrow.Array:
    if convert:
        values = [None if value is None else convert(value) for value in values]
    return arrow.array(values, kind)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += sum(len(str(value)) for value in row.values() if isinstance(value, str | list | dict))
        if len(batch) >= _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
