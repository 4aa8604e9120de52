"""Copying records, with all that belongs to them, from the previous crawl's store."""

from collections.abc import Container

from ...core import urls
from ...core.model import SkipReason
from ...store.database import Store
from ...store.responses import Responses, path_in
from ...store.scratch import temp_table
from ...store.urls import Url

WALL = SkipReason("wall", "its site was behind a wall, and the previous crawl has no page to keep for it")

_BATCH = 5000


class Copier:
    def __init__(self, old: Store, new: Store) -> None:
        self._old, self._new, self._db = old, new, new.db
        self._ids = temp_table(new.db, "(fingerprint INTEGER PRIMARY KEY, id INTEGER)")
        self._copies = temp_table(new.db, "(old_id INTEGER PRIMARY KEY, id INTEGER UNIQUE)")
        new.db.execute(f"INSERT INTO {self._ids} SELECT fingerprint, id FROM urls")

    def id_of(self, fingerprint: int) -> int | None:
        """In the new store."""
        row = self._db.execute(f"SELECT id FROM {self._ids} WHERE fingerprint = ?", (fingerprint,)).fetchone()
        return row[0] if row else None

    def note(self, fingerprint: int, url_id: int) -> None:
        """A URL that has just been admitted in the new store."""
        self._db.execute(f"INSERT INTO {self._ids} VALUES (?, ?)", (fingerprint, url_id))

    def copy(self, old_id: int, url: Url, host: int) -> None:
        """`url` is admitted in the new store, and has no record there."""
        self._db.execute(f"INSERT INTO {self._copies} VALUES (?, ?)", (old_id, url.id))
        is_seed = self._new.urls.get(url.id).depth == 0 < url.depth  # It has become one since.
        if not is_seed:
            self._new.urls.update(url)
        self._new.skips.remove([url.fingerprint])
        if record := self._old.records.get(old_id):
            copy = record._replace(id=url.id, host=host)
            self._new.records.add([(copy, self._old.records.parsed(record)[1])])

    def copy_refused_links(self) -> None:
        """Those of the copied pages."""
        for skips in self._old.skips.batches(_BATCH):
            for skip in skips:
                parent = self._copy_of(skip.parent)
                if parent and skip.reason and not (skip.id or self.id_of(skip.fingerprint)):
                    self._new.skips.add([skip._replace(parent=parent)])

    def copy_soft_404_probes(self, sites: Container[str]) -> None:
        rows = self._old.db.execute("SELECT * FROM made_up")
        self._db.executemany("REPLACE INTO made_up VALUES (?, ?)", (row for row in rows if row[0] in sites))

    def copy_responses(self, sites: Container[str]) -> None:
        """Those of these sites and of the copied records, so that a replay does not read the wall."""
        is_copy = f"SELECT 1 FROM {self._ids} JOIN {self._copies} USING (id) WHERE fingerprint = ?"

        def is_taken(key: int, url: str) -> bool:
            return urls.origin(url).site in sites or self._db.execute(is_copy, (key,)).fetchone() is not None

        if path_in(folder := self._new.path.parent).exists():
            with Responses.writing(folder, self._new.meta.created_at) as responses:
                responses.take_from(self._old.meta.created_at, is_taken)

    def _copy_of(self, old_id: int | None) -> int | None:
        row = self._db.execute(f"SELECT id FROM {self._copies} WHERE old_id = ?", (old_id,)).fetchone()
        return row[0] if row else None
