"""Making the store of a whole crawl from those of its parts, so that every command reads it as any other.

A table is merged by the names of its columns, so a feature's new one needs no word here: `sequence` is a
record's, `id` and `parent` are a URL's, and `host` is a host's. Bodies stay where they are, in `parts/K`.

Invariants:
- The store is made as a draft, and replaced in one transaction. Only the parts' stores hold the truth.
- A URL that several parts have, such as a shared image, is in it once.
- The records of each run of the whole come together, in the order in which they were fetched.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import accumulate
from pathlib import Path

from ...core.model import Kind, Reason, pack
from ...features.duplicates import sketches
from ...features.warc.files import ArchiveFiles
from ...store.database import Store
from ...store.files import link_or_copy, naming_faults
from ...store.folder import StateFolder
from ...store.urls import CHUNK
from ..folders import state_folder
from .summing import sum_meta

_OF_THE_WHOLE = ("meta", "known", "former_seeds", "baseline", "expected", "sites", "roots")
_LEFT_OUT = (
    *("hosts", "fingerprints", "tallies", "shared_seeds", "sketches", "bands"),  # These are made anew.
    *("meta", "known", "former_seeds", "baseline", "expected", "accepted", "content_concluded"),
    *(
        "referrers",
        "cookies",
        "hashes",
        "copies",
        "samples",
        "waiting",
        "origins",
    ),  # Only crawling needs these.
)
_NEW_ID = "(SELECT new FROM moved WHERE old = row.{})"
_COLUMNS = {
    "id": _NEW_ID.format("id"),
    "parent": _NEW_ID.format("parent"),
    "sequence": "(SELECT new FROM resequenced WHERE old = row.sequence)",
    "host": "(SELECT id FROM main.hosts WHERE name = (SELECT name FROM part.hosts WHERE id = row.host))",
    "chain": "x''",
}
_IS_KEPT = "(SELECT is_kept FROM moved WHERE old = row.id)"
_IS_UNKNOWN = "row.fingerprint NOT IN (SELECT fingerprint FROM chosen)"
_EXCEPTIONS: Mapping[str, tuple[Mapping[str, str], str]] = {
    "items": ({"sequence": "NULL"}, _IS_KEPT),
    "skips": ({"sequence": "NULL"}, f"iif(row.id, {_IS_KEPT}, {_IS_UNKNOWN})"),
    "doubts": ({"sequence": "NULL"}, "1"),
    "patterns": ({"id": "NULL"}, "1"),
    "outbound": (
        {"sequence": "row.sequence"},
        f"{_IS_UNKNOWN} AND row.fingerprint NOT IN (SELECT fingerprint FROM main.skips)",
    ),
}
"""The tables in which such a column means something else, each with the condition on its rows."""

_SCRATCH = """
CREATE TEMP TABLE chosen (fingerprint INTEGER PRIMARY KEY, part, old, rank, depth, run, fetched_at);
CREATE TEMP TABLE numbered (fingerprint INTEGER PRIMARY KEY, part, old, id, sequence);
CREATE TEMP TABLE moved (old INTEGER PRIMARY KEY, new, is_kept, sequence);
CREATE TEMP TABLE resequenced (old INTEGER PRIMARY KEY, new);
CREATE TEMP TABLE sketched (sequence INTEGER PRIMARY KEY, id, sketch);
"""
# Of the parts that have a URL, the one that has it as a page counts, or else one that has its record.
_CHOOSE = f"""
INSERT INTO chosen SELECT fingerprint, :part, id, 2 * (urls.kind = {Kind.ASSET}) + (sequence IS NULL),
    urls.depth, (SELECT count(*) FROM json_each(:marks) WHERE value < sequence), fetched_at
FROM part.urls LEFT JOIN part.records USING (id) WHERE true
ON CONFLICT (fingerprint) DO UPDATE SET (part, old, rank, depth, run, fetched_at) =
    (excluded.part, excluded.old, excluded.rank, excluded.depth, excluded.run, excluded.fetched_at)
WHERE excluded.rank < rank
"""
_NUMBER = """
INSERT INTO numbered SELECT fingerprint, part, old, row_number() OVER (ORDER BY depth, part, old),
    iif(fetched_at IS NULL, NULL, row_number() OVER (ORDER BY fetched_at IS NULL, run, fetched_at))
FROM chosen ORDER BY 1
"""
_MAP = f"""
DELETE FROM moved; DELETE FROM resequenced;
INSERT INTO moved SELECT its.id, numbered.id, part = {{part}} AND old = its.id, sequence
    FROM (SELECT id, fingerprint FROM part.referrers UNION ALL SELECT id, fingerprint FROM part.urls) AS its
    CROSS JOIN numbered USING (fingerprint);
INSERT INTO resequenced SELECT records.sequence, moved.sequence FROM part.records CROSS JOIN moved ON old = id
    WHERE is_kept AND moved.sequence;
INSERT OR IGNORE INTO sketched SELECT sequence, new, sketch FROM part.sketches CROSS JOIN moved ON old = id
    WHERE is_kept AND sequence;
INSERT INTO main.hosts (name, crawl_delay, paused_until, aside, probe_at, strikes)
    SELECT name, crawl_delay, paused_until, aside, probe_at, strikes FROM part.hosts WHERE true
    ON CONFLICT (name) DO UPDATE SET aside = coalesce(aside, excluded.aside);
