"""The kernel's tables in crawl.db. docs/guarantees.md describes the format.

A column that an older format lacks comes last in its table, where `migrations.py` adds it.
"""

from collections.abc import Iterable

from ..core.model import PAGE_KINDS
from .files import APPLICATION_ID
from .steps import Tables

FORMAT_VERSION = 3

_COUNTED = f"{{row}}.kind IN ({', '.join(map(str, PAGE_KINDS))}) AND {{row}}.redirect IS NULL"
ADD_TO_TALLY = (
    "ON CONFLICT (topic, label) DO UPDATE SET count = count + excluded.count, bytes = bytes + excluded.bytes"
)

# Triggers keep the counts, so that `stats` reads a few rows however large the crawl is.
_TALLY_RECORD = f"""
    INSERT INTO tallies VALUES
        ('record', iif({{row}}.redirect IS NULL, 'page', 'redirect'), {{sign}}1, {{sign}}{{row}}.bytes),
        ('status', coalesce({{row}}.status, ''), {{sign}}1, 0),
        ('error', coalesce({{row}}.error, ''), {{sign}}1, 0),
        ('depth', {{row}}.depth, {{sign}}1, 0),
        ('type', coalesce({{row}}.content_type, ''), {{sign}}1, {{sign}}{{row}}.bytes),
        ('ms', iif({{row}}.status IS NULL, '', CASE
            WHEN {{row}}.elapsed_ms < 10 THEN round({{row}}.elapsed_ms, 1)
            WHEN {{row}}.elapsed_ms < 100 THEN round({{row}}.elapsed_ms)
            WHEN {{row}}.elapsed_ms < 1000 THEN round({{row}}.elapsed_ms / 10) * 10
            ELSE round({{row}}.elapsed_ms / 100) * 100 END), {{sign}}1, 0),
        ('mark', iif({{row}}.truncated, 'truncated', iif({{row}}.not_modified, 'not_modified', '')),
            {{sign}}1, 0),
        ('worker', coalesce({{row}}.worker, ''), {{sign}}1, {{sign}}{{row}}.bytes)
    {ADD_TO_TALLY};
    UPDATE hosts SET
        records = records + {{sign}}1,
        pages = pages + {{sign}}({_COUNTED}),
        failures = failures + {{sign}}({{row}}.error IS NOT NULL OR {{row}}.status >= 400),
        bytes = bytes + {{sign}}{{row}}.bytes
    WHERE id = {{row}}.host;
"""
_TALLY_SKIP = f"INSERT INTO tallies VALUES ('skip', {{row}}.reason, {{sign}}1, 0) {ADD_TO_TALLY};"
_TALLY_ITEM = f"INSERT INTO tallies VALUES ('item', 'item', {{sign}}1, 0) {ADD_TO_TALLY};"
TROUBLED = (
    "error NOT NULL OR truncated OR is_shell OR has_password_field OR (status >= 400 AND status != 404)"
)
"""A query that repeats this condition reads only such records."""
_NEW, _OLD = {"row": "new", "sign": "+"}, {"row": "old", "sign": "-"}

_KERNEL = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};

CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Every admitted URL, in order, with no index. Each is in exactly one of queue, records and skips.
-- `request` is null for a plain GET.
CREATE TABLE urls (
    id INTEGER PRIMARY KEY, fingerprint INTEGER NOT NULL, url TEXT NOT NULL,
    kind INTEGER NOT NULL, parent INTEGER, depth INTEGER NOT NULL, request TEXT
);
-- The fingerprints of urls again, packed, for the scans that stand in for an index.
CREATE TABLE fingerprints (chunk INTEGER PRIMARY KEY, packed BLOB NOT NULL);
CREATE TABLE known (chunk INTEGER PRIMARY KEY, packed BLOB NOT NULL);

