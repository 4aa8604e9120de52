"""What each run's records hold, and so what is missing from those that an earlier run made."""

from typing import Any

from ..core import robots
from ..core.settings import Settings
from ..features.registry import FEATURES
from ..store.database import Store

_LATE_FLAGS = {
    "assets": "--assets",
    **{key: flag for each in FEATURES for key, flag in each.late_flags.items()},
}


def kept_by(settings: Settings) -> dict[str, Any]:
    """A false value stands for nothing."""
    kept = {
        "links": settings.links,
        "assets": settings.assets,
        "styles": settings.assets,  # Format 1 took url() only for an archive.
        "sitemaps": settings.sitemaps,
        "stripped": sorted(settings.strip_param),
        "token": robots.product_token(settings.user_agent),
    }
    return kept | {key: value for feature in FEATURES for key, value in feature.kept(settings).items()}


def added_late(store: Store, settings: Settings) -> list[str]:
    """The flags of this run without which some of the crawl's pages were fetched."""
    wanted = kept_by(settings)
    earlier = [run["kept"] for run, end in store.run_ends() if end > run["after"]]
    return [
        flag
        for key, flag in _LATE_FLAGS.items()
        if wanted[key] and any(kept.get(key) != wanted[key] for kept in earlier)
    ]


def stripped_before(store: Store, settings: Settings) -> list[str]:
    """The parameters that earlier runs took off links, and this one does not."""
    names = {name for run in store.meta.runs for name in run["kept"].get("stripped", [])}
    return sorted(names.difference(settings.strip_param))
