"""What the engine calls: it decides whether a page is rendered, and gives the outcome of its rendered DOM.

    renderer ─► browser (cdp, program) ─► tab (page.js, cookies) ─► traffic (exchange) ─► resources ─► fetcher

Invariants:
- A page's document is fetched once, by the engine. The archive has it as it came.
- A page that could not be rendered has an error, or stays in the queue. One that is known to be incomplete is
  marked as cut, with the cause. Neither is recorded as if whole.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from weakref import WeakValueDictionary

import mmh3

from ...core import cuts, headers, requests, urls
from ...core.messages import Warnings, plain
from ...core.model import PAGE_KINDS, Error, Format, Kind, Lease, Request, Response
from ...core.protocols import Fetcher
from ...core.results import Outcome, ParseResult
from ...fetch.credentials import Credentials
from ...frontier.side_requests import SideRequests, Slots
from . import (
    HAS_LITTLE_TEXT,
    IS_SHELL,
    RENDERED,
    SCRIPTS,
    WORDS,
    RenderSettings,
    auto,
    exchange,
    program,
    snapshots,
)
from .browser import Browser
from .once import read_as
from .tab import PageError, Snapshot
from .traffic import MAX_REQUESTS, Missing

Parse = Callable[[Request, Response], Awaitable[ParseResult]]
Asked = Sequence[tuple[str, str]]

TIME_AFTER_STOP = 10.0
_STOP_CHECK = 0.2
_NAMED = 3
# A browser would drop the tags of a fragment that is meant to go into a table.
_BARE_ROWS = re.compile(rb"\s*<(?:thead|tbody|tr|th|td)[\s>]", re.IGNORECASE)
_LACKS_ITS_DATA = "the rendered page did not get"


class Renderer:
    def __init__(
        self, settings: RenderSettings, slots: Slots, fetcher: Fetcher, credentials: Credentials, parse: Parse
    ) -> None:
        self._settings, self._slots, self._parse = settings, slots, parse
        self._resources = SideRequests(settings, slots, fetcher)
        self._browser = Browser(settings, self._resources, credentials)
        self._groups = auto.PageGroups()
        self._sampling: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._deadlines: set[asyncio.Timeout] = set()
        self._stop_at: float | None = None
        self._incomplete = Warnings("rendered pages that are incomplete")

    async def open(self, stack: AsyncExitStack, is_replay: bool) -> None:
        """Raises UsageError if rendering is on and there is no browser. Under auto it starts when needed."""
        if self._settings.renders:
            program.find(self._settings.browser)
        program.remove_abandoned_profiles()
        stack.push_async_callback(self._browser.close)
        if self._settings.render == "always" and not is_replay:
            await self._browser.start()

    async def keep(self) -> None:
        """Serve the pages' requests until cancelled, and at a stop set a time by which they must be done."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._resources.fetch_prerequisites())
            while not self._slots.is_stopping:
                await asyncio.sleep(_STOP_CHECK)
            self._stop_at = asyncio.get_running_loop().time() + TIME_AFTER_STOP
            for deadline in self._deadlines:
                deadline.reschedule(self._stop_at)

    async def process(self, lease: Lease, fetched: Outcome, /) -> Outcome | None:
        """The page as it is to be recorded. None if the run stopped first: the page then stays queued."""
        if not self._is_candidate(lease.request, fetched):
            return fetched
        if not requests.is_repeatable(lease.request):  # It must not be sent again, so the stop waits for it.
            return self._noted(lease, await self._choose(lease, fetched))
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._stop_at) as deadline:
                self._deadlines.add(deadline)
                try:
                    return self._noted(lease, await self._choose(lease, fetched))
                finally:
                    self._deadlines.remove(deadline)
        return None

    def _noted(self, lease: Lease, page: Outcome) -> Outcome:
        if page.parsed.get(RENDERED) and page.parsed.cut and page.parsed.remark:
            self._incomplete.warn(f"{lease.request.url}: {page.parsed.remark}")
        return page

    def _is_candidate(self, request: Request, fetched: Outcome) -> bool:
        response, parsed, _ = fetched
        if (
            response.format != Format.HTML
            or response.error
            or parsed.failure
            or request.kind not in PAGE_KINDS
            or _BARE_ROWS.match(response.body)
        ):
            return False
        return self._is_demanded(request) or (
            self._settings.render == "auto" and request.render is None and bool(parsed.get(SCRIPTS))
        )

    def _is_demanded(self, request: Request) -> bool:
        if request.render is not None:
            return request.render
        mode = self._settings.render
        return mode == "always" or request.wait_for is not None or "#" in request.url

    async def _choose(self, lease: Lease, fetched: Outcome) -> Outcome:
        if not (self._is_demanded(lease.request) or fetched.parsed.get(HAS_LITTLE_TEXT)):
            group = self._groups.of(lease.request.url, fetched.parsed)
            async with group.sampling:
                if not group.is_rendered:
                    group.pages_until_sample -= 1
                    if snapshots.is_sample(fetched.response, is_due=group.pages_until_sample <= 0):
                        return await self._sample(lease, fetched, group)
                    return fetched._replace(response=snapshots.passed_over(fetched.response))
        return (await self._render(lease, fetched))[0]

    async def _sample(self, lease: Lease, fetched: Outcome, group: auto.PageGroup) -> Outcome:
        """A sample that gains nothing is recorded as it came, like the other pages of its group."""
        request, settings = lease.request, self._settings
        # In turn, a site's samples share one warm tab. Most sites then never need a second.
        async with self._sampling.setdefault(urls.origin(request.url).url, asyncio.Lock()):
            rendered, asked = await self._render(lease, fetched)
        if rendered.parsed.failure or rendered.response.error:
            self._groups.note_sample(group, None)
            return rendered
        goes_further = settings.scope == "any" or settings.needs.outside_links
        has_gained = auto.has_gained(request.url, fetched.parsed, rendered.parsed, goes_further)
        has_gained = has_gained or await self._asks_for_more(lease, fetched.parsed, asked)
        if not has_gained:
            texts = [page.response._replace(format=Format.WORDS) for page in (fetched, rendered)]
            before, after = await asyncio.gather(*(self._parse(request, text) for text in texts))
            # A handler may be after any word, such as a price.
            least = 1 if settings.needs.chosen_links else auto.MIN_TEXT_GAINED
            has_gained = auto.text_gained(before.get(WORDS) or "", after.get(WORDS) or "") >= least
        if not has_gained and (rendered.parsed.remark or "").startswith(_LACKS_ITS_DATA):
            self._groups.note_sample(group, None)  # It says nothing of the pages that do get their data.
            return rendered
        self._groups.note_sample(group, has_gained)
        plain_page = fetched.response._replace(original=rendered.response.original)
        return rendered if has_gained else fetched._replace(response=plain_page)

    async def _asks_for_more(self, page: Lease, parsed: ParseResult, asked: Asked) -> bool:
        """Whether the browser wanted anything that the page's markup, styles and imports do not name."""
        unnamed = {urls.fingerprint(url): method for url, method in asked}
        links = list(parsed.links.each())
        while links and unnamed:
            url, fingerprint, kind = links.pop()
            if kind == Kind.ASSET and unnamed.get(fingerprint) == "GET":
                del unnamed[fingerprint]
                request, cached = Request(url, Kind.ASSET), self._resources.cached(url, page)
                response = cached and read_as(request, cached, self._settings)
                if response and (target := headers.redirect_target(url, response)):
                    links.append(urls.link(target, Kind.ASSET))
                elif response and response.body:
                    links += (await self._parse(request, response)).links.each()
        return bool(unnamed)

    async def _render(self, lease: Lease, fetched: Outcome) -> tuple[Outcome, Asked]:
        request, (response, parsed, _) = lease.request, fetched
        selector = request.wait_for or self._settings.wait_for
        recipe = [selector, self._settings.scroll]
        stored = snapshots.recall(request.url, response, recipe)
        try:
            snapshot = stored or await self._browser.render(
                lease, exchange.document(response, parsed.encoding)
            )
        except PageError as error:  # The links of its document are still followed.
            return Outcome(response._replace(digest=None), parsed._replace(failure=plain(error))), ()
        body, limit = snapshot.html.encode(errors="replace"), self._settings.max_bytes
        response = exchange.rendered(response, body[:limit], parsed.encoding)
        response = response._replace(digest=mmh3.mmh3_x64_128_stupledigest(response.body)[0])
        parsed = await self._parse(*_as_seen(request, response, snapshot))
        parsed = parsed.adding(RENDERED, True)
        # A script that has set the title has got somewhere, whatever it still lacks.
        has_same_title = parsed.title == fetched.parsed.title
        if has_same_title and (needed := _needed(request.url, parsed, snapshot)):
            detail = plain(f"{needed.url[:200]} was not loaded: {needed.cause}")
            return Outcome(response._replace(error=Error.RESOURCE, detail=detail, digest=None), parsed), ()
        response = response if stored else snapshots.kept(response, snapshot, recipe)
        lack = _lack(request.url, parsed, snapshot, selector, has_same_title)
        if lack := "the rendered page is over --max-bytes" if len(body) > limit else lack:
            parsed = parsed._replace(cut=True, remark=plain(lack))
        return Outcome(response, parsed), snapshot.asked


