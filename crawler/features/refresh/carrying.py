"""Putting the previous crawl's pages of some sites in place of this crawl's. It belongs in a transaction."""

from collections.abc import Container, Iterator

from ...core import urls
from ...core.model import Kind, Links, Outlinks, SkipReason, unpack
from ...frontier.admission import Admission
from ...store.database import Store
from ...store.graph import Graph
from ...store.skips import Skip
from ...store.urls import Url
from .copying import WALL, Copier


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
    is_carried, reached = _behind_the_wall(old, copier, sites)
    for url in _urls(old):  # All get their ids first, since a URL's parent may be younger than it is.
        if is_carried[url.id] and not copier.id_of(url.fingerprint):
            copier.note(url.fingerprint, _admit(url, new, admission))
    for url in (url for url in _urls(old) if is_carried[url.id]):
        parent = copier.id_of(old.urls.get(url.parent).fingerprint) if url.parent else None
        copy = url._replace(id=copier.id_of(url.fingerprint) or 0, parent=parent)
        copier.copy(url.id, copy, admission.host_of(url.url))
        if not old.records.get(url.id) and (skip := old.skips.get(url.fingerprint)):
            new.skips.add([Skip.of(copy, SkipReason(skip.reason, skip.detail))])
    copier.copy_refused_links()
    copier.copy_responses(sites)
    copier.copy_soft_404_probes(reached)
    for origin in old.sites.origins_with_robots():  # The wall may have stood in place of that file too.
        if urls.origin(f"{origin}/").site in reached and (stored := old.sites.robots(origin)):
            new.sites.save_robots(origin, *stored)


def _behind_the_wall(old: Store, copier: Copier, sites: Container[str]) -> tuple[bytearray, set[str]]:
    """A mark at the old id of each URL to carry over, and the sites of those URLs."""
    is_carried, is_linked = (bytearray(old.urls.last_id() + 1) for _ in range(2))
    graph, reached, before = Graph(old), set[str](), -1
    while before < (before := is_carried.count(1)):
        for url in (url for url in _urls(old) if not is_carried[url.id]):
            site = urls.origin(url.url).site
            # A site's own sitemaps have no parent, and come with the first of its URLs.
            is_found = is_linked[url.id] or (
                is_carried[max(url.parent, 0)] if url.parent else site in reached
            )
            is_wanted = site in sites or (is_found and not copier.id_of(url.fingerprint))
            if is_wanted and (old.records.get(url.id) or old.skips.get(url.fingerprint)):
                is_carried[url.id] = True
                reached.add(site)
                for fingerprint in unpack(old.records.links(url.id).fingerprints):
                    is_linked[graph.id_of(fingerprint) or 0] = True
    return is_carried, reached


def _urls(store: Store) -> Iterator[Url]:
    return map(store.urls.get, range(1, store.urls.last_id() + 1))


def _admit(url: Url, store: Store, admission: Admission) -> int:
    """It gets its row and its place in the filter, and does not stay in the queue."""
    link = url.url, url.fingerprint, url.kind
    admission.recover(
        [(Outlinks(Links.of([link]), depth=url.depth), link, Kind(url.kind))], false_positives=0
    )
    admitted = store.urls.get(store.urls.last_id())
    admission.dequeue(admission.place(admitted))
    return admitted.id
