"""Which requests a stored response can answer, and which responses are stored.

A stored response stands for a request in a replay, after a 304, and under --recheck-after. In each case it
goes through the parser and the stages as a fetched one does, so no result is ever copied.

Invariants:
- A replay uses only what was stored before it began. A URL that it asks for twice is really asked twice.
- A POST that has a stored response is never sent again, unless the user or a handler asks for that.
- What a stranger was shown never stands for a page of a crawl that is signed in.
"""

import time
from contextlib import suppress
from functools import lru_cache

import mmh3

from ..core import headers, politeness, requests, urls
from ..core.compression import DamagedBodyError, compress
from ..core.messages import Warnings
from ..core.model import EXEMPT_KINDS, PAGE_KINDS, Entry, Error, Kind, Original, Request, Response
from ..core.rereading import lacks_capture, original_of, reread
from ..core.settings import Settings
from ..store.database import Store
from ..store.responses import Responses, StoredResponse
from .redirects import MAX_HOPS
from .scope import Scope
from .seams import Seams

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_OF_THE_BODY = ("content-length", "content-type", "content-encoding", "transfer-encoding")
_OF_THE_ROUTE = ("referer", "origin")
_SIDE_KINDS = (Kind.ROBOTS, Kind.SOFT_404_PROBE)
_LOST = "its stored response cannot be used, and only --retry-failed sends such a request again"


