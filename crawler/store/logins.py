"""Where a signed-in crawl was sent to a login form."""

from collections.abc import Iterator

from ..model import Kind
from ..policy import urls
from . import records
from .database import Store

_BATCH = 5000


def redirects_to_login(store: Store, up_to: int | None = None) -> Iterator[int]:
    """The ids of the URLs whose redirects end at a page with a password field."""
    forms = store.records.batches(records.WITH_PASSWORD_FIELD, _BATCH)
    targets = {url.fingerprint for batch in forms for url, _ in batch}
    passed = set(targets)
    while targets:  # One hop further back each time.
        sources = {
            url.fingerprint: url.id
            for batch in store.records.batches(records.REDIRECTS, _BATCH, up_to)
            for url, record in batch
            if urls.fingerprint(record.redirect or "") in targets and url.fingerprint not in passed
        }
        yield from sources.values()
        targets = set(sources)
        passed |= targets


def turned_away_every_seed(store: Store) -> bool:
    """Whether each was answered with 401, or sent to a login form."""
    seeds = store.db.execute("SELECT id FROM urls WHERE kind = ?", (Kind.SEED,)).fetchall()
    sent_away = set(redirects_to_login(store))
    return bool(seeds) and all(
        url_id in sent_away or ((record := store.records.get(url_id)) is not None and record.status == 401)
        for (url_id,) in seeds
    )
