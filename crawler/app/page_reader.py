"""Reading single pages, with nothing on disk. All calls share the parsers and each host's delay."""

import asyncio
import itertools
import json
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..core import access, formats, headers, messages, urls
from ..core.model import Entry, Format, Kind, Lease, Request, Response, SkipReason
from ..core.results import Outcome, Page, ParseResult
from ..core.settings import Settings
from ..core.settings.needs import Needs
from ..features import content, render
from ..features.feature import Pipeline
from ..frontier.on_demand import PoliteSlots
from ..frontier.redirects import MAX_HOPS, follow
from ..frontier.side_requests import SideRequests
from ..parse.jobs import ExtractorSpec
from ..parse.pool import ParserPool
from ..parse.stubs import STUB_TARGET
from ..store.folder import StateFolder
from ..store.pages import MissingBodyError, StoredPage, StoredPages, keeps_bodies, stand_ins
from .arguments import take_user_agent
from .inputs.seeds import Seed, passwords_in
from .settings import build_settings

_FEATURES = (render.FEATURE, content.FEATURE)
_STUB_FINDER = ExtractorSpec("crawler.parse.stubs.StubFinder")
_STAND_IN = "the crawl got a maintenance page, a login form or a broken page in its place"
_TEXT_TYPES = ("json", "xml", "script", "yaml", "toml")


class PageError(Exception):
    """The page could not be had. The message says why."""


class NotStoredError(PageError):
    def __init__(self, message: str, lacks_body: bool = True) -> None:
        super().__init__(message)
        self.lacks_body = lacks_body
        """Otherwise the crawl has no record of the URL either."""


class Reading(NamedTuple):
    """The last answer on the way from a URL."""

    request: Request
    response: Response
    parsed: ParseResult
    asked_for: str
    settings: Settings

    @property
    def failure(self) -> str | None:
        response, url = self.response, self.request.url
        where = url if url == self.asked_for else f"{self.asked_for} leads to {url}, which"
        if response.status is not None and response.status >= 300 and not response.error:
            return f"{where} answered {messages.status(str(response.status))}"
        if cause := self.parsed.failure or (response.error and f"{response.error}: {response.detail}"):
            return f"{where} failed: {cause}"
        return None

    def content(self) -> str:
        """Raises PageError if the page has failed, or is no text."""
        if self.failure:
            raise PageError(self.failure)
        if (text := self.parsed.get(content.CONTENT)) is not None:
            return text
        if not self.response.body:
            return ""
        media = formats.media_type(headers.content_type(self.response.headers))
        lacks_extra = media in formats.PDF_TYPES and self.settings.needs.pdfs > self.settings.needs.pdf_text
        cause = formats.NEEDS_PDF_EXTRA if lacks_extra else self.parsed.remark or "it has no text to show"
        raise PageError(f"{self.request.url} is {media or 'of no known type'}: {cause}")

    def gap(self) -> str | None:
        """Why the content is not all there."""
        url, selector = self.request.url, content.ContentSettings.of(self.settings).content_selector
        if self.parsed.get(render.IS_SHELL) and not self.parsed.get(render.RENDERED):
            return f"{url} is empty without its JavaScript: --render auto runs that"
        if self.response.truncated or self.parsed.cut:
            is_large = self.response.size >= self.settings.max_bytes
            cause = (
                self.parsed.remark
                or self.response.detail
                or ("it is over --max-bytes" if is_large else "its body broke off")
            )
            return f"{url} is incomplete: {cause}"
        if selector and not self.parsed.get(content.CONTENT):
            return f"--content-selector {selector} matched no text on {url}"
        if self.parsed.has_password_field and not _is_same_page(url, self.asked_for):
            return f"{self.asked_for} leads to a login form, at {url}"
        return None

    def page(self) -> Page:
        """As a crawl would record it."""
        from ..store.records import Completed, rfc3339

        outcome = Outcome(self.response, self.parsed)
        record = Completed(0, Entry(self.request), Kind.SEED, outcome, None).record()
        known = record._asdict() | {"url": self.request.url, "fetched_at": rfc3339(record.fetched_at)}
        known["content"] = self.content()
        known["structured_data"] = json.loads(self.parsed.get(content.STRUCTURED_DATA) or "null")
        fields: dict[str, Any] = {name: known.get(name) for name in Page.__dataclass_fields__}
        return Page(**fields)


def _is_same_page(url: str, other: str) -> bool:
    """Apart from the scheme, `www.` and a last slash."""
    return urls.target(url).rstrip("/") == urls.target(other).rstrip("/")


