"""What a crawl has read of each site, for comparing one night with the last."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from ...core import urls
from ...core.model import Error, Kind, Reason, unpack
from ...store.database import Store

_ORIGIN = "substr(url, 1, instr(substr(url, 9), '/') + 8)"
_PAGES = f"FROM records JOIN urls USING (id) WHERE records.kind IN ({Kind.PAGE}, {Kind.SEED})"
_IS_READ = f"(status BETWEEN 200 AND 299 AND coalesce(error = '{Error.HANDLER}', true))"
_IS_GONE = "status IN (301, 308, 404, 410)"
# A whole segment or value, since a wall must not rest on a link such as /news/council-to-sign-off-plan.
_LOG_OUT = re.compile(r"[/?&=:](?:user)?(?:log|sign)[-_]?(?:out|off)(?:$|[/?&=.])", re.IGNORECASE)


class ReadPage(NamedTuple):
    site: str
    fingerprint: int
    url: str
    request: str | None


def pages_read(store: Store) -> Counter[str]:
    """By site, like all that follows."""
    return _by_site(store, f"{_PAGES} AND {_IS_READ}")


def pages_gone(store: Store) -> Counter[str]:
    return _by_site(store, f"{_PAGES} AND {_IS_GONE}")


def pages_unread(store: Store) -> Counter[str]:
    """Those that the crawl wanted, and that the site kept from it."""
    aside = "FROM hosts JOIN queue ON host = hosts.id JOIN urls ON urls.id = queue.id WHERE aside NOT NULL"
    return (
        _by_site(store, f"{_PAGES} AND NOT coalesce({_IS_READ} OR {_IS_GONE}, false)")
        + _by_site(store, f"FROM skips WHERE reason = '{Reason.ROBOTS}'")
        + _by_site(store, aside)
    )


def pages_with_items(store: Store) -> Counter[str]:
    """A page whose handler failed counts, since that is no fault of the site."""
    return _by_site(store, f"{_PAGES} AND (id IN (SELECT id FROM items) OR error = '{Error.HANDLER}')")


def read_pages(store: Store, sites: Container[str]) -> Iterator[ReadPage]:
    for row in store.db.execute(f"SELECT fingerprint, url, request {_PAGES} AND {_IS_READ} ORDER BY id"):
        if (site := urls.origin(row[1]).site) in sites:
            yield ReadPage(site, *row)


def can_log_out(store: Store, url_id: int | None) -> bool:
    """Whether the page has a link for that, which a crawl with credentials will have skipped."""
    skips = map(store.skips.get, unpack(store.records.links(url_id or 0).fingerprints))
    return any(skip and _LOG_OUT.search(skip.url) for skip in skips)


def _by_site(store: Store, source: str) -> Counter[str]:
    counts = Counter[str]()
    for origin, number in store.db.execute(f"SELECT {_ORIGIN}, count(*) {source} GROUP BY 1"):
        counts[urls.origin(origin).site] += number
    return counts
