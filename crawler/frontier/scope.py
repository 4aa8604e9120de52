"""Whether a link is followed, and if not, by which rule."""

import re
from collections.abc import Callable, Iterator

from ..core import urls
from ..core.model import PAGE_KINDS, Kind, Reason, SkipReason
from ..core.settings import Settings
from . import spelling

_INVALID = SkipReason(Reason.INVALID, "it is not a valid http or https URL")
_NOFOLLOW = SkipReason(Reason.NOFOLLOW, "every link to it is marked nofollow")
_NOT_INCLUDED = SkipReason(Reason.EXCLUDED, "it matches no --include")
KNOWN = SkipReason(Reason.KNOWN, "it is in a --known list")


def may_be_known(kind: int, depth: int) -> bool:
    """Seeds, the URLs that they have moved to, and sitemaps are fetched even if the user has them."""
    return depth > 0 and kind != Kind.SITEMAP


def root(scope: str, seed: str) -> str:
    """The name of the area that a seed opens. A URL is in scope if one of its `areas` is a root."""
    origin = urls.origin(seed)
    if scope == "domain":
        return urls.domain(origin.host)
    if scope != "prefix":
        return origin.site
    folder, _, last = _path(seed).rpartition("/")
    # /docs is taken for a folder, and /docs/index.html for a file in one.
    is_file = not last or re.search(r"\.[a-zA-Z]\w*$", last)
    return f"{origin.site}{folder}/" if is_file else f"{origin.site}{folder}/{last}/"


def moved_root(seed: str, target: str) -> str | None:
    """The prefix that a seed opens by redirecting within its site. It is never a parent of its own."""
    if urls.origin(target).site != urls.origin(seed).site:
        return None
    own, as_folder = root("prefix", seed), f"{urls.origin(target).site}{_path(target).removesuffix('/')}/"
    return next(
        (prefix for prefix in (root("prefix", target), as_folder) if not own.startswith(prefix)), None
    )


def areas(scope: str, url: str) -> Iterator[str]:
    if scope != "prefix":
        yield root(scope, url)
        return
    area = urls.origin(url).site
    for segment in _path(url).split("/"):
        area += segment + "/"
        yield area


def _path(url: str) -> str:
    return urls.target(urls.key(urls.document(url).partition("?")[0]))


class Scope:
    """The rules that are applied to a link on sight."""

    def __init__(
        self, settings: Settings, is_root: Callable[[str], bool], is_seed_site: Callable[[str], bool]
    ) -> None:
        self._settings = settings
        self._is_root = is_root
        self._is_seed_site = is_seed_site
        self._include = [re.compile(pattern) for pattern in settings.include]
        self._exclude = [re.compile(pattern) for pattern in settings.exclude]
        self._obeys_nofollow = not (settings.ignore_robots or settings.needs.every_link)
        self._outside = SkipReason(Reason.SCOPE, f"it is outside --scope {settings.scope}")
        self._too_deep = SkipReason(Reason.DEPTH, f"it is deeper than --depth {settings.depth}")
        self.signed_in = settings.has_credentials
        self.last_rule: Callable[[str], SkipReason | None] | None = None
        """A feature's own, for links that pass all the others. Assets are exempt."""

    def check(self, url: str, kind: int, depth: int) -> Kind | SkipReason:
        """What the link will be fetched as, or why it will not be."""
        if kind == Kind.SEED:
            return Kind.SEED
        if kind == Kind.INVALID:
            return _INVALID
        wanted = self._wanted_as(url, kind, depth)
        if isinstance(wanted, SkipReason):
            return wanted
        if reason := self._by_spelling(url, wanted, depth):
            return reason
        if kind == Kind.NOFOLLOW and self._obeys_nofollow:
            return _NOFOLLOW
        if wanted in PAGE_KINDS and self._settings.depth is not None and depth > self._settings.depth:
            return self._too_deep
        if self.last_rule and wanted != Kind.ASSET:
            return self.last_rule(url) or wanted
        return wanted

    def check_again(self, url: str, kind: int, depth: int) -> Kind | SkipReason:
        """The same, for a URL that was admitted as `kind`."""
        return self.check(url, Kind.PAGE if kind == Kind.CHECK else kind, depth)

    def is_included(self, url: str) -> bool:
        """By an --include, which overrides the rules on traps."""
        return len(url) <= urls.MAX_LENGTH and any(pattern.search(url) for pattern in self._include)

    def contains(self, url: str) -> bool:
        scope = self._settings.scope
        return scope == "any" or any(map(self._is_root, areas(scope, url)))

    def covers(self, url: str) -> bool:
        """Whether some of the URL's site is in scope."""
        origin = urls.origin(f"{url}/")
        return self._is_seed_site(origin.site) or self.contains(f"{origin.url}/")

    def _wanted_as(self, url: str, kind: int, depth: int) -> Kind | SkipReason:
        settings = self._settings
        if settings.base_url and not (settings.needs.outside_assets or self.contains(url)):
            return self._outside  # The rest of a built folder's site is on the live host.
        if kind == Kind.REQUEST:
            return Kind.REQUEST
        if kind == Kind.SITEMAP:
            return Kind.SITEMAP  # A site may keep its sitemaps elsewhere. What they list is still judged.
        if kind != Kind.ASSET:
            # At depth 0, a seed has moved here, and it is broken if this is.
            is_checked = settings.needs.outside_links or (depth == 0 and settings.needs.link_verdict)
            return Kind.PAGE if self.contains(url) else Kind.CHECK if is_checked else self._outside
        if not settings.assets:
            return SkipReason(Reason.EXCLUDED, "it is an asset, and --assets is off")
        return Kind.ASSET if settings.needs.outside_assets or self.covers(url) else self._outside

    def _by_spelling(self, url: str, kind: Kind, depth: int) -> SkipReason | None:
        for pattern in self._exclude:
            if pattern.search(url):
                return SkipReason(Reason.EXCLUDED, f"it matches --exclude {pattern.pattern}")
        if not (self._include and self.is_included(url)):
            may_be_a_trap = kind != Kind.REQUEST or len(url) > urls.MAX_LENGTH
            if may_be_a_trap and (detail := spelling.trap(url)):
                return SkipReason(Reason.TRAP, detail)
            if self.signed_in and kind != Kind.REQUEST and (detail := self._harm(url, kind)):
                return SkipReason(Reason.UNSAFE, detail)
            if self._include and kind == Kind.PAGE and depth > 0:  # At depth 0, a seed has moved here.
                return _NOT_INCLUDED
        return None

    def _harm(self, url: str, kind: Kind) -> str | None:
        detail = spelling.harm(url)
        if detail or kind == Kind.ASSET:
            return detail
        return spelling.side_effect(url, is_chosen=bool(self._settings.needs.chosen_links))
