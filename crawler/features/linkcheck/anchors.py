"""The links whose #fragment names no anchor."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple
from urllib.parse import unquote

from ...core import urls
from ...core.model import Kind
from ...store.database import Store
from ...store.graph import SOURCE, Graph, Source, batches
from ...store.scratch import temp_table
from .files import Files

_MAX_STUBS = 5  # Meta refreshes before an anchor. Past this, the last one's own anchors are taken.
_LOGIN = re.compile(r"(log|sign)[-_]?(in|on)\b", re.IGNORECASE)
_KEYED = "(fingerprint INTEGER, fragment TEXT, {} PRIMARY KEY (fingerprint, fragment)) WITHOUT ROWID"

_Link = tuple[int, str]
"""A fingerprint and a fragment."""


class Missing(NamedTuple):
    fingerprint: int
    fragment: str
    url: str
    """With the fragment."""
    status: int
    final_url: str
    is_certain: bool
    """False if a script may make the anchor or read the fragment, or if the page was not seen whole."""


class Anchors:
    def __init__(self, store: Store, graph: Graph, files: Files) -> None:
        self._db, self._graph, self._files = store.db, graph, files
        self._tables = [
            temp_table(store.db, _KEYED.format(columns))
            for columns in ("", "url, status, final_url, is_certain,")
        ]

    def missing(self) -> Iterator[tuple[Source, Missing]]:
        """Each link whose anchor is certain to be missing, after its page, in crawl order."""
        if not self._db.execute(f"SELECT 1 FROM {self._missing} WHERE is_certain").fetchone():
            return
        query = f"SELECT * FROM {self._missing} WHERE fingerprint = ? AND fragment = ? AND is_certain"
        for pages, distinct in self._links():
            rows = ((link, self._db.execute(query, link).fetchone()) for link in distinct)
            missing = {link: Missing(*row) for link, row in rows if row}
            for source, links in pages:
                yield from ((source, missing[link]) for link in links if link in missing)

    def unverified(self) -> Iterator[str]:
        return (url for (url,) in self._db.execute(f"SELECT url FROM {self._missing} WHERE NOT is_certain"))

    def _links(self) -> Iterator[tuple[list[tuple[Source, list[Any]]], set[Any]]]:
        """Batches of pages with their links to fragments, and each batch's distinct links."""
        query = f"SELECT {SOURCE}, fragments FROM extras JOIN records USING (sequence) JOIN urls USING (id)"
        # Where another site's redirect leads is that site's affair.
        query += f" WHERE fragments != '[]' AND records.kind NOT IN ({Kind.CHECK}, {Kind.ASSET}) ORDER BY 1"
        for rows in batches(self._db.execute(query)):
            pages = [(Source(*row[:-1]), list(map(tuple, json.loads(row[-1])))) for row in rows]
            yield pages, set().union(*(links for _, links in pages))

    @cached_property
    def _missing(self) -> str:
        """The links are sorted by target, to read each page's anchors once."""
        db = self._db
        linked, missing = self._tables
        for _, distinct in self._links():
            db.executemany(f"INSERT OR IGNORE INTO {linked} VALUES (?, ?)", distinct)
        by_target = db.execute(
            "SELECT coalesce(final, fingerprint), fingerprint, fragment "
            f"FROM {linked} LEFT JOIN {self._graph.last_hops} USING (fingerprint) ORDER BY 1"
        )
        for target, rows in groupby(by_target, lambda row: row[0]):
            links = (row[1:] for row in rows if row[1] == target or self._keeps_fragment(row[1]))
            found = self._not_on(target, links, _MAX_STUBS)
            db.executemany(f"INSERT INTO {missing} VALUES (?, ?, ?, ?, ?, ?)", found)
        return missing

    def _keeps_fragment(self, fingerprint: int) -> bool:
        """False if a redirect on the way has its own. That one is then checked, as the redirect's link."""
        query = "SELECT 1 FROM records JOIN extras USING (sequence) WHERE id = ? AND fragments IS NOT NULL"
        hops = map(self._graph.id_of, self._graph.chain(fingerprint)[:-1])
        return not any(self._db.execute(query, (hop,)).fetchone() for hop in hops)

    def _not_on(self, target: int, links: Iterable[_Link], stubs: int) -> Iterator[Missing]:
        """Those of the links that the page, or the one to which it sends its reader, has no anchor for."""
        graph = self._graph
        page = self._db.execute(
            "SELECT status, anchors, truncated OR error IS NOT NULL, markup FROM records "
            "JOIN extras USING (sequence) LEFT JOIN markup USING (sequence) "
            "WHERE id = ? AND anchors IS NOT NULL",
            (graph.id_of(target),),
        ).fetchone()
        if not page:
            return
        status, names, is_cut, noted = page
        anchors, markup = set(json.loads(names)), json.loads(noted or "{}")
        left = (link for link in links if link[1] not in anchors and unquote(link[1]) not in anchors)
        if self._files.is_source(graph.url(target) or ""):
            folded = set(map(_as_github_reads, anchors))
            left = (link for link in left if _as_github_reads(unquote(link[1])) not in folded)
        if (onward := markup.get("refresh")) and stubs:
            # Otherwise the stub chooses the anchor, and its own link is checked.
            if "#" not in onward and self._keeps_fragment(urls.fingerprint(onward)):
                yield from self._not_on(graph.chain(urls.fingerprint(onward))[-1], left, stubs - 1)
            return
        for fingerprint, fragment in left:
            url, final_url = graph.url(fingerprint) or "", graph.url(target) or ""
            is_behind_login = _LOGIN.search(final_url) and not _LOGIN.search(url)
            is_for_script = "=" in fragment  # As in #tab=2.
            is_certain = not (is_cut or is_behind_login or is_for_script or markup.get("may_make_anchors"))
            yield Missing(fingerprint, fragment, f"{url}#{fragment}", status, final_url, is_certain)


def _as_github_reads(anchor: str) -> str:
    return anchor.lower().removeprefix("user-content-")
