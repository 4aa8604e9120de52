"""The previous crawl, as a refresh uses it: to ask only for changes, and to fill in what has none."""

from collections.abc import Mapping
from typing import Any

from ...core import formats, requests, robots
from ...core.model import EXEMPT_KINDS, PAGE_KINDS, Kind, Link, Links, Request, Response, unpack
from ...core.results import Outcome
from ...core.settings import Settings
from ...frontier.routes import may_be_a_feed
from ...store.database import Store
from ...store.graph import Graph
from ...store.records import Record

_BULKY = {
    "fields": "fields",
    **dict.fromkeys(("anchors", "fragments"), "anchors"),
    **dict.fromkeys(
        ("content", "content_hash", "published", "author", "structured_data", "remark"), "content"
    ),
    **dict.fromkeys(("markup", "texts"), "checks"),
}
"""Fields of a ParseResult, each with the key in `kept` that asks for it."""
_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class PreviousCrawl:
    def __init__(self, store: Store, settings: Settings, kept: Mapping[str, Any]) -> None:
        self._store, self._graph = store, Graph(store)
        self._token = robots.product_token(settings.user_agent)
        self._renders_all = settings.needs.fresh_pages
        self._needed = {**kept, "links": True}  # Stored or not, they must be followed.
        self._finds_near_duplicates = settings.needs.near_duplicates
        self._runs = [
            (
                run["after"],
                all(not need or run["kept"].get(name) == need for name, need in self._needed.items())
                # Under a script, a page's links are only those that its handler chose.
                and not run["kept"].get("script")
                and run["kept"].get("stripped", []) == self._needed["stripped"],
            )
            for run in store.meta.runs
        ]
        self._graph.id_of(0)  # Build the index now, while no request is waiting.

    def outcome(self, request: Request) -> Outcome | None:
        """The URL's old outcome, if it has validators and holds all that this request needs."""
        is_handled = self._needed["script"] and request.kind in PAGE_KINDS  # A handler needs the body.
        if is_handled or request.method != "GET":
            return None
        url_id = self._graph.id_of(requests.link(request)[1])
        record = None if url_id is None else self._store.records.get(url_id)
        if record is None or record.status != 200 or record.error or record.truncated:
            return None
        # An unchanged document says nothing about the scripts and the data that make its page.
        if record.rendered or (self._renders_all and request.kind in PAGE_KINDS):
            return None
        if not (record.etag or record.last_modified) or not self._was_read_alike(record, request):
            return None
        sequence, stored = self._store.records.parsed(record)
        is_enough = next(enough for after, enough in reversed(self._runs) if after < sequence)
        if not is_enough or (links := self._links(stored.links, request)) is None:
            return None
        kept = {
            "content-type": record.content_type,
            "etag": record.etag,
            "last-modified": record.last_modified,
            "x-robots-tag": record.robots_tag,
        }
        response = Response(
            status=record.status,
            headers={name: value for name, value in kept.items() if value},
            size=record.bytes,
            digest=record.digest,
            not_modified=True,
        )
        stored = stored._replace(items=self._store.items.of(record.id) if self._needed["each"] else ())
        stored = stored if self._finds_near_duplicates else stored._replace(sketch=None)
        unwanted: dict[str, Any] = {name: None for name, need in _BULKY.items() if not self._needed[need]}
        return Outcome(
            response, stored._replace(links=links, is_sitemap=record.kind == Kind.SITEMAP, **unwanted)
        )

    def conditions(self, old: Outcome) -> dict[str, str]:
        return {
            ask: old.response.headers[it] for it, ask in _CONDITIONS.items() if it in old.response.headers
        }

    def confirmed(self, old: Outcome, new: Outcome) -> Outcome | None:
        """The old outcome, as of the 304 that confirmed it. None if its facts must be read afresh."""
        answer, parsed = new.response, old.parsed
        if (tag := answer.headers.get("x-robots-tag")) != old.response.headers.get("x-robots-tag"):
            if tag is None or "x-robots-tag" in old.response.headers:
                return None  # What the old header forbade cannot be told from what the page itself does.
            parsed = parsed.obeying(robots.directives(tag.split("\n"), self._token))
        updated = {
            name: answer.headers[name] for name in (*_CONDITIONS, "x-robots-tag") if name in answer.headers
        }
        response = old.response._replace(
            started_at=answer.started_at, elapsed=answer.elapsed, headers={**old.response.headers, **updated}
        )
        return Outcome(response, parsed, new.worker)

    def _was_read_alike(self, record: Record, request: Request) -> bool:
        if record.kind in EXEMPT_KINDS or request.kind in EXEMPT_KINDS:
            return record.kind == request.kind
        reads_feeds = request.depth == 0 or request.kind == Kind.SITEMAP or self._needed["sitemaps"]
        if record.kind == Kind.SITEMAP:
            return bool(reads_feeds) and not formats.is_html(record.content_type)
        return not (may_be_a_feed(record) and request.depth == 0 < record.depth)

    def _links(self, stored: Links, request: Request) -> Links | None:
        """The links with their URLs again, unless the old crawl never learned one of them."""
        links: list[Link] = []
        for fingerprint, kind in zip(unpack(stored.fingerprints), stored.kinds, strict=True):
            if (url := self._graph.url(fingerprint)) is None:
                return None
            if kind != Kind.ASSET or self._needed["assets"]:
                links.append((url, fingerprint, kind))
        return Links.of(links)