def _needed(url: str, parsed: ParseResult, snapshot: Snapshot) -> Missing | None:
    """What could yet be fetched, and for want of which the page is empty."""
    for missing in (resource for resource in snapshot.missing if resource.may_pass):
        if snapshot.is_blank or (
            parsed.get(HAS_LITTLE_TEXT) and _is_own(url, missing) and not missing.is_pending
        ):
            return missing
    return None


def _lack(
    url: str, parsed: ParseResult, snapshot: Snapshot, selector: str | None, has_same_title: bool
) -> str | None:
    """Why the page is not all there. Most pages go without some tracker or other, and are whole."""
    missing = [resource for resource in snapshot.missing if not resource.is_pending]
    if failed := [
        resource for resource in missing if (resource.may_pass or resource.is_cut) and _is_own(url, resource)
    ]:
        return f"{_LACKS_ITS_DATA} {_listed(failed)}"
    if (
        parsed.get(IS_SHELL)
        and not snapshot.navigations
        and (missing or (snapshot.is_blank and has_same_title))
    ):
        return "the rendered page came out empty" + (
            f": it did not get {_listed(missing)}" if missing else ""
        )
    if not snapshot.is_matched:
        return f"{cuts.NO_MATCH} {selector}, which was waited for"
    if not snapshot.is_settled:
        return f"{cuts.UNSETTLED} by --timeout, or after {MAX_REQUESTS} requests"
    return None


