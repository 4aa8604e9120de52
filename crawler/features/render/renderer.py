"""What the engine calls: it decides whether a page is rendered, and gives the outcome of its rendered DOM.

    renderer ─► browser (cdp, program) ─► acting (input) ─► visit (tab, page.js) ─► traffic ─► fetcher

Invariants:
- A page's document is fetched once, by the engine. The archive has it as it came.
- A page that could not be rendered has an error, or stays in the queue. One that is known to be incomplete is
  marked as cut, with the cause. Neither is recorded as if whole.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from weakref import WeakValueDictionary

import mmh3

from ...core import cuts, formats, headers, requests, urls
from ...core.actions import FETCHED, LOCATION
from ...core.messages import Warnings, plain
from ...core.model import PAGE_KINDS, Error, Format, Kind, Lease, Links, Request, Response
from ...core.protocols import Fetcher, Parsers
from ...core.results import Outcome, ParseResult
from ...fetch.credentials import Credentials
from ...fetch.originals import without_secrets
from ...frontier.side_requests import SideRequests, Slots
from ...store.database import Store
from . import (
    HAS_CLICK,
    HAS_LITTLE_TEXT,
    IS_SHELL,
    RENDERED,
    SAMPLING,
    WORDS,
    RenderSettings,
    auto,
    exchange,
    program,
    snapshots,
)
from .acting import Actor
from .auto import Verdict
from .browser import Browser
from .once import read_as
from .snapshots import Missing, Recipe, Snapshot
from .traffic import MAX_REQUESTS
from .visit import PageError

TIME_AFTER_STOP = 10.0
_STOP_CHECK = 0.2
_NAMED = 3
# A browser would drop the tags of a fragment that is meant to go into a table.
_BARE_ROWS = re.compile(rb"\s*<(?:thead|tbody|tr|th|td)[\s>]", re.IGNORECASE)
_LACKS_ITS_DATA = "the rendered page did not get"


class Renderer:
    def __init__(
        self,
        settings: RenderSettings,
        slots: Slots,
        fetcher: Fetcher,
        credentials: Credentials,
        parsers: Parsers,
        store: Store | None,
    ) -> None:
        self._settings, self._slots, self._parse = settings, slots, parsers.parse
        self._credentials, self._resources = credentials, SideRequests(settings, slots, fetcher)
        self._browser = Browser(settings, self._resources, self._credentials)
        self._groups = auto.PageGroups(store if settings.render == "auto" else None)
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
            return _unrendered(lease.request, fetched)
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
            or (_BARE_ROWS.match(response.body) and not request.actions)
        ):
            return False
        return self._is_demanded(request) or (self._settings.renders and request.render is None)

    def _is_demanded(self, request: Request) -> bool:
        if request.render is not None:
            return request.render
        is_always = self._settings.render == "always" or self._settings.screenshots
        return is_always or request.wait_for is not None or bool(request.actions) or "#" in request.url

    async def _choose(self, lease: Lease, fetched: Outcome) -> Outcome:
        url, (response, parsed, _) = lease.request.url, fetched
        if self._is_demanded(lease.request) or parsed.get(HAS_LITTLE_TEXT) or parsed.get(HAS_CLICK):
            return (await self._render(lease, fetched))[0]
        is_wide = parsed.encoding.startswith("utf-16")
        markup = response.body.decode(parsed.encoding, "replace").encode() if is_wide else response.body
        if (family := self._groups.family(url, markup)) is None:
            return fetched
        if not self._settings.click:  # Otherwise only its scripts can tell whether it has a match.
            group = self._groups.of(url, family)
            async with group.sampling:
                if not group.verdicts[Verdict.GAIN]:
                    return await self._sample_if_due(lease, fetched, group)
        return (await self._render(lease, fetched))[0]

    async def _sample_if_due(self, lease: Lease, fetched: Outcome, group: auto.PageGroup) -> Outcome:
        url = lease.request.url
        page, verdict = (
            fetched._replace(response=snapshots.passed_over(fetched.response)),
            Verdict.PASSED_OVER,
        )
        if snapshots.is_sample(fetched.response, self._groups.is_due(group)):
            # In turn, a site's samples share one warm tab. Most sites then never need a second.
            async with self._sampling.setdefault(urls.origin(url).url, asyncio.Lock()):
                if snapshots.is_sample(fetched.response, self._groups.is_due(group)):
                    page, verdict = await self._sample(lease, fetched, group)
        return page._replace(parsed=page.parsed.adding(SAMPLING, self._groups.note(group, verdict, url)))

    async def _sample(self, lease: Lease, fetched: Outcome, group: auto.PageGroup) -> tuple[Outcome, Verdict]:
        """A sample that gains nothing is recorded as it came, like the other pages of its group."""
        rendered, snapshot = await self._render(lease, fetched)
        if snapshot is None:
            return rendered, Verdict.UNKNOWN
        if await self._has_gained(lease, fetched, rendered, snapshot):
            return rendered, Verdict.GAIN
        if (rendered.parsed.remark or "").startswith(_LACKS_ITS_DATA):
            return rendered, Verdict.UNKNOWN  # It says nothing of the pages that do get their data.
        page = fetched._replace(response=fetched.response._replace(original=rendered.response.original))
        earlier, group.data = (
            group.data,
            {url for url, *_ in snapshot.fetched if _is_own(lease.request.url, url)},
        )
        if group.data - earlier:
            return page, Verdict.FETCHES
        scripts = (self._resources.cached(url, lease) for url, _ in snapshot.asked)
        code = [fetched.response.body, *(script.body for script in scripts if script)]
        return page, Verdict.NO_GAIN_HERE if any(map(auto.READS_PATH.search, code)) else Verdict.NO_GAIN

    async def _has_gained(
        self, lease: Lease, fetched: Outcome, rendered: Outcome, snapshot: Snapshot
    ) -> bool:
        request, settings = lease.request, self._settings
        goes_further = settings.scope == "any" or settings.needs.outside_links
        if auto.has_gained(request.url, fetched.parsed, rendered.parsed, goes_further):
            return True
        if settings.needs.whole_bodies and await self._asks_for_more(lease, fetched.parsed, snapshot.asked):
            return True
        texts = [page.response._replace(format=Format.WORDS) for page in (fetched, rendered)]
        before, after = await asyncio.gather(*(self._parse(request, text) for text in texts))
        least = 1 if settings.needs.chosen_links else auto.MIN_TEXT_GAINED  # A handler may be after a price.
        return auto.text_gained(before.get(WORDS) or "", after.get(WORDS) or "") >= least

    async def _asks_for_more(
        self, page: Lease, parsed: ParseResult, asked: Sequence[tuple[str, str]]
    ) -> bool:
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

    async def _render(self, lease: Lease, fetched: Outcome) -> tuple[Outcome, Snapshot | None]:
        """There is no snapshot if it ends in an error."""
        request, (response, parsed, _), settings = lease.request, fetched, self._settings
        selector = request.wait_for or settings.wait_for
        recipe = Recipe(selector, settings.scroll, settings.click, settings.max_clicks, settings.screenshots)
        stored = snapshots.recall(request.url, response, recipe)
        if stored and settings.retry_failed and (stored.failure or stored.lack):
            stored = None
        try:
            snapshot = stored or await self._browser.visit(
                lease,
                lambda visit: Actor(visit, recipe).perform(exchange.document(response, parsed.encoding)),
            )
        except PageError as error:  # The links of its document are still followed.
            return Outcome(response._replace(digest=None), parsed._replace(failure=plain(error))), None
        page = await self._read(request, fetched, snapshot)
        if not (stored or page.response.error == Error.RESOURCE):
            page = page._replace(
                response=snapshots.kept(page.response, self._storable(lease, snapshot), recipe)
            )
        return page, None if page.response.error else snapshot

    async def _read(self, request: Request, fetched: Outcome, snapshot: Snapshot) -> Outcome:
        body, limit = snapshot.html.encode(errors="replace"), self._settings.max_bytes
        response = exchange.rendered(fetched.response, body[:limit], fetched.parsed.encoding)
        response = response._replace(digest=mmh3.mmh3_x64_128_stupledigest(response.body)[0])
        seen, as_seen = _as_seen(request, response, snapshot, self._settings.needs.whole_bodies)
        parsed = _unvisited(await self._parse(seen, as_seen), snapshot).adding(RENDERED, True)
        parsed = parsed.adding(HAS_CLICK, snapshot.has_click or None)
        if snapshot.failure:
            lost = [missing for missing in snapshot.missing if _is_own(request.url, missing.url)]
            detail = snapshot.failure + (f". The page did not get {_listed(lost)}" if lost else "")
            return _failed(Outcome(response, parsed), Error.ACTION, detail)
        # A script that has set the title has got somewhere, whatever it still lacks.
        has_same_title = parsed.title == fetched.parsed.title
        if has_same_title and (needed := _needed(request.url, parsed, snapshot)):
            detail = f"{needed.url[:200]} was not loaded: {needed.cause}"
            return _failed(Outcome(response, parsed), Error.RESOURCE, detail)
        lack = _lack(request.url, parsed, snapshot, has_same_title)
        if lack := "the rendered page is over --max-bytes" if len(body) > limit else lack:
            parsed = parsed._replace(cut=True, remark=plain(lack))
        if self._settings.needs.chosen_links:
            parsed = parsed.adding(FETCHED, snapshot.fetched).adding(LOCATION, seen.url)
        return Outcome(response, parsed)

    def _storable(self, lease: Lease, snapshot: Snapshot) -> Snapshot:
        credentials, fetched = self._credentials, []
        clean = partial(credentials.redacted, lease=lease)
        for url, status, received, body in snapshot.fetched:
            secret = credentials.secrets_among(received, lease)
            kept = {name: value for name, value in without_secrets(received).items() if name not in secret}
            fetched.append([clean(url), status, kept, clean(body)])
        return snapshot._replace(
            fetched=fetched, asked=[(clean(url), method) for url, method in snapshot.asked]
        )


def _failed(page: Outcome, error: Error, detail: str) -> Outcome:
    return page._replace(response=page.response._replace(error=error, detail=plain(detail), digest=None))


def _unrendered(request: Request, fetched: Outcome) -> Outcome:
    """A handler must not take it that its actions were done."""
    response = fetched.response
    if (
        not (request.actions and 200 <= (response.status or 0) < 300)
        or response.error
        or fetched.parsed.failure
    ):
        return fetched
    media = formats.media_type(headers.content_type(response.headers))
    return _failed(
        fetched, Error.ACTION, f"actions need an HTML page, and this is {media or 'something else'}"
    )


def _unvisited(parsed: ParseResult, snapshot: Snapshot) -> ParseResult:
    """A pager's other pages are part of this one. To crawl them too would give their rows again."""
    if not snapshot.visited:
        return parsed
    visited = set(map(urls.fingerprint, snapshot.visited))
    return parsed._replace(links=Links.of(link for link in parsed.links.each() if link[1] not in visited))


