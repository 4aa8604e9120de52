"""The host at which a crawled site lives, so that its staging copy can be matched with it by path."""

from ...core import urls
from ...core.urls import Origin
from ...store.database import Store
from ..linkcheck.survey import first_seed


def homes_apart(one: Store, other: Store) -> tuple[Origin, Origin] | None:
    """The origins of two crawls, if each is of one site and those differ."""
    sites = one.sites.first(2), other.sites.first(2)
    if not len(sites[0]) == len(sites[1]) == 1 or sites[0] == sites[1]:
        return None
    first, second = first_seed(one), first_seed(other)
    return (urls.origin(first), urls.origin(second)) if first and second else None


def moved_to(url: str, old: Origin, new: Origin) -> str:
    is_at_home = url.startswith(("http://", "https://")) and urls.origin(url).site == old.site
    return new.url + urls.target(url) if is_at_home else url
