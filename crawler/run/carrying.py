"""Putting the previous crawl's pages of some sites in place of this crawl's. It belongs in a transaction."""

from collections.abc import Container, Iterator

from ..frontier.admission import Admission
from ..model import Found, Kind, Links, Refusal
from ..policy import urls
from ..store.copying import WALL, Copier
from ..store.database import Store
from ..store.skips import Skip
from ..store.urls import Url


def carry_over(old: Store, new: Store, admission: Admission, sites: Container[str]) -> None:
    """What was found only through those pages comes too, such as their assets and their outside links."""
    copier = Copier(old, new)
    for url in _urls(new):
        if urls.origin(url.url).site in sites:
            if place := admission.find(url):
                admission.dequeue(place)
            new.records.remove(url.id)
            new.skips.remove([url.fingerprint])
            new.skips.add([Skip.of(url, WALL)])
    for url in _urls(old):
        is_walled = urls.origin(url.url).site in sites
        if not (is_walled or copier.is_copied(url.parent)):
            continue
        url_id, record = copier.id_of(url.fingerprint), old.records.get(url.id)
        skip = None if record else old.skips.get(url.fingerprint)
        if not (record or skip) or (url_id and not is_walled):
            continue
        parent = copier.id_of(old.urls.get(url.parent).fingerprint) if url.parent else None
        copy = url._replace(id=url_id or _admit(url, new, admission), parent=parent)
        copier.copy(url.id, copy, admission.host_of(url.url))
        if skip:
            new.skips.add([Skip.of(copy, Refusal(skip.reason, skip.detail))])
    copier.copy_refused_links()
    copier.copy_soft_404_probes(sites)


def _urls(store: Store) -> Iterator[Url]:
    return map(store.urls.get, range(1, store.urls.last_id() + 1))


def _admit(url: Url, store: Store, admission: Admission) -> int:
    """It gets its row and its place in the filter, and does not stay in the queue."""
    link = url.url, url.fingerprint, url.kind
    admission.recover([(Found(Links.of([link]), depth=url.depth), link, Kind(url.kind))], false_positives=0)
    admitted = store.urls.get(store.urls.last_id())
    admission.dequeue(admission.place(admitted))
    return admitted.id
