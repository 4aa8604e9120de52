"""Temporary tables, which let a reader sort and index on disk without changing the store."""

import itertools
import sqlite3

_numbers = itertools.count()


def temp_table(db: sqlite3.Connection, definition: str) -> str:
    """Make one, and give its name. No two share a name, so several readers may use one connection.

    Do so before reading any rows: a change of schema can abort the queries that are under way.
    """
    name = f"scratch_{next(_numbers)}"
    db.execute(f"CREATE TEMP TABLE {name} {definition}")
    return name