DELETE FROM main.skips WHERE reason = '{Reason.PART}' AND fingerprint IN (SELECT fingerprint FROM part.skips);
"""
_COUNT_QUEUES = "UPDATE hosts SET queued = (SELECT count(*) FROM queue WHERE host = hosts.id)"


def merge(folder: StateFolder, whole: Store) -> Iterator[None]:
    """Steps, in a folder that is locked. `whole` is its store, open to be written."""
    path = folder.path / "merged.db.partial"
    with ExitStack() as stack:
        parts = _current_parts(folder, whole, stack)
        stack.callback(path.unlink, missing_ok=True)
        path.unlink(missing_ok=True)
        with Store.creating(path, folder.schema) as draft:
            draft.db.commit()
            draft.db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {_SCRATCH}")
            yield from _fill(draft, whole, parts)
            sum_meta(draft, list(parts.values()))
            _link_archives(folder, parts)
            folder.checkpoint.unlink(missing_ok=True)  # It goes by the URLs' ids.
            draft.db.commit()
            with naming_faults(whole.path):
                draft.db.backup(whole.db)
    vars(whole.queue).pop("length", None)


def _current_parts(folder: StateFolder, whole: Store, stack: ExitStack) -> dict[int, Store]:
    """A part that has yet to start over with the whole is left out."""
    parts = {}
    for number in range(1, whole.meta.settings["parts"] + 1):
        if (part := state_folder(folder.parts / str(number))).store.exists():
            store = stack.enter_context(part.reading())
            if whole.meta.parts_by_hand or store.meta.whole_id == whole.meta.id:
                parts[number] = store
    return parts


def _fill(draft: Store, whole: Store, parts: Mapping[int, Store]) -> Iterator[None]:
    db = draft.db
    with _attached(db, whole.path):
        for table in set(_OF_THE_WHOLE).intersection(_tables(db)):
            db.execute(f"INSERT INTO main.{table} SELECT * FROM part.{table}")
        db.execute(
            "INSERT OR IGNORE INTO main.shared_seeds SELECT fingerprint, url, request, 0 FROM part.urls "
            f"WHERE kind = {Kind.SEED} UNION ALL SELECT * FROM part.shared_seeds "
            f"UNION ALL SELECT fingerprint, url, request, 0 FROM part.skips WHERE kind = {Kind.SEED}"
        )
    for number, part in parts.items():
        marks = part.meta.whole_runs or [run["after"] for run in part.meta.runs]
        with _attached(db, part.path):
            db.execute(_CHOOSE, {"part": number, "marks": json.dumps(marks)})
        yield
    db.execute(_NUMBER)
    for number, part in parts.items():
        with _attached(db, part.path):
            db.executescript(f"BEGIN; {_MAP.format(part=number)}")
            for table in _tables(db):
                if table not in _LEFT_OUT:
                    db.execute(_copying(db, table))
                    yield
    yield from _rebuild(draft)


def _rebuild(draft: Store) -> Iterator[None]:
    """What follows from the merged rows."""
    db = draft.db
    db.executescript(f"BEGIN; {_COUNT_QUEUES}")
    # Only the seeds that no part has admitted are needed there.
    is_admitted = "SELECT fingerprint FROM {} WHERE kind = " + str(int(Kind.SEED))
    for table in ("urls", "skips"):
        db.execute(f"DELETE FROM shared_seeds WHERE fingerprint IN ({is_admitted.format(table)})")
    db.execute("DELETE FROM outbound WHERE fingerprint IN (SELECT fingerprint FROM skips)")
    rows = db.execute("SELECT fingerprint FROM urls ORDER BY id")
    chunks = iter(lambda: pack(row[0] for row in rows.fetchmany(CHUNK)), b"")
    db.executemany("INSERT INTO fingerprints VALUES (?, ?)", enumerate(chunks))
    for url_id, sketch in db.execute("SELECT id, sketch FROM sketched ORDER BY sequence"):
        sketches.add(db, url_id, sketch)
        yield
    by_run = dict(db.execute("SELECT run, count(*) FROM chosen WHERE fetched_at NOT NULL GROUP BY 1"))
    runs = draft.meta.runs
    marks = accumulate(by_run.get(index, 0) for index in range(len(runs)))
    draft.meta.runs = [{**run, "after": mark} for run, mark in zip(runs, marks, strict=True)]


def _tables(db: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM main.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for (name,) in db.execute(query)]


def _copying(db: sqlite3.Connection, table: str) -> str:
    """The statement that adds a part's rows. One that the whole has already is left out."""
    names = [row[1] for row in db.execute(f"PRAGMA main.table_info({table})")]
    usual = _COLUMNS["sequence"] if "sequence" in names else _IS_KEPT if "id" in names else "1"
    own, condition = _EXCEPTIONS.get(table, ({}, usual))
    values = ", ".join(own.get(name) or _COLUMNS.get(name, f'row."{name}"') for name in names)
    return f"INSERT OR IGNORE INTO main.{table} SELECT {values} FROM part.{table} AS row WHERE {condition}"


@contextmanager
def _attached(db: sqlite3.Connection, path: Path) -> Iterator[None]:
    db.execute("ATTACH ? AS part", (f"{path.absolute().as_uri()}?mode=ro",))
    yield
    db.commit()
    db.execute("DETACH part")


def _link_archives(folder: StateFolder, parts: Mapping[int, Store]) -> None:
    """The whole's archive is the parts' files, under second names."""
    files, linked = ArchiveFiles(folder), set()
    for part in parts.values():
        for path in ArchiveFiles(state_folder(part.path.parent)).of_crawl():
            files.warcs.mkdir(exist_ok=True)
            linked.add(link := files.warcs / path.name)
            link_or_copy(path, link)
    for path in set(files.of_crawl()) - linked:  # Its part has lost its disk.
        files.move_to_history(path)
