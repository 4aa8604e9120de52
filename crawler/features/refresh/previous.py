"""The previous crawl, as a cache: of pages that a 304 can confirm, and of other sites' good responses."""

import time
from collections.abc import Mapping
from typing import Any

from ...core import formats, requests, robots, urls
from ...core.model import EXEMPT_KINDS, PAGE_KINDS, Kind, Link, Links, Request, Response, unpack
from ...core.results import Outcome, ParseResult
from ...frontier.decide import target_kind
from ...frontier.routes import may_be_a_feed
from ...frontier.scope import Scope
from ...store.database import Store
from ...store.graph import Graph
from ...store.records import Record
from . import RefreshSettings

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}


class PreviousCrawl:
    def __init__(
        self, store: Store, settings: RefreshSettings, kept: Mapping[str, Any], scope: Scope
    ) -> None:
        self._records, self._graph, self._settings, self._scope = store.records, Graph(store), settings, scope
        self._token = robots.product_token(settings.user_agent)
        self._needed = {**kept, "links": True}  # Stored or not, they must be followed.
        self._wanted = {name for name, result in store.records.results.items() if result.is_wanted(settings)}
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
        self._graph.id_of(0)  # Build the indexes now, while no request is waiting.
        if settings.recheck_after:
            self._graph.failure(0)

    def outcome(self, request: Request) -> Outcome | None:
        """The URL's old outcome, if it has validators and holds all that this request needs."""
        is_handled = self._needed["script"] and request.kind in PAGE_KINDS  # A handler needs the body.
        if is_handled or request.method != "GET":
            return None
        record = self._whole_record(request)
        if record is None or record.status != 200:
            return None
        # An unchanged document says nothing about the scripts and the data that make its page.
        if record.rendered or (self._settings.needs.fresh_pages and request.kind in PAGE_KINDS):
            return None
        if not (record.etag or record.last_modified) or not self._was_read_alike(record, request):
            return None
        sequence, stored = self._records.parsed(record)
        is_enough = next(enough for after, enough in reversed(self._runs) if after < sequence)
        if not is_enough or (links := self._links(stored.links, self._needed["assets"])) is None:
            return None
        parsed = stored._replace(
            links=links,
            items=stored.items if self._needed["each"] else (),
            remark=record.error_detail if self._needed["content"] else None,
            results={name: value for name, value in stored.results.items() if name in self._wanted},
        )
        kept = {
            "content-type": record.content_type,
            "etag": record.etag,
            "last-modified": record.last_modified,
            "x-robots-tag": record.robots_tag,
        }
        headers = {name: value for name, value in kept.items() if value}
        response = Response(
            status=200, headers=headers, size=record.bytes, digest=record.digest, not_modified=True
        )
        return Outcome(response, parsed)

    def cached(self, request: Request) -> Outcome | None:
        """Under --recheck-after. It keeps its old time, so that it still expires."""
        record = self._whole_record(request) if self._is_elsewhere(request) else None
        if not (record and record.kind == request.kind and self._is_good(record, request)):
            return None
        _, stored = self._records.parsed(record)
        needs_anchors = self._settings.needs.outside_pages and record.kind == Kind.CHECK
        if record.redirect:  # It has its target as its only link.
            links: Links | None = Links.of([urls.link(record.redirect, target_kind(request.kind))])
        elif needs_anchors and "anchors" not in stored.results and formats.is_html(record.content_type):
            return None
        else:
            links = self._links(stored.links, with_assets=True)  # Only a style sheet has any.
        headers = {"content-type": record.content_type} if record.content_type else {}
        response = Response(
            record.fetched_at, record.elapsed_ms / 1000, record.status, headers=headers, size=record.bytes
        )
        return None if links is None else Outcome(response, ParseResult(links, results=stored.results))

    def conditions(self, old: Outcome) -> dict[str, str]:
        return {
            ask: old.response.headers[name]
            for name, ask in _CONDITIONS.items()
            if name in old.response.headers
        }

    def confirmed(self, old: Outcome, new: Outcome) -> Outcome | None:
        """The old outcome, as of the 304 that confirmed it. None if the page must be read afresh."""
        fresh, parsed = new.response, old.parsed
        if (tag := fresh.headers.get("x-robots-tag")) != old.response.headers.get("x-robots-tag"):
            if tag is None or "x-robots-tag" in old.response.headers:
                return None  # What the old header forbade cannot be told from what the page itself does.
            parsed = parsed.obeying(robots.directives(tag.split("\n"), self._token))
        updated = {
            name: fresh.headers[name] for name in (*_CONDITIONS, "x-robots-tag") if name in fresh.headers
        }
        response = old.response._replace(
            started_at=fresh.started_at, elapsed=fresh.elapsed, headers={**old.response.headers, **updated}
        )
        return Outcome(response, parsed, new.worker)

    def _whole_record(self, request: Request) -> Record | None:
        record = self._records.get(self._graph.id_of(requests.link(request)[1]) or 0)
        return record if record and not (record.error or record.truncated) else None

    def _is_elsewhere(self, request: Request) -> bool:
        if request.kind == Kind.ASSET and self._settings.needs.whole_bodies:  # An archive needs the body.
            return False
        return request.kind in (Kind.CHECK, Kind.ASSET) and not self._scope.covers(
            urls.origin(request.url).url
        )

    def _is_good(self, record: Record, request: Request) -> bool:
        is_fresh = time.time() - record.fetched_at < (self._settings.recheck_after or 0)
        has_failed = self._graph.failure(urls.fingerprint(request.url))
        return is_fresh and not has_failed and (record.is_success or record.redirect is not None)

    def _was_read_alike(self, record: Record, request: Request) -> bool:
        if record.kind in EXEMPT_KINDS or request.kind in EXEMPT_KINDS:
            return record.kind == request.kind
        reads_feeds = request.depth == 0 or request.kind == Kind.SITEMAP or self._needed["sitemaps"]
        if record.kind == Kind.SITEMAP:
            return bool(reads_feeds) and not formats.is_html(record.content_type)
        return not (may_be_a_feed(record) and request.depth == 0 < record.depth)

    def _links(self, stored: Links, with_assets: bool) -> Links | None:
        """The links with their URLs again, unless the old crawl never learned one of them."""
        links: list[Link] = []
        for fingerprint, kind in zip(unpack(stored.fingerprints), stored.kinds, strict=True):
            if (url := self._graph.url(fingerprint)) is None:
                return None
            if kind != Kind.ASSET or with_assets:
                links.append((url, fingerprint, kind))
        return Links.of(links)
