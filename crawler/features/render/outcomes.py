"""What a browser's snapshot makes of a page: its rendered outcome, with what it lacks or why it failed."""

from contextlib import suppress

import mmh3

from ...core import cuts, formats, headers, urls
from ...core.actions import FETCHED, LOCATION
from ...core.messages import plain
from ...core.model import Error, Links, Request, Response
from ...core.protocols import Parsers
from ...core.results import Outcome, ParseResult
from ...core.settings import Settings
from . import HAS_CLICK, HAS_LITTLE_TEXT, IS_SHELL, RENDERED, exchange
from .snapshots import Missing, Snapshot
from .traffic import MAX_REQUESTS

LACKS_ITS_DATA = "the rendered page did not get"
_NAMED = 3


async def read(
    request: Request, fetched: Outcome, snapshot: Snapshot, settings: Settings, parsers: Parsers
) -> Outcome:
    body, limit = snapshot.html.encode(errors="replace"), settings.max_bytes
    response = exchange.rendered(fetched.response, body[:limit], fetched.parsed.encoding)
    response = response._replace(digest=mmh3.mmh3_x64_128_stupledigest(response.body)[0])
    seen, as_seen = _as_seen(request, response, snapshot, settings.needs.whole_bodies)
    parsed = _unvisited(await parsers.parse(seen, as_seen), snapshot).adding(RENDERED, True)
    parsed = parsed.adding(HAS_CLICK, snapshot.has_click or None)
    if snapshot.failure:
        lost = [missing for missing in snapshot.missing if is_own(request.url, missing.url)]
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
    if settings.needs.chosen_links:
        parsed = parsed.adding(FETCHED, snapshot.fetched).adding(LOCATION, seen.url)
    return Outcome(response, parsed)


def _failed(page: Outcome, error: Error, detail: str) -> Outcome:
    return page._replace(response=page.response._replace(error=error, detail=plain(detail), digest=None))


def unrendered(request: Request, fetched: Outcome) -> Outcome:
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
            parsed.get(HAS_LITTLE_TEXT) and is_own(url, missing.url) and not missing.is_pending
        ):
            return missing
    return None


def _lack(url: str, parsed: ParseResult, snapshot: Snapshot, has_same_title: bool) -> str | None:
    """Why the page is not all there. Most pages go without some tracker or other, and are whole."""
    missing = [resource for resource in snapshot.missing if not resource.is_pending]
    if failed := [
        resource
        for resource in missing
        if (resource.may_pass or resource.is_cut) and is_own(url, resource.url)
    ]:
        return f"{LACKS_ITS_DATA} {_listed(failed)}"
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


def is_own(url: str, other: str) -> bool:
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
