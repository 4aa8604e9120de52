"""URLs that are not in the queue: those that were refused, and those in doubt."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..core.model import Kind, Links, Outlinks, Reason, SkipReason, unpack
from .urls import Url, position


class Skip(NamedTuple):
    fingerprint: int
    url: str
    kind: int
    parent: int | None
    depth: int
    reason: str
    detail: str
    id: int | None = None
    """Its row among the admitted URLs, if it was refused after it had been queued."""
    request: str | None = None

    @classmethod
    def of(cls, url: Url, refusal: SkipReason) -> "Skip":
        return cls(*url[1:-1], *refusal, id=url.id, request=url.request)

    def as_found(self) -> Outlinks:
        """The link with its route, to be offered again."""
        links = Links.of([(self.url, self.fingerprint, self.kind)])
        requests = {self.fingerprint: self.request} if self.request else {}
        return Outlinks(links, self.parent, self.depth, requests=requests)


WAITING = SkipReason("", "only pages with nothing new link to it, so it waits to be sampled")
"""The empty reason keeps it out of the counts of skipped URLs."""
IN_CLOSED_PATTERN = "the pattern "


def is_sampled(skip: Skip) -> bool:
    """It waits to be sampled, or its pattern is closed."""
    return skip.reason == WAITING.reason or (
        skip.reason == Reason.TRAP and skip.detail.startswith(IN_CLOSED_PATTERN)
    )


_COLUMNS = ", ".join(Skip._fields)
# Of several routes to one URL, keep the one that is likeliest to be allowed when settings change.
_ROUTE = f"(@.id IS NULL, @.kind != {Kind.REQUEST}, @.kind = {Kind.ASSET}, @.kind = {Kind.NOFOLLOW}, @.depth)"
_DOUBT = "urls, fingerprints, kinds, parent, depth, chain, requests"


class Skips:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, skips: Iterable[Skip]) -> None:
        self._db.executemany(
            f"INSERT INTO skips ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
            "ON CONFLICT (fingerprint) DO UPDATE "
            f"SET ({_COLUMNS}) = ({', '.join(f'excluded.{name}' for name in Skip._fields)}) "
            f"WHERE {_ROUTE.replace('@', 'excluded')} < {_ROUTE.replace('@', 'skips')}",
            skips,
        )

    def restate(self, skips: Iterable[Skip]) -> None:
        rows = [(skip.reason, skip.detail, skip.fingerprint) for skip in skips]
        self._db.executemany("UPDATE skips SET reason = ?, detail = ? WHERE fingerprint = ?", rows)

    def remove(self, fingerprints: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM skips WHERE fingerprint = ?", zip(fingerprints))

    def remove_admitted(self, after: int) -> None:
        """Forget the refusals of URLs that another route has now admitted."""
        self._db.execute(
            "DELETE FROM skips WHERE fingerprint IN "
            "(SELECT fingerprint FROM urls WHERE id > ? AND EXISTS (SELECT 1 FROM skips))",
            (after,),
        )

    def get(self, fingerprint: int) -> Skip | None:
        row = self._db.execute(
            f"SELECT {_COLUMNS} FROM skips WHERE fingerprint = ?", (fingerprint,)
        ).fetchone()
        return Skip(*row) if row else None

    def by_robots(self, origin: str) -> list[int]:
        """The ids of the URLs that an origin's robots.txt has refused."""
        query = (
            "SELECT id FROM skips WHERE reason = 'robots' AND url >= :origin || '/' AND url < :origin || '0'"
        )
        return [url_id for (url_id,) in self._db.execute(query, {"origin": origin})]

    def batches(self, size: int, reason: str | None = None) -> Iterator[list[Skip]]:
        """The skips that there are now, oldest first. The table may be changed between batches."""
        after, (last,) = 0, self._db.execute("SELECT max(sequence) FROM skips").fetchone()
        query = (
            f"SELECT sequence, {_COLUMNS} FROM skips WHERE sequence > ? AND sequence <= ? "
            "AND reason = coalesce(?, reason) ORDER BY sequence LIMIT ?"
        )
        while rows := self._db.execute(query, (after, last, reason, size)).fetchall():
            after = rows[-1][0]
            yield [Skip(*row[1:]) for row in rows]


class Doubts:
    """Links that the filter says may have been seen, packed with the page that holds them."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def add(self, doubts: Sequence[Outlinks]) -> None:
        rows = []
        for links, parent, depth, chain, requests in doubts:
            own = requests and [
                (link, requests[link]) for link in unpack(links.fingerprints) if link in requests
            ]
            rows.append((*links, parent, depth, chain, json.dumps(own) if own else None))
        self._db.executemany(f"INSERT INTO doubts ({_DOUBT}) VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def count(self) -> int:
        return int(self._db.execute("SELECT total(length(kinds)) FROM doubts").fetchone()[0])

    def fingerprints(self) -> Iterator[tuple[int, bytes, bool]]:
        """Each row's number and packed fingerprints, and whether it is a redirect's, or at depth 0."""
        return self._db.execute(
            "SELECT sequence, fingerprints, chain != x'' OR NOT depth FROM doubts ORDER BY 1"
        )

    def holding(self, fingerprint: int) -> Outlinks | None:
        rows = (
            sequence
            for sequence, packed, _ in self.fingerprints()
            if position(packed, fingerprint) is not None
        )
        return next(map(self.get, rows), None)

    def get(self, sequence: int) -> Outlinks:
        *row, requests = self._db.execute(
            f"SELECT {_DOUBT} FROM doubts WHERE sequence = ?", (sequence,)
        ).fetchone()
        return Outlinks(
            Links(*row[:3]), row[3], row[4], row[5], dict(json.loads(requests)) if requests else {}
        )

    def remove(self, up_to: int) -> None:
        self._db.execute("DELETE FROM doubts WHERE sequence <= ?", (up_to,))
