"""What a crawl did not check, each with the way to check it."""

from collections.abc import Iterator

from .. import messages
from ..model import Reason
from ..store import queries
from .site import Site

_BY_FLAG = {
    "check_external": "Links to other sites were not checked: --check-external checks them.",
    "assets": "Images, scripts and style sheets were not checked: --assets checks them.",
    "check_anchors": "Anchors were not checked: --check-anchors checks them.",
    "sitemaps": "Sitemaps were not read, so orphans were not looked for: --sitemaps reads them.",
    "audit": "Headings, link text, alt text, hreflang, structured data and soft 404s were not checked: "
    "--audit checks them.",
}
_BY_REASON = {
    Reason.DEPTH: "past --depth went unchecked: --depth none lifts the limit",
    Reason.LIMIT: "past --max-pages-per-host went unchecked: --max-pages-per-host none lifts the limit",
    Reason.KNOWN: "in a --known list went unchecked: --known '' drops the list",
    Reason.ROBOTS: "that robots.txt disallows went unchecked: on your own site, --ignore-robots checks them",
}


def unchecked(site: Site) -> Iterator[str]:
    store, settings = site.store, site.store.meta.settings
    if not queries.has_read_a_page(store):
        yield "No page was read, so nothing on the site was checked."
    if not store.is_finished():
        queued = messages.count(store.hosts.totals()[1], "URL")
        more = " --max-pages none" * ("max_pages" in settings)
        yield f"The crawl is unfinished, with {queued} still queued: `crawler resume{more}` carries on."
    if not site.has_links:
        yield "No link was checked, since the crawl ran with --no-links: --restart --links checks them."
    for reason, count in store.counts("skip").items():
        if reason in _BY_REASON:
            yield f"{messages.count(count, 'URL')} {_BY_REASON[reason]}."
    yield from (sentence for name, sentence in _BY_FLAG.items() if not settings.get(name))
