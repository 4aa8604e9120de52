"""--recheck-after: another site's good answer in the previous crawl stands, until it is that old."""

import time

from ...core import formats, urls
from ...core.model import Kind, Links, Request, Response
from ...core.results import Outcome, ParseResult
from ...frontier.decide import target_kind
from ...frontier.scope import Scope
from ...store.database import Store
from ...store.graph import Graph
from ...store.records import Record
from . import RefreshSettings


class ResponseCache:
    def __init__(self, previous: Store, settings: RefreshSettings, scope: Scope) -> None:
        self._store, self._graph, self._settings, self._scope = previous, Graph(previous), settings, scope
        self._graph.failure(self._graph.id_of(0) or 0)  # Build the indexes now, while no request is waiting.

    def outcome(self, request: Request) -> Outcome | None:
        """It keeps its old time, so that it still expires. A redirect has its target as its only link."""
        if not self._is_elsewhere(request):
            return None
        fingerprint = urls.fingerprint(request.url)
        record = self._store.records.get(self._graph.id_of(fingerprint) or 0)
        if not (record and record.kind == request.kind and self._is_good(record, fingerprint)):
            return None
        headers = {"content-type": record.content_type} if record.content_type else {}
        response = Response(
            record.fetched_at, record.elapsed_ms / 1000, record.status, headers=headers, size=record.bytes
        )
        if record.redirect:
            links = Links.of([urls.link(record.redirect, target_kind(request.kind))])
            return Outcome(
                response, ParseResult(links, fragments=self._store.records.parsed(record)[1].fragments)
            )
        parsed = self._facts(record)
        return None if parsed is None else Outcome(response, parsed)

    def _is_elsewhere(self, request: Request) -> bool:
        if request.kind == Kind.ASSET and self._settings.needs.whole_bodies:  # An archive needs the body.
            return False
        return request.kind in (Kind.CHECK, Kind.ASSET) and not self._scope.covers(
            urls.origin(request.url).url
        )

    def _is_good(self, record: Record, fingerprint: int) -> bool:
        is_fresh = time.time() - record.fetched_at < (self._settings.recheck_after or 0)
        has_failed = record.error or record.truncated or self._graph.failure(fingerprint)
        return is_fresh and not has_failed and (record.is_success or record.redirect is not None)

    def _facts(self, record: Record) -> ParseResult | None:
        """None if the old record lacks what this run needs."""
        _, old = self._store.records.parsed(record)
        needs_anchors = self._settings.needs.outside_pages and record.kind == Kind.CHECK
        if needs_anchors and old.anchors is None and formats.is_html(record.content_type):
            return None
        # Only a style sheet has links here, and they are stored without their URLs.
        links = [(self._graph.url(link[1]) or "", *link[1:]) for link in old.links.each()]
        is_whole = all(url for url, _, _ in links)
        return ParseResult(Links.of(links), anchors=old.anchors, markup=old.markup) if is_whole else None