def _needed(url: str, parsed: ParseResult, snapshot: Snapshot) -> Missing | None:
    """What could yet be fetched, and for want of which the page is empty."""
    for missing in (resource for resource in snapshot.missing if resource.may_pass):
        if snapshot.is_blank or (
            parsed.get(HAS_LITTLE_TEXT) and _is_own(url, missing.url) and not missing.is_pending
        ):
            return missing
    return None


def _lack(url: str, parsed: ParseResult, snapshot: Snapshot, has_same_title: bool) -> str | None:
    """Why the page is not all there. Most pages go without some tracker or other, and are whole."""
    missing = [resource for resource in snapshot.missing if not resource.is_pending]
    if failed := [
        resource
        for resource in missing
        if (resource.may_pass or resource.is_cut) and _is_own(url, resource.url)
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
    if snapshot.lack:
        return snapshot.lack
    if not snapshot.is_settled:
        return f"{cuts.UNSETTLED} by --timeout, or after {MAX_REQUESTS} requests"
    return None


def _is_own(url: str, other: str) -> bool:
    return urls.domain(urls.origin(other).host) == urls.domain(urls.origin(url).host)


def _listed(missing: list[Missing]) -> str:
    named = "; ".join(f"{resource.url[:200]} ({resource.cause})" for resource in missing[:_NAMED])
    return named + (f"; and {len(missing) - _NAMED} more" if len(missing) > _NAMED else "")


def _as_seen(
    request: Request, response: Response, snapshot: Snapshot, keeps_assets: bool
) -> tuple[Request, Response]:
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
    lacked = {missing.url for missing in snapshot.missing if keeps_assets and not missing.is_pending}
    links += [f"<{url}>; rel=preload" for url, method in snapshot.asked if method == "GET" and url in lacked]
    return request, response._replace(headers={**response.headers, "link": "\n".join(links)})