def _is_own(url: str, missing: Missing) -> bool:
    return urls.domain(urls.origin(missing.url).host) == urls.domain(urls.origin(url).host)


def _listed(missing: list[Missing]) -> str:
    named = "; ".join(f"{resource.url[:200]} ({resource.cause})" for resource in missing[:_NAMED])
    return named + (f"; and {len(missing) - _NAMED} more" if len(missing) > _NAMED else "")


def _as_seen(request: Request, response: Response, snapshot: Snapshot) -> tuple[Request, Response]:
    """For the parser. Relative links start from where the page now is, and its navigations are links.

    What it asked for in vain is an asset, so that the crawl tries it too, and can tell what became of it.
    """
    targets = []
    for href in (snapshot.url, *snapshot.navigations):
        with suppress(ValueError):
            url = urls.resolve(request.url, href)
            if url and urls.fingerprint(url := url + urls.route(href)) != urls.fingerprint(request.url):
                targets.append(url)
            if url and href is snapshot.url:
                request = request._replace(url=url)
    links = [*filter(None, [response.headers.get("link")]), *(f"<{url}>; rel=next" for url in targets)]
    lacked = {missing.url for missing in snapshot.missing if not missing.is_pending}
    links += [f"<{url}>; rel=preload" for url, method in snapshot.asked if method == "GET" and url in lacked]
    return request, response._replace(headers={**response.headers, "link": "\n".join(links)})
