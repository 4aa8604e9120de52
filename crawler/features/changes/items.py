"""A scrape's items by their --item-key."""

import json
from collections.abc import Iterator

from ...store.database import Store
from ...store.scratch import temp_table
from .current import CurrentPages

_SHOWN = 200
_FETCHED = """SELECT url, item, fingerprint, status BETWEEN 200 AND 299
    FROM items CROSS JOIN urls USING (id) CROSS JOIN records USING (id) ORDER BY items.sequence"""
_ADVICE = "Give each item a value of its own in that field, or run the crawl again with another --item-key"
_canonical = json.JSONEncoder(sort_keys=True).encode


class KeyedItems:
    def __init__(self, store: Store, field: str, current: CurrentPages | None = None) -> None:
        """With `current`, the pages that could not be read have their earlier items."""
        self._db, self._field, self._current = store.db, field, current
        self._items = temp_table(self._db, "(key UNIQUE, text, item, url, is_kept)")
        settings = store.meta.settings
        names = {extraction.partition("=")[0].strip() for extraction in settings.get("extract", ())}
        # --each adds the listing's URL. An item that a new one has pushed to the next page has not changed.
        self._ignored = "url" if settings.get("each") and "url" not in names else None
        self.problem: str | None = None
        """About the first of this crawl's items that has no key, or a repeated one."""
        for url, item in self._fetched():
            problem = self._add(url, item, is_kept=False)
            self.problem = self.problem or problem
        for version in current.all_kept() if current else ():
            for item in json.loads(version.items):  # It may have turned up on another page.
                self._add(version.url, item, is_kept=True)

    def entries(self, with_kept: bool) -> Iterator[tuple[str, str, str]]:
        return self._db.execute(f"SELECT key, text, item FROM {self._items} WHERE is_kept <= ?", (with_kept,))

    def all(self) -> Iterator[str]:
        yield from (item for _, item in self._fetched())
        yield from (item for (item,) in self._db.execute(f"SELECT item FROM {self._items} WHERE is_kept"))

    def _fetched(self) -> Iterator[tuple[str, str]]:
        """This crawl's, apart from those of a maintenance page or the like."""
        for url, item, fingerprint, is_success in self._db.execute(_FETCHED):
            if not (is_success and self._current and self._current.kept(fingerprint)):
                yield url, item

    def _add(self, url: str, item: str, is_kept: bool) -> str | None:
        fields = json.loads(item)
        if fields.get(self._field) in (None, "", [], {}):
            return f"an item from {url} has no --item-key {self._field}: {item[:_SHOWN]}. {_ADVICE}"
        key = _canonical(fields[self._field])
        text = _canonical({name: value for name, value in fields.items() if name != self._ignored})
        insert = f"INSERT OR IGNORE INTO {self._items} VALUES (?, ?, ?, ?, ?)"
        if self._db.execute(insert, (key, text, item, url, is_kept)).rowcount:
            return None
        other, first = self._db.execute(
            f"SELECT text, url FROM {self._items} WHERE key = ?", (key,)
        ).fetchone()
        if other == text and first != url:  # One product is often listed on several pages.
            return None
        value = json.dumps(fields[self._field], ensure_ascii=False)[:_SHOWN]
        where = url if first == url else f"{first} and {url}"
        return f"--item-key {self._field} is repeated: two items from {where} have {value}. {_ADVICE}"
