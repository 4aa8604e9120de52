"""From an older format of the store to the current one.

A reader sees an older store through temporary views, and changes nothing. A writer migrates it in one
transaction, so a kill or a full disk leaves the old format whole.

New tables, indexes and triggers, and new columns at the end of a table, are found by comparing the store
with the current schema. Only a table that has changed its shape needs a numbered `Step`.
"""

import logging
import sqlite3
import time
from collections.abc import Container, Iterable
from contextlib import closing
from pathlib import Path

from ..core.model import Kind
from .queue import FIRST
from .schema import FORMAT_VERSION, Schema
from .steps import Step

log = logging.getLogger(__name__)

_ROWS_A_STEP = 200_000
_PROGRESS_INTERVAL = 2.0

# Format 1 has one `rank` for level and priority: the depth, or -1. It lists the deferred URLs in `meta`.
_IS_LISTED_SITEMAP = f"(kind = {Kind.SITEMAP} AND parent IS NOT NULL)"
_HAS_DEPTH = "(SELECT json_extract(value, '$.depth') NOT NULL FROM meta WHERE name = 'settings')"
_QUEUE_OF_FORMAT_1 = f"""
    SELECT
        host,
        iif(rank >= 0 AND {_HAS_DEPTH}, rank + {_IS_LISTED_SITEMAP}, 0) AS level,
        iif(rank < 0, {FIRST}, 2 * rank + 3 * {_IS_LISTED_SITEMAP}) AS priority,
        id,
        chain,
        0 AS retried,
        id IN (SELECT ids.value FROM meta, json_each(meta.value) AS ids WHERE name = 'put_off') AS deferred
    FROM {{}} CROSS JOIN main.urls USING (id)
"""


def _move_queue(db: sqlite3.Connection) -> None:
    """In steps, so that the new table takes the pages that the old one gives up."""
    total, moved = db.execute("SELECT total(queued) FROM hosts").fetchone()[0], 0
    shown_at, in_order = time.monotonic(), "FROM old_queue ORDER BY host, rank, id"
    step = _QUEUE_OF_FORMAT_1.format(f"(SELECT * {in_order} LIMIT {_ROWS_A_STEP})")
    while count := db.execute(f"INSERT INTO queue {step}").rowcount:
        last = db.execute(f"SELECT host, rank, id {in_order} LIMIT 1 OFFSET ?", (count - 1,)).fetchone()
        db.execute("DELETE FROM old_queue WHERE (host, rank, id) <= (?, ?, ?)", last)
        moved += count
        if time.monotonic() - shown_at > _PROGRESS_INTERVAL:
            shown_at = time.monotonic()
            log.info("Upgraded %s of %s queued URLs.", f"{moved:,}", f"{total:,.0f}")


_STEPS = [Step(2, "queue", _QUEUE_OF_FORMAT_1, _move_queue)]


def view_as_current(db: sqlite3.Connection, schema: Schema, version: int) -> None:
    _pass_over_triggers(db)
    steps = _steps(db, schema, version)
    emptied = {table for table, step in steps.items() if not step.rows}
    for sql in _missing(db, schema, "table", emptied):
        db.execute(sql.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    for table, columns in _missing_columns(db, schema, steps).items():
        added = ", ".join(f"{default or 'NULL'} AS {name}" for name, _, default in columns)
        db.execute(f"CREATE TEMP VIEW {table} AS SELECT *, {added} FROM main.{table}")
    for table, step in steps.items():
        if step.rows:
            db.execute(f"CREATE TEMP VIEW {table} AS {step.rows.format(f'main.{table}')}")


def migrate(db: sqlite3.Connection, path: Path, schema: Schema, version: int) -> None:
    log.info("Upgrading %s to format %d, which earlier releases cannot open.", path, FORMAT_VERSION)
    _pass_over_triggers(db)
    # Some builds overwrite each freed page, which would copy the old tables to the log.
    db.executescript("PRAGMA secure_delete = OFF; PRAGMA synchronous = FULL; BEGIN IMMEDIATE")
    with db:
        steps = _steps(db, schema, version)
        _drop_triggers(db)
        for table in steps:
            _set_aside(db, table)
        for table, columns in _missing_columns(db, schema, steps).items():
            for name, declaration, default in columns:
                initial = f"DEFAULT {default}" if default else ""
                db.execute(f"ALTER TABLE {table} ADD COLUMN {name} {declaration} {initial}")
        for sql in [*_missing(db, schema, "table"), *_missing(db, schema, "index")]:
            db.execute(sql)
        for table, step in steps.items():
            if step.move:
                step.move(db)
            elif step.rows:
                db.execute(f"INSERT INTO {table} {step.rows.format(f'old_{table}')}")
        for table in steps:
            db.execute(f"DROP TABLE old_{table}")
        for sql in _missing(db, schema, "trigger"):  # Last, so that moved rows are not counted again.
            db.execute(sql)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _steps(db: sqlite3.Connection, schema: Schema, version: int) -> dict[str, Step]:
    """For each table that the store has in an old shape, the step that starts from that shape."""
    due = (step for step in [*_STEPS, *schema.steps] if step.version > version and step.table in _names(db))
    return {step.table: step for step in sorted(due, key=lambda step: -step.version)}


def _set_aside(db: sqlite3.Connection, table: str) -> None:
    query = "SELECT name FROM sqlite_master WHERE type = 'index' AND tbl_name = ? AND sql NOT NULL"
    for (index,) in db.execute(query, (table,)).fetchall():
        db.execute(f"DROP INDEX {index}")
    db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")


def _names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM main.sqlite_master")}


def _pass_over_triggers(db: sqlite3.Connection) -> None:
    """SQLite 3.34 cannot parse the triggers of format 1. With this setting, it opens the store without."""
    db.execute("PRAGMA writable_schema = ON")


def _drop_triggers(db: sqlite3.Connection) -> None:
    """Those that SQLite has passed over can only be deleted from its catalogue."""
    for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
        db.execute(f"DROP TRIGGER IF EXISTS {name}")
    db.execute("DELETE FROM sqlite_master WHERE type = 'trigger'")


def _current(schema: Schema) -> "closing[sqlite3.Connection]":
    db = sqlite3.connect(":memory:")
    db.executescript(schema.sql)
    return closing(db)


def _missing(db: sqlite3.Connection, schema: Schema, kind: str, unusable: Iterable[str] = ()) -> list[str]:
    """The SQL of each object of the current schema that the store lacks."""
    present = _names(db).difference(unusable)
    with _current(schema) as current:
        rows = current.execute("SELECT name, sql FROM sqlite_master WHERE type = ?", (kind,))
        return [sql for name, sql in rows if sql and name not in present]


def _missing_columns(
    db: sqlite3.Connection, schema: Schema, reshaped: Container[str]
) -> dict[str, list[tuple[str, str, str | None]]]:
    """By table, each one's name, declaration and default."""
    missing = {}
    with _current(schema) as current:
        for (table,) in current.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            present = db.execute(f"PRAGMA main.table_info({table})").fetchall()
            added = current.execute(f"PRAGMA table_info({table})").fetchall()[len(present) :]
            if present and added and table not in reshaped:
                missing[table] = [
                    (name, kind + " NOT NULL" * is_required, default)
                    for _, name, kind, is_required, default, _ in added
                ]
    return missing
