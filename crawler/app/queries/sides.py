"""One of two crawls that are compared. If they are of different hosts, their URLs match by path."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ...core import urls
from ...core.compression import DamagedBodyError
from ...core.model import Reason
from ...features.audit.homes import homes_apart, moved_to
from ...features.audit.site import Site
from ...store.database import Store
from ...store.records import Record
from ...store.responses import Responses
from ...store.urls import Url


class Side:
    def __init__(self, store: Store, other: Store) -> None:
        self._store, self.site = store, Site(store, ())
        self._homes = homes_apart(store, other)
        names = sorted((re.escape(home.site) for home in self._homes or ()), key=len, reverse=True)
        self._either_home = rf"(?:https?:)?(?:\\?/){{2}}(?:www\.)?(?:{'|'.join(names)})(?![\w.:-])"
        self._responses: Responses | None = None

    @contextmanager
    def with_bodies(self) -> Iterator[None]:
        with Responses.reading(self._store.path.parent, self._store.meta.created_at) as self._responses:
            yield

    def across(self, url: Url) -> Url:
        """The URL as the other crawl would have it."""
        if not self._homes or (moved := moved_to(url.url, *self._homes)) == url.url:
            return url
        return url._replace(url=moved, fingerprint=urls.fingerprint(moved))

    def common(self, url: str | None) -> str | None:
        """One spelling for a URL on either host."""
        return url and (re.sub(f"^{self._either_home}", "", urls.key(url)) if self._homes else urls.key(url))

    def was_refused(self, url: Url) -> bool:
        skip = self._store.skips.get(url.fingerprint)
        return bool(skip and skip.reason == Reason.ROBOTS)

    def signals(self, url: Url, record: Record) -> dict[str, Any]:
        """What the URL tells search engines. What the crawl did not keep is left out."""
        site, signals = self.site, dict[str, Any]()
        if page := site.survey.page(record.id):
            signals = {
                "noindex": bool(site.why_noindex(page)),
                "canonical": self.common(page.canonical),
                "description": page.description,
                **({"h1": page.markup.get("h1")} if "words" in page.markup else {}),
            }
        elif record.is_success:
            signals = {"noindex": record.noindex}
        if site.robots.is_known(url.url):
            signals["robots"] = "disallowed" if site.robots.why_disallowed(url.url) else "allowed"
        return signals

    def has_same_body(self, url: Url, record: Record, other: "Side", other_url: Url, twin: Record) -> bool:
        """On two hosts, bodies may differ only in the host's name, and validators say nothing."""
        if not self._homes:
            return False
        if record.digest is None or twin.digest is None:
            return record.bytes == twin.bytes or not (record.bytes and twin.bytes)
        return (body := self._body(url)) is not None and body == other._body(other_url)

    def _body(self, url: Url) -> bytes | None:
        with suppress(DamagedBodyError):
            if self._responses and (stored := self._responses.get(url.fingerprint)):
                return re.sub(self._either_home.encode(), b"", stored.response().body) or None
        return None
