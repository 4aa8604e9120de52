"""A refresh that met an outage, a maintenance page or a login form in place of a site.

Such a site keeps the previous crawl's records, so that no export, comparison or file takes the wall for it.

Invariant: a refresh is not finished until it has been judged, so no kill lets a wall become the crawl
that the next one is compared with.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import chain

from ...core import urls
from ...core.gaps import Code, Gap, such_as
from ...core.messages import count
from ...core.model import Kind, Reason, Response, SkipReason
from ...core.settings import Settings
from ...frontier.admission import Admission
from ...store.database import Store
from ...store.graph import Graph
from ...store.pages import StoredPage
from ..changes.earlier import Earlier
from . import comparing, stand_ins
from .broken_off import broken_off_pages, marked_as_broken_off
from .carrying import carry_over
from .comparing import ReadPage

Ask = Callable[[Sequence[str]], Awaitable[list[Response | SkipReason]]]

_SAMPLE = 7
_GONE = (301, 308, 404, 410)
_LONGEST_ROUTE = 1000
_BY_SETTINGS = (Reason.SCOPE, Reason.DEPTH, Reason.EXCLUDED, Reason.KNOWN, Reason.UNSAFE)
_ON_SIGHT = (Reason.EXCLUDED, Reason.DEPTH, Reason.UNSAFE)
_REMOVING = (*_BY_SETTINGS, Reason.ROBOTS)

_NOTHING = "no page could be read"
_ONE_BODY = "most pages gave one and the same body"
_BROKEN_OFF = "the HTML of most pages broke off, as when the site's program crashes"
_LOGGED_OUT = "the pages have lost their link to log out, so the credentials seem to have expired"
_NO_ITEMS = "no page gave an item"
_SHRUNK = "fewer than half of the pages could be read, and the others have not been removed"


class Walls:
    def __init__(
        self, new: Store, old: Store, earlier: Earlier, settings: Settings, admission: Admission
    ) -> None:
        self._narrowing = {
            "max_pages",
            "known",
            "render",
            "click",
            *(name for name, flag in settings.flags.items() if flag.judges),
        }
        self._new, self._old, self._earlier, self._admission = new, old, earlier, admission
        self._new_graph, self._old_graph = Graph(new), Graph(old)
        self._read, self._were_read = comparing.pages_read(new), comparing.pages_read(old)
        self._is_scrape = settings.needs.items

    async def judge(self, ask: Ask, failures: list[Gap]) -> None:
        """`ask` requests a few URLs, and leaves no record. `failures` could not be found again later."""
        causes: dict[str, str] = {}
        alike = list(stand_ins.alike_pages(self._new, self._earlier))
        of_one_body = ((site, _ONE_BODY) for site, group in alike if 2 * len(group) > self._read[site])
        broken = await broken_off_pages(self._new, self._old, self._earlier)
        counts = Counter(map(_site, broken))
        crashed = ((site, _BROKEN_OFF) for site in counts if 2 * counts[site] > self._read[site])
        for site, cause in chain(
            self._unread(), of_one_body, crashed, self._logged_out(), self._without_items()
        ):
            causes.setdefault(site, cause)
        causes |= dict.fromkeys(await self._shrunk(causes, ask), _SHRUNK)
        new = self._new
        with new.transaction():
            if causes:
                new.meta.is_all_walled = self._read.keys() <= causes.keys()
                carry_over(self._old, new, self._admission, causes)
                alike = list(stand_ins.alike_pages(new, self._earlier))
                broken = [page for page in broken if _site(page) not in causes]
                broken += [page for page in marked_as_broken_off(self._old) if _site(page) in causes]
            stumps = [page.fingerprint for page in broken]
            gaps = [
                *(failures if causes else ()),
                *self._gaps(causes),
                *self._sections(alike),
                *self._stumps(stumps),
            ]
            new.meta.walls = [list(gap) for gap in gaps]
            new.meta.awaits_walls = False
            replaced = (page for _, group in alike for page in group if self._earlier.summary(page))
            stand_ins.mark(new, [*replaced, *stumps, *stand_ins.locked_pages(new, self._earlier)])

    def _unread(self) -> Iterator[tuple[str, str]]:
        """A site that was only linked to may really be gone, or may no longer be linked to."""
        if sites := self._were_read.keys() - self._read.keys():
            unread, gone = comparing.pages_unread(self._new), comparing.pages_gone(self._new)
            sites = {site for site in sites if unread[site] or (gone[site] and self._new.sites.get(site))}
            for page in comparing.read_pages(self._old, sites) if sites else ():
                if self._rule_against(page) not in _BY_SETTINGS:
                    sites.remove(page.site)
                    yield page.site, _NOTHING

    def _sections(self, alike: list[tuple[str, list[int]]]) -> Iterator[Gap]:
        """Too few for a wall, but a part of the site may be under maintenance."""
        if number := len({page for _, group in alike for page in group}):
            example = Graph(self._new).url(alike[0][1][0])
            hint = (
                f"{count(number, 'page')} that used to differ now have one body, such as {example}: "
                "if that is a maintenance page, --refresh reads them again, and if not, --restart accepts it"
            )
            yield Gap(Code.SAME_BODY, number, example, hint)

    def _stumps(self, pages: list[int]) -> Iterator[Gap]:
        if pages:
            example = Graph(self._new).url(pages[0])
            hint = (
                f"the HTML of {count(len(pages), 'page')} now breaks off{such_as(example, len(pages))}: "
                "if the site has a fault, --refresh tries again, and if not, --restart accepts it"
            )
            yield Gap(Code.BROKEN_OFF, len(pages), example, hint)

    def _logged_out(self) -> Iterator[tuple[str, str]]:
        """Many sites answer an expired session with their public pages, and a 404 for the others."""
        new, old = self._new, self._old
        if (
            not (new.meta.signed_in and old.meta.signed_in and self._has_same_reach())
            or new.meta.links_dropped
        ):
            return
        sampled, lost = Counter[str](), Counter[str]()
        for page in comparing.read_pages(old, self._read):
            if sampled[page.site] < _SAMPLE and 200 <= (self._status(page) or 0) < 300:
                sampled[page.site] += 1
                had = comparing.can_log_out(old, self._old_graph.id_of(page.fingerprint))
                lost[page.site] += had and not comparing.can_log_out(
                    new, self._new_graph.id_of(page.fingerprint)
                )
        yield from ((site, _LOGGED_OUT) for site in lost if 2 * lost[site] > sampled[site])

    def _without_items(self) -> Iterator[tuple[str, str]]:
        if self._is_scrape:
            lost = comparing.pages_with_items(self._old).keys() - comparing.pages_with_items(self._new).keys()
            yield from ((site, _NO_ITEMS) for site in lost if self._read[site])

    async def _shrunk(self, walled: dict[str, str], ask: Ask) -> list[str]:
        halved = {site for site, read in self._read.items() if 2 * read < self._were_read[site]}
        if not (suspects := halved - walled.keys()) or not self._has_same_reach():
            return []
        samples = self._missing(suspects)
        statuses = {page.url: self._status(page) for sample in samples.values() for page in sample}
        unasked = [url for url, status in statuses.items() if status is None]
        is_gone = {url: status in _GONE for url, status in statuses.items()}
        is_gone |= zip(unasked, map(_is_gone, await ask(unasked) if unasked else []), strict=True)
        return [
            site
            for site, pages in samples.items()
            if 2 * sum(is_gone[page.url] for page in pages) < len(pages)
        ]

    def _has_same_reach(self) -> bool:
        new, old = self._new.meta, self._old.meta
        is_same_script = old.script_hash in (None, new.script_hash) and old.used_script == new.used_script
        return is_same_script and all(
            new.settings.get(name) == old.settings.get(name) for name in self._narrowing
        )

    def _missing(self, sites: set[str]) -> dict[str, list[ReadPage]]:
        """By site, a sample of the pages that were read last time and not now. None is a POST."""
        samples = defaultdict[str, list[ReadPage]](list)
        for page in comparing.read_pages(self._old, sites):
            is_missing = '"method"' not in (page.request or "") and not 200 <= (self._status(page) or 0) < 300
            if is_missing and self._rule_against(page) not in _REMOVING:
                heapq.heappush(sample := samples[page.site], page)
                if len(sample) > _SAMPLE:
                    heapq.heappop(sample)
        return samples

    def _rule_against(self, page: ReadPage) -> str | None:
        """Why its old route is refused now, if it is. A crawl keeps what it read before it was narrowed."""
        url_id = self._old_graph.id_of(page.fingerprint)
        for _ in range(_LONGEST_ROUTE):
            if not url_id:
                break
            url = self._old.urls.get(url_id)
            if skip := self._new.skips.get(url.fingerprint):
                return skip.reason
            # Another part's URL has no skip here. The scope would not do, since it follows seeds' redirects.
            verdict = self._admission.scope.check_again(url.url, url.kind, url.depth)
            if isinstance(verdict, SkipReason) and verdict.reason in _ON_SIGHT:
                return verdict.reason
            is_by_flag = url.kind == Kind.SITEMAP and url_id > 0 and not url.parent
            if is_by_flag and not self._new.meta.settings.get("sitemaps"):
                return Reason.EXCLUDED
            url_id = url.parent
        return None

    def _status(self, page: ReadPage) -> int | None:
        """In this crawl: 0 for no answer, and None if it was not requested."""
        record = self._new.records.get(self._new_graph.id_of(page.fingerprint) or 0)
        return None if record is None else record.status or 0

    def _gaps(self, causes: dict[str, str]) -> Iterator[Gap]:
        examples: dict[str, str] = {}
        for page in comparing.read_pages(self._old, causes) if causes else ():
            examples.setdefault(causes[page.site], page.url)
        for cause, example in examples.items():
            sites = list(causes.values()).count(cause)
            hint = (
                f"the refresh met a wall on {count(sites, 'site')}{such_as(example, sites)}: {cause}. "
                "The previous crawl's pages were kept. --refresh tries again, and --restart accepts the "
                "site as it is now"
            )
            if is_part := "part" in self._new.meta.settings:  # The kept pages' links are not sent.
                hint += ". Until then, other parts lack the pages that only the kept ones link to"
            hides_links = is_part or not self._old.is_finished()
            yield Gap(Code.WALL, sites, example, hint, hides_links, is_fatal=True)


def _site(page: StoredPage) -> str:
    return urls.origin(page.url).site


def _is_gone(answer: Response | SkipReason) -> bool:
    if isinstance(answer, SkipReason):
        return answer.reason in (Reason.ROBOTS, Reason.BLOCKED)
    return answer.status in _GONE
