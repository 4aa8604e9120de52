"""Warning of a sitemap that could not be read whole, since pages may be missing for it."""

from ..core import urls
from ..core.messages import Warnings
from ..core.model import Entry, Format, Kind, unpack
from ..core.results import Outcome
from ..core.settings import Settings
from ..store.database import Store
from .robots import stored_rules


class SitemapWarnings:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._warnings = Warnings("sitemaps that could not be read whole")

    def check(self, entry: Entry, outcome: Outcome) -> None:
        """For a URL that was requested as a sitemap, or has turned out to be one."""
        request = entry.request
        was_read = request.kind != Kind.SITEMAP or (outcome.parsed.is_sitemap and not outcome.parsed.cut)
        if was_read and request.depth > 0 and not outcome.parsed.links.kinds:
            return  # A feed that a page links to may well be empty, and so may a feed's last page.
        if (problem := _problem(outcome)) and not self._was_a_guess(entry, outcome):
            self._warnings.warn(f"the sitemap {request.url} {problem}")

    def _was_a_guess(self, entry: Entry, outcome: Outcome) -> bool:
        """Nothing is wrong if a seed's folder has no sitemap. An audit says so itself if a site has none."""
        url, parent, response = entry.request.url, entry.parent, outcome.response
        if entry.chain:
            first = self._store.urls.get(unpack(entry.chain)[0])
            url, parent = first.url, first.parent
        if parent or not (response.status in (403, 404, 410) or response.format == Format.HTML):
            return False
        origin = urls.origin(url).url
        rules = stored_rules(self._store, self._settings, origin)
        is_named = rules and any(href.endswith(urls.target(url)) for href in rules.sitemaps)
        is_tried = url.endswith("/sitemap.xml") and entry.request.kind == Kind.SITEMAP and not is_named
        return is_tried and (self._settings.needs.robots_files or url != f"{origin}/sitemap.xml")


def _problem(outcome: Outcome) -> str | None:
    response, parsed, _ = outcome
    if failure := parsed.failure or response.error:
        return f"could not be read: {response.detail or failure}"
    if response.status != 200:
        return f"answered {response.status}"
    if response.truncated or parsed.cut:
        return "is malformed or too long, and only its first part was read"
    return None if parsed.is_sitemap and parsed.links.kinds else "lists no URL"
