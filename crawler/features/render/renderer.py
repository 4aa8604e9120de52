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

from ...core import headers, requests, urls
from ...core.messages import Warnings, plain
from ...core.model import PAGE_KINDS, Error, Format, Kind, Lease, Request
from ...core.protocols import Fetcher, Parsers
from ...core.results import Outcome, ParseResult
from ...fetch.credentials import Credentials
from ...fetch.originals import without_secrets
from ...frontier.side_requests import SideRequests, Slots
from ...store.database import Store
from . import (
    HAS_CLICK,
    HAS_LITTLE_TEXT,
    RENDERED,
    SAMPLING,
    WORDS,
    RenderSettings,
    auto,
    exchange,
    outcomes,
    program,
    snapshots,
)
from .acting import Actor
from .auto import Verdict
from .browser import Browser
from .once import read_as
from .snapshots import Recipe, Snapshot
from .visit import PageError

TIME_AFTER_STOP = 10.0
_STOP_CHECK = 0.2
# A browser would drop the tags of a fragment that is meant to go into a table.
_BARE_ROWS = re.compile(rb"\s*<(?:thead|tbody|tr|th|td)[\s>]", re.IGNORECASE)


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
        self._settings, self._slots, self._parsers = settings, slots, parsers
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
            return outcomes.unrendered(lease.request, fetched)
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
        if (rendered.parsed.remark or "").startswith(outcomes.LACKS_ITS_DATA):
            return rendered, Verdict.UNKNOWN  # It says nothing of the pages that do get their data.
        page = fetched._replace(response=fetched.response._replace(original=rendered.response.original))
        earlier, group.data = (
            group.data,
            {url for url, *_ in snapshot.fetched if outcomes.is_own(lease.request.url, url)},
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
        before, after = await asyncio.gather(*(self._parsers.parse(request, text) for text in texts))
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
                    links += (await self._parsers.parse(request, response)).links.each()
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
        page = await outcomes.read(request, fetched, snapshot, settings, self._parsers)
        if not (stored or page.response.error == Error.RESOURCE):
            page = page._replace(
                response=snapshots.kept(page.response, self._storable(lease, snapshot), recipe)
            )
        return page, None if page.response.error else snapshot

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
