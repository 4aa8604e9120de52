"""Where a crawl met a login form in place of a page."""

import json
import re
from collections.abc import Iterator, Sequence

from ..core import urls
from ..core.model import Error, Kind
from . import records
from .database import Store
from .schema import TROUBLED

_BATCH = 5000
_FORMS = f"FROM records JOIN urls USING (id) WHERE ({TROUBLED}) AND has_password_field"
_TURNED_AWAY = f"(status IS 401 OR error IS '{Error.LOGGED_OUT}')"
_LOGIN = re.compile(r"[/._-]((log|sign)[-_]?(in|on)|sso|authorize)([/.;]|$)", re.IGNORECASE)
_LEAST_ALIKE = 3  # One or two pages of a site may well ask for a password, as when it is to be changed.


def redirects_to_login(store: Store, up_to: int | None = None) -> Iterator[int]:
    """The ids of the URLs whose redirects end at a login."""
    targets = {fingerprint for (fingerprint,) in store.db.execute(f"SELECT fingerprint {_FORMS}")}
    targets.update(_unread_logins(store) if store.meta.signed_in else ())
    passed = set(targets)
    while targets:  # One hop further back each time.
        sources = {
            url.fingerprint: url.id
            for batch in store.records.batches(records.REDIRECTS, _BATCH, up_to)
            for url, record in batch
            if urls.fingerprint(record.redirect or "") in targets
            and url.fingerprint not in passed
            and not _is_respelled(url.url, record.redirect or "")
        }
        yield from sources.values()
        targets = set(sources)
        passed |= targets


def _unread_logins(store: Store) -> Iterator[int]:
    """The fingerprints of logins that show no password field: they are out of scope, or scripts draw them."""
    query = "SELECT url, redirect FROM records JOIN urls USING (id) WHERE status IN (302, 303, 307) "
    unrequested: dict[str, dict[str, int]] = {}
    for url, target in store.db.execute(
        f"{query} AND redirect LIKE 'http%' AND records.kind != {Kind.CHECK}"
    ):
        source, page = url.partition("?")[0], target.partition("?")[0]
        if _LOGIN.search(page) and not _LOGIN.search(source):
            yield urls.fingerprint(target)
        elif store.skips.get(fingerprint := urls.fingerprint(target)):
            unrequested.setdefault(page, {})[source] = fingerprint
    for sources in unrequested.values():  # Whatever its name, several pages are turned away to it.
        yield from sources.values() if len(sources) >= _LEAST_ALIKE else ()


def forms_in_place(store: Store, up_to: int | None = None) -> list[int]:
    """The ids of pages that showed a login form with no redirect: one form at several paths, or a new one."""
    by_title: dict[str | None, dict[int, str]] = {}
    marked, new = {page[0] for page in store.meta.stand_ins}, list[int]()
    query = f"SELECT title, id, url, fingerprint {_FORMS} AND redirect IS NULL"
    rows = store.db.execute(f"{query} AND sequence <= coalesce(?, sequence)", (up_to,))
    for title, url_id, url, fingerprint in rows:
        by_title.setdefault(title, {})[url_id] = url.partition("?")[0]
        new += [url_id] * (fingerprint in marked)
    alike = (pages for pages in by_title.values() if len(set(pages.values())) >= _LEAST_ALIKE)
    return sorted({url_id for pages in alike for url_id in pages}.union(new))


def drop_items_of_forms(store: Store, redirects: Sequence[int]) -> None:
    """What a handler made of the login forms at which these ended is none of the site's data."""
    forms = f"SELECT id {_FORMS} AND parent IN (SELECT value FROM json_each(?))"
    store.db.execute(f"DELETE FROM items WHERE id IN ({forms})", (json.dumps(redirects),))


def seeds_sent_to_login(store: Store) -> list[int]:
    """The ids of the seeds, if each was redirected to a login form. Otherwise none."""
    is_read = f"SELECT 1 FROM records WHERE kind = {Kind.SEED} AND redirect IS NULL"
    if not store.db.execute(f"SELECT 1 {_FORMS}").fetchone() or store.db.execute(is_read).fetchone():
        return []
    seeds = _seeds(store)
    return seeds if set(redirects_to_login(store)).issuperset(seeds) else []


def turned_away_every_seed(store: Store) -> bool:
    """Whether each was answered with 401, found to be logged out, or sent to a login form."""
    is_read = f"SELECT 1 FROM records WHERE kind = {Kind.SEED} AND redirect IS NULL AND NOT {_TURNED_AWAY}"
    if store.db.execute(is_read).fetchone():
        return False
    seeds, sent_away = _seeds(store), set(redirects_to_login(store))
    sent_away.update(url_id for (url_id,) in store.db.execute(f"SELECT id FROM records WHERE {_TURNED_AWAY}"))
    return bool(seeds) and sent_away.issuperset(seeds)


def _seeds(store: Store) -> list[int]:
    return [url_id for (url_id,) in store.db.execute("SELECT id FROM urls WHERE kind = ?", (Kind.SEED,))]


def _is_respelled(url: str, target: str) -> bool:
    """As from http to https, or from /login to /login/. Such a redirect turns nobody away."""
    return urls.target(url).rstrip("/") == urls.target(target).rstrip("/")