CREATE TABLE hosts (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
    queued INTEGER NOT NULL DEFAULT 0, records INTEGER NOT NULL DEFAULT 0, pages INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0,
    crawl_delay REAL NOT NULL DEFAULT 0, paused_until REAL NOT NULL DEFAULT 0,
    aside TEXT, probe_at REAL, strikes INTEGER NOT NULL DEFAULT 0,
    fruitless_sitemaps INTEGER NOT NULL DEFAULT 0, fruitless_imports INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX hosts_aside ON hosts (probe_at) WHERE aside IS NOT NULL;

CREATE TABLE queue (
    host INTEGER NOT NULL, level INTEGER NOT NULL, priority INTEGER NOT NULL, id INTEGER NOT NULL,
    chain BLOB, retried INTEGER NOT NULL DEFAULT 0, deferred INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (host, level, priority, id)
) WITHOUT ROWID;

CREATE TABLE records (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL UNIQUE,
    host INTEGER NOT NULL, kind INTEGER NOT NULL, depth INTEGER NOT NULL,
    status INTEGER, error TEXT, error_detail TEXT, redirect TEXT,
    content_type TEXT, bytes INTEGER NOT NULL, truncated INTEGER NOT NULL,
    title TEXT, description TEXT, canonical TEXT, language TEXT, noindex INTEGER NOT NULL,
    digest INTEGER, not_modified INTEGER NOT NULL, etag TEXT, last_modified TEXT,
    fetched_at REAL NOT NULL, elapsed_ms REAL NOT NULL, worker TEXT, robots_tag TEXT,
    has_password_field INTEGER NOT NULL DEFAULT 0,
    is_shell INTEGER NOT NULL DEFAULT 0, rendered INTEGER NOT NULL DEFAULT 0,
    published TEXT, author TEXT, content_hash TEXT
);
CREATE INDEX records_troubled ON records (sequence) WHERE {TROUBLED};
-- The bulky parts of a record, apart so that scans of records stay quick.
CREATE TABLE links (sequence INTEGER PRIMARY KEY, fingerprints BLOB NOT NULL, kinds BLOB NOT NULL);
CREATE TABLE extras (
    sequence INTEGER PRIMARY KEY, anchors TEXT, fragments TEXT, fields TEXT, content TEXT,
    structured_data TEXT
);
-- Features' results that have no column.
CREATE TABLE results (
    sequence INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (sequence, name)
);
-- What each page has yielded. `id` is the page's URL.
CREATE TABLE items (sequence INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL, item TEXT NOT NULL);
CREATE INDEX items_by_url ON items (id);
-- The first URL that had each body.
CREATE TABLE bodies (digest INTEGER PRIMARY KEY, id INTEGER NOT NULL);

-- A URL that was refused after it had been queued has an id.
CREATE TABLE skips (
    sequence INTEGER PRIMARY KEY, fingerprint INTEGER NOT NULL UNIQUE, url TEXT NOT NULL,
    kind INTEGER NOT NULL, parent INTEGER, depth INTEGER NOT NULL,
    reason TEXT NOT NULL, detail TEXT NOT NULL, id INTEGER, request TEXT
);
CREATE INDEX skips_by_robots ON skips (url) WHERE reason = 'robots';
CREATE TABLE doubts (
    sequence INTEGER PRIMARY KEY, parent INTEGER, depth INTEGER NOT NULL, chain BLOB NOT NULL,
    fingerprints BLOB NOT NULL, kinds BLOB NOT NULL, urls TEXT NOT NULL, requests TEXT
);

-- What the seeds open: their sites, and the areas that are in scope.
CREATE TABLE sites (site TEXT PRIMARY KEY, trusted INTEGER NOT NULL, plain INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE roots (root TEXT PRIMARY KEY) WITHOUT ROWID;
-- In a replay, the seeds of the store that this one has replaced, until they are admitted.
CREATE TABLE former_seeds (url TEXT NOT NULL, trusted INTEGER NOT NULL, request TEXT);
CREATE TABLE robots (origin TEXT PRIMARY KEY, fetched_at REAL NOT NULL, body BLOB NOT NULL);

-- Of a split crawl: other parts' URLs that lead here, and every part's seeds.
CREATE TABLE referrers (
    id INTEGER PRIMARY KEY, fingerprint INTEGER NOT NULL, url TEXT NOT NULL,
    kind INTEGER NOT NULL, parent INTEGER, depth INTEGER NOT NULL, home_id INTEGER NOT NULL
);
CREATE TABLE shared_seeds (
    fingerprint INTEGER PRIMARY KEY, url TEXT NOT NULL, request TEXT, is_own INTEGER NOT NULL
);

CREATE TABLE tallies (
    topic TEXT NOT NULL, label NOT NULL, count INTEGER NOT NULL, bytes INTEGER NOT NULL,
    PRIMARY KEY (topic, label)
) WITHOUT ROWID;

CREATE TRIGGER recorded AFTER INSERT ON records BEGIN {_TALLY_RECORD.format(**_NEW)} END;
CREATE TRIGGER unrecorded AFTER DELETE ON records BEGIN
    {_TALLY_RECORD.format(**_OLD)}
    DELETE FROM links WHERE sequence = old.sequence;
    DELETE FROM extras WHERE sequence = old.sequence;
    DELETE FROM results WHERE sequence = old.sequence;
    DELETE FROM items WHERE id = old.id;
    DELETE FROM bodies WHERE digest = old.digest AND id = old.id;
END;
CREATE TRIGGER rerecorded AFTER UPDATE ON records BEGIN
    {_TALLY_RECORD.format(**_OLD)} {_TALLY_RECORD.format(**_NEW)}
END;
CREATE TRIGGER yielded AFTER INSERT ON items BEGIN {_TALLY_ITEM.format(**_NEW)} END;
CREATE TRIGGER unyielded AFTER DELETE ON items BEGIN {_TALLY_ITEM.format(**_OLD)} END;
CREATE TRIGGER skipped AFTER INSERT ON skips BEGIN {_TALLY_SKIP.format(**_NEW)} END;
CREATE TRIGGER unskipped AFTER DELETE ON skips BEGIN {_TALLY_SKIP.format(**_OLD)} END;
CREATE TRIGGER reskipped AFTER UPDATE OF reason ON skips BEGIN
    {_TALLY_SKIP.format(**_OLD)} {_TALLY_SKIP.format(**_NEW)}
END;
"""


class Schema:
    """The kernel's tables, and those of the features."""

    def __init__(self, others: Iterable[Tables] = ()) -> None:
        others = list(others)
        self.sql = "".join([_KERNEL, *(tables.sql for tables in others)])
        self.steps = [step for tables in others for step in tables.steps]
        self.pending = [tables.pending for tables in others if tables.pending]
        self.unconcluded = [tables.unconcluded for tables in others if tables.unconcluded]
        self.results = {result.name: result for tables in others for result in tables.results}
        self.totals = {label: topic for tables in others for label, topic in tables.totals.items()}
        self.page_fields = {name: sql for tables in others for name, sql in tables.page_fields.items()}