class Cache:
    """`previous` names the previous crawl's responses, if there is one."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        scope: Scope,
        responses: Responses,
        previous: float | None,
        seams: Seams,
    ) -> None:
        self._lacks_body, self._was_bad = seams.lacks_body, seams.was_bad
        self._store, self._settings, self._scope, self._responses = store, settings, scope, responses
        self._replayed_up_to, self.is_replaying = store.meta.replayed_up_to, store.meta.is_replaying
        self._previous = previous
        self.revalidates = previous is not None and store.meta.is_refresh and not settings.needs.exchanges
        self._rechecks = previous is not None and bool(settings.recheck_after)
        self._added: list[StoredResponse] = []
        self._removed: list[int] = []
        self._superseded: list[int] = []
        self._damage = Warnings("damaged responses")
        self.has_robots = lru_cache(4096)(self._has_robots)

    # Responses that stand for a request.

    def find(self, entry: Entry) -> bool:
        """Give the entry its stored response, if it has one that will do."""
        if not (entry.stored or entry.is_live) and (self._replayed_up_to or self._rechecks):
            entry.stored = self._replayed(entry.request) or self._recent(entry.request)
            entry.is_live = entry.stored is None
        return entry.stored is not None

    def end_replay(self) -> None:
        """Call this in a transaction."""
        self._store.meta.is_replaying = self.is_replaying = False
        self._store.queue.release_held()

    def _replayed(self, request: Request) -> Response | None:
        may_send = requests.is_repeatable(request) or self._settings.retry_failed
        lost = None if may_send else Response(error=Error.PROTOCOL, detail=_LOST)
        try:
            stored = self._responses.get(_key(request)) if self._replayed_up_to else None
            if not stored or stored.original.response.started_at > self._replayed_up_to:
                return None
            if not self._will_do(stored, request):
                return None
            if stored.url != request.url:  # A record has the spelling that was sent.
                return Response(status=308, headers={"location": stored.url}, original=stored.original)
            return reread(stored.response(), request, self._settings) or lost
        except DamagedBodyError:
            self._warn_of_damage(request)
            return lost

    def _will_do(self, stored: StoredResponse, request: Request) -> bool:
        response, is_repeatable = stored.original.response, requests.is_repeatable(request)
        if self._settings.retry_failed and request.kind not in _SIDE_KINDS:
            # A POST that has worked often ends in a redirect.
            is_denied = self._scope.signed_in and (response.status or 0) >= (300 if is_repeatable else 400)
            has_failed = response.error or response.truncated or politeness.may_pass(response)
            if (is_denied or has_failed) and response.status not in request.accept:
                return False
        return not is_repeatable or (
            self._was_asked_alike(stored, request) and not self._is_unkept(stored.original, request)
        )

    def _was_asked_alike(self, stored: StoredResponse, request: Request) -> bool:
        return stored.variant in (_variant(request, self._scope.signed_in), _variant(request, True))

    def _is_unkept(self, original: Original, request: Request) -> bool:
        """An archive or a mirror has yet to get it."""
        lacks_body = self._lacks_body and self._lacks_body(request, original.response)
        return lacks_body or lacks_capture(original, request, self._settings)

    def _has_robots(self, origin: str) -> bool:
        return self._replayed(Request(f"{origin}/robots.txt", Kind.ROBOTS)) is not None

    def _recent(self, request: Request) -> Response | None:
        """Another site's good answer, under --recheck-after. It keeps its time, so that it still expires."""
        if not (self._rechecks and request.kind in EXEMPT_KINDS):
            return None
        if self._scope.covers(urls.origin(request.url).url):
            return None
        first = hop = self._of_previous(request)
        for _ in range(MAX_HOPS):
            if not hop or time.time() - hop.started_at >= (self._settings.recheck_after or 0):
                break
            if not (target := headers.redirect_target(request.url, hop)):
                return first if 200 <= (hop.status or 0) < 300 else None
            hop = self._of_previous(request := request._replace(url=target))
        return None

    def _of_previous(self, request: Request) -> Response | None:
        """Only if it is whole, and holds all that this request needs."""
        try:
            stored = self._responses.get(_key(request), self._previous)
            if not (stored and self._was_asked_alike(stored, request)):
                return None
            original = Original(*stored.original[:4])  # It is not in this crawl's archive, and has no DOM.
            response = stored._replace(original=original).response()
        except DamagedBodyError:
            self._warn_of_damage(request)
            return None
        if response.error or response.truncated or self._is_unkept(original, request):
            return None
        return reread(response, request, self._settings)

    def _warn_of_damage(self, request: Request) -> None:
        self._damage.warn(f"the stored response for {request.url} is damaged, so it is fetched again")

    # Conditional requests.

    def earlier(self, entry: Entry) -> Response | None:
        """What a 304 would stand for."""
        request = entry.request
        if entry.needs_body or not entry.id or request.method != "GET" or 304 in request.accept:
            return None
        if self._was_bad(_key(request)):  # The real page may be older than it, and so be "not modified".
            return None
        old = self._of_previous(request)
        return old if old and old.status == 200 and conditions(old) else None

    def confirm(self, entry: Entry, old: Response, new: Response) -> bool:
        """Give the entry the response that a 304 has confirmed. False if it must be fetched after all."""
        assert old.original
        entry.needs_body = True
        # A header that a 304 leaves out may or may not have gone, and this one decides what is followed.
        if "x-robots-tag" in old.headers and "x-robots-tag" not in new.headers:
            return False

        def updated(response: Response, by: Response) -> Response:
            """By RFC 9111, section 3.2."""
            fresh = {name: value for name, value in by.headers.items() if name not in _OF_THE_BODY}
            return response._replace(
                started_at=by.started_at,
                elapsed=by.elapsed,
                headers={**response.headers, **fresh},
                not_modified=True,
            )

        kept = updated(old.original.response, new.original.response if new.original else new)
        entry.stored = updated(old, new)._replace(original=old.original._replace(response=kept))
        return True

    # Storing.

    def add(self, request: Request, response: Response) -> int:
        """Store it with the next commit. Gives the bytes that this holds until then."""
        original = response.original or self._without_stage(request, response)
        if not (original and self._settings.bodies) or original.is_stored:
            return 0
        if not original.response.started_at:
            original = original._replace(response=original.response._replace(started_at=time.time()))
        key, variant = _key(request), _variant(request, self._scope.signed_in)
        if request.kind == Kind.ROBOTS and self._is_unchanged(key, original):
            return 0
        # Even a failure takes the place of a POST's answer, or the next replay would ask for it again.
        if self._replayed_up_to and not (requests.is_repeatable(request) or response.unsent):
            self._superseded.append(key)
        self._added.append(StoredResponse(key, request.url, variant, original))
        return len(original.body) + len(original.dom)

    def _is_unchanged(self, key: int, new: Original) -> bool:
        """A robots.txt keeps the time when it was first seen, which tells the pages that it came after."""
        with suppress(DamagedBodyError):
            if stored := self._responses.get(key):
                old = stored.original
                return new.response.status == old.response.status == 200 and new.body == old.body
        return False

    def _without_stage(self, request: Request, response: Response) -> Original | None:
        """A failure that needed no request, or a robots.txt that a page's resource has waited for."""
        is_failure = response.status is None and response.error != Error.HANDLER and response.detail != _LOST
        if not (is_failure or request.kind == Kind.ROBOTS):
            return None
        kept = {name: value for name, value in response.headers.items() if name == "location"}
        return original_of(response._replace(headers=kept), compress(response.body), request, self._settings)

    def remove(self, key: int) -> None:
        """Its URL is queued again, so its response was not the last word."""
        self._added = [stored for stored in self._added if stored.key != key]
        self._removed.append(key)

    def commit(self) -> None:
        if self._removed:
            self._responses.remove(self._removed, fetched_after=self._replayed_up_to)
        if self._superseded:
            self._responses.remove(self._superseded)
        if self._added:
            self._responses.add(self._added)
        self._added, self._removed, self._superseded = [], [], []


def conditions(old: Response) -> dict[str, str]:
    return {ask: value for name, ask in _CONDITIONS.items() if (value := headers.storable(old.headers, name))}


def _key(request: Request) -> int:
    """A page may link to robots.txt too, and that is read in another way."""
    return requests.link(request)[1] ^ (request.kind if request.kind in _SIDE_KINDS else 0)


def _variant(request: Request, signed_in: bool) -> int:
    own = sorted(header for header in request.headers.items() if header[0] not in _OF_THE_ROUTE)
    digest = mmh3.mmh3_x64_128_stupledigest(repr(own).encode())[0] if own else 0
    return digest ^ (signed_in and request.kind in PAGE_KINDS)
