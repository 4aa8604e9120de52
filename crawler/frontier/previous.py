"""The previous crawl, as a refresh uses it: to ask only for changes, and to fill in what has none."""

from typing import Any

from ..model import Facts, Kind, Link, Links, Outcome, Response, unpack
from ..policy import urls
from ..policy.robots import product_token
from ..settings import Settings
from ..store.database import Store
from ..store.graph import Graph
from .hosts import Entry

_FLAGS = {
    "assets": "--assets",
    "anchors": "--check-anchors",
    "content": "this --content",
    "fields": "this --extract",
    "warc": "--warc",
}


def kept_by(settings: Settings) -> dict[str, Any]:
    """What a record that is made under these settings holds. A false value stands for nothing."""
    return {
        "links": settings.links,
        "assets": settings.assets,
        "anchors": settings.check_anchors,
        "sitemaps": settings.sitemaps,
        "content": (settings.content or settings.content_selector)
        and [settings.content, settings.content_selector],
        "fields": list(settings.extract),
        "warc": settings.warc,
        "token": product_token(settings.user_agent),
    }


def added_late(store: Store, settings: Settings) -> list[str]:
    """The flags of this run without which some of the crawl's pages were fetched."""
    runs, wanted = store.meta.get("runs", []), kept_by(settings)
    ends = [*(run["after"] for run in runs[1:]), store.records.last_sequence()]
    earlier = [run["kept"] for run, end in zip(runs, ends, strict=False) if end > run["after"]]
    return [
        flag
        for name, flag in _FLAGS.items()
        if wanted[name] and any(kept.get(name) != wanted[name] for kept in earlier)
    ]


class Previous:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._graph = store, Graph(store)
        self._needed = kept_by(settings) | {"links": True}  # Stored or not, they must be followed.
        self._runs = [
            (
                run["after"],
                all(not need or run["kept"].get(name) == need for name, need in self._needed.items()),
            )
            for run in store.meta.get("runs", [])
        ]
        self._graph.id_of(0)  # Build the index now, while no request is waiting.

    def outcome(self, entry: Entry) -> Outcome | None:
        """The URL's old outcome, if it has validators and holds all that this run needs."""
        url_id = self._graph.id_of(urls.fingerprint(entry.url))
        record = None if url_id is None else self._store.records.get(url_id)
        if record is None or record.status != 200 or record.error or record.truncated:
            return None
        if not (record.etag or record.last_modified) or (record.kind == Kind.CHECK) != (
            entry.kind == Kind.CHECK
        ):
            return None
        sequence, stored = self._store.records.document(record.id)
        is_enough = next(enough for after, enough in reversed(self._runs) if after < sequence)
        if not is_enough or (links := self._links(stored.links)) is None:
            return None
        kept = {
            "content-type": record.content_type,
            "etag": record.etag,
            "last-modified": record.last_modified,
        }
        response = Response(
            status=record.status,
            headers={name: value for name, value in kept.items() if value},
            size=record.bytes,
            digest=record.digest,
            not_modified=True,
        )
        needed = self._needed
        facts = Facts(
            links,
            *(record.title, record.description, record.canonical, record.language, bool(record.noindex)),
            content=stored.content if needed["content"] else None,
            fields=stored.fields if needed["fields"] else None,
            anchors=stored.anchors if needed["anchors"] else None,
            fragments=stored.fragments if needed["anchors"] else None,
            is_sitemap=record.kind == Kind.SITEMAP,
        )
        return Outcome(response, facts)

    def _links(self, stored: Links) -> Links | None:
        """The links with their URLs again, unless the old crawl never learned one of them."""
        links: list[Link] = []
        for fingerprint, kind in zip(unpack(stored.fingerprints), stored.kinds, strict=True):
            if (url := self._graph.url(fingerprint)) is None:
                return None
            if kind != Kind.ASSET or self._needed["assets"]:
                links.append((url, fingerprint, kind))
        return Links.of(links)


_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


def conditions(old: Outcome) -> dict[str, str]:
    return {ask: old.response.headers[it] for it, ask in _CONDITIONS.items() if it in old.response.headers}


def confirmed(old: Outcome, new: Outcome) -> Outcome:
    """The old outcome, as of the 304 that confirmed it."""
    answer = new.response
    response = old.response._replace(
        started_at=answer.started_at,
        elapsed=answer.elapsed,
        headers={
            **old.response.headers,
            **{it: answer.headers[it] for it in _CONDITIONS if it in answer.headers},
        },
    )
    return Outcome(response, old.facts, new.worker)