class PageReader:
    def __init__(self, settings: Settings, pipeline: Pipeline, named: access.NamedSites) -> None:
        self.settings, self._pipeline, self._named = settings, pipeline, named
        self._requests = SideRequests(settings, pipeline.slots, pipeline.fetcher)
        self._room = asyncio.Semaphore(settings.concurrency)

    async def read(self, seed: Seed) -> Reading:
        """Fetch a page, through any redirects. Raises PageError if no request could be made for it."""
        origin = urls.origin(seed.url)
        self._named.add([(origin.site, True, not origin.secure)])  # It stands where a crawl has a seed.
        self._pipeline.http.proxies.check([urls.origin(seed.url)])
        if seed.authorization:
            self._pipeline.http.credentials.use_passwords(passwords_in([seed]))
        routes = self.settings.needs.routes
        url = first = seed.url if routes else urls.document(seed.url)
        fetch = partial(self._fetch, first, itertools.count())
        async with self._room:
            while True:
                request, response = await follow(Request(url, Kind.SEED), fetch, routes=routes)
                if not response.error and (location := headers.location(response)) is not None:
                    target = urls.invalid_link(location)[0]
                    raise PageError(f"{request.url} redirects to {target}, which is no http or https URL")
                outcome = await self._parse(request, response)
                if (url := outcome.parsed.get(STUB_TARGET) or request.url) == request.url:
                    for stage in self._pipeline.stages:
                        outcome = await stage.process(self._lease(request), outcome) or outcome
                    return Reading(request, outcome.response, outcome.parsed, first, self.settings)

    async def read_stored(self, folder: StateFolder, url: str) -> Reading:
        """The same from a crawl. Raises NotStoredError."""
        first = url
        for _ in range(MAX_HOPS):
            page, response = stored_page(folder, url)
            request = Request(page.url, Kind.SEED)
            response, parsed, _worker = await self._parse(request, response)
            if (url := parsed.get(STUB_TARGET) or page.url) == page.url:
                parsed = parsed.adding(render.RENDERED, bool(page.rendered))
                return Reading(request, response, parsed, first, self.settings)
        raise PageError(f"{first} forwards in a loop")

    async def has_tree(self, reading: Reading) -> bool:
        """Whether the body is markup that this process can afford to parse."""
        from ..features.scripts.scraper import has_tree

        if reading.response.format == Format.HTML:
            return not reading.parsed.failure
        return await has_tree(self._pipeline.parsers, reading.request, reading.response)

    async def _parse(self, request: Request, response: Response) -> Outcome:
        if response.format == Format.BYTES:
            response = response._replace(format=self._format_of(response))
        if not formats.needs_parser(request, response):
            return Outcome(response)
        return Outcome(response, await self._pipeline.parsers.parse(request, response))

    def _format_of(self, response: Response) -> Format:
        if media := formats.media_type(headers.content_type(response.headers)):
            return Format.TEXT if media.startswith("text/") or media.endswith(_TEXT_TYPES) else Format.BYTES
        start = response.body[: formats.SNIFFED_BYTES]
        sniffed = formats.by_first_bytes(Request("", Kind.PAGE, depth=1), None, start, self.settings)
        return sniffed if sniffed != Format.UNREAD else Format.BYTES if b"\0" in start else Format.TEXT

    async def _fetch(self, first: str, hops: Iterator[int], request: Request) -> Response:
        if (hop := next(hops)) > MAX_HOPS:
            raise PageError(f"after {MAX_HOPS} redirects, {first} still forwards to {request.url}")
        response = await self._requests.fetch(request, self._lease(request), nullcontext)
        if isinstance(response, SkipReason):
            where = f"{first} leads to {request.url}, which" if hop else first
            raise PageError(f"{where} was not fetched: {response.detail}")
        return response

    def _lease(self, request: Request) -> Lease:
        return Lease(0, request, *self._pipeline.access(urls.origin(request.url)))


def stored_page(folder: StateFolder, url: str) -> tuple[StoredPage, Response]:
    """Through the redirects that the crawl has recorded."""
    with folder.reading() as store, StoredPages.of(store) as pages:
        for _ in range(MAX_HOPS):
            found = store.urls.find(urls.fingerprint(url)) or store.urls.find(
                urls.fingerprint(urls.document(url))
            )
            if not (found and (record := store.records.get(found.id)) and (page := pages.get(found.id))):
                break
            if record.redirect and not record.error:
                url = record.redirect
                continue
            if not keeps_bodies(store):
                raise NotStoredError(f"the crawl in {folder.path} ran with --no-bodies")
            try:
                response = pages.response(page)
            except MissingBodyError as error:
                raise NotStoredError(str(error)) from None
            if response.format in (Format.UNREAD, Format.ARCHIVED) and record.is_success:
                raise NotStoredError(f"{url} has no stored body, since the crawl did not read its type")
            response = response._replace(truncated=bool(record.truncated), detail=record.error_detail)
            if page.fingerprint in stand_ins(store):
                response = response._replace(truncated=True, detail=_STAND_IN)
            return page, response
    raise NotStoredError(f"the crawl in {folder.path} has not fetched {url}", lacks_body=False)


def settings_for(given: Mapping[str, Any]) -> Settings:
    """Raises UsageError for what cannot work."""
    take_user_agent(chosen := {"content": "markdown", **given})
    settings = build_settings({"parsers": 1, **chosen})
    for feature in _FEATURES:
        feature.check(settings, given)
    return settings


@asynccontextmanager
async def open_reader(settings: Settings, is_own_site: bool = False) -> AsyncIterator[PageReader]:
    extractors = [_STUB_FINDER, *filter(None, (feature.extractor(settings, None) for feature in _FEATURES))]
    async with ParserPool(settings, extractors) as parsers, AsyncExitStack() as cleanup:
        from ..fetch.transports.tls import import_aiohttp_without_certificates

        import_aiohttp_without_certificates()  # Only now, so that the parser starts meanwhile.
        from ..fetch.fetcher import HttpFetcher

        # Bodies of every type are wanted, as they are by a handler.
        whole = replace(settings, needs=settings.needs | Needs(chosen_links=True))
        http, named = await cleanup.enter_async_context(HttpFetcher(whole)), access.NamedSites()
        allowed = partial(access.allowed, named, settings)
        slots = PoliteSlots(settings, http, allowed)
        pipeline = Pipeline(http, http, parsers, slots, allowed, is_own_site, cleanup)
        if stage := await render.FEATURE.stage(settings, pipeline):
            pipeline.stages.append(stage)
            cleanup.callback(asyncio.create_task(stage.keep()).cancel)
        yield PageReader(settings, pipeline, named)
