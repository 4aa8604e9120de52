"""What each run's records hold, and so which of them are not what this run's settings would give."""

from typing import Any

from ..core import robots
from ..core.settings import Settings
from ..features.registry import FEATURES
from ..store.database import Store

_FLAGS = {
    "assets": "--assets",
    "links": "--links",
    "stripped": "this --strip-param",
    "token": "this --user-agent",
    **{key: flag for each in FEATURES for key, flag in each.late_flags.items()},
}
_HARMLESS_TO_KEEP = ("links", *(key for each in FEATURES for key in each.harmless_to_keep))
"""Records that have these are right without them too."""


def kept_by(settings: Settings, script: str | None = None) -> dict[str, Any]:
    """A false value stands for nothing. `script` is the hash of its text, if that is known."""
    kept = {
        "bodies": settings.bodies,
        "links": settings.links,
        "assets": settings.assets,
        "sitemaps": settings.sitemaps,
        "stripped": sorted(settings.strip_param),
        "token": robots.product_token(settings.user_agent),
    }
    kept |= {key: value for feature in FEATURES for key, value in feature.kept(settings).items()}
    return kept | {"script": script} if script else kept


def earlier_runs(store: Store) -> list[dict[str, Any]]:
    """What was kept by each run that has read a page."""
    query = "SELECT 1 FROM records WHERE sequence > ? AND sequence <= ? AND status BETWEEN 200 AND 299"
    runs = store.run_ends()
    return [run["kept"] for run, end in runs if store.db.execute(query, (run["after"], end)).fetchone()]


def note_script(store: Store, script: str | None) -> None:
    """A run whose script is unknown, as in release 1.1, is taken to have had this one, so an edit shows."""
    store.meta.script_hash, runs = script, store.meta.runs
    for run in runs:
        if script and run["kept"].get("script") is True:
            run["kept"]["script"] = script
            store.meta.runs = runs


def changed(earlier: list[dict[str, Any]], wanted: dict[str, Any]) -> dict[str, str]:
    """The flags, by their keys, with which or without which some pages were read unlike now."""
    return {
        key: flag
        for key, flag in _FLAGS.items()
        if (wanted[key] or key not in _HARMLESS_TO_KEEP)
        and not all(_agree(kept.get(key), wanted[key]) for kept in earlier)
    }


def added_late(store: Store, settings: Settings) -> list[str]:
    """The flags of this crawl without which some of its pages were read."""
    wanted, earlier = kept_by(settings, store.meta.script_hash), earlier_runs(store)
    late = changed(earlier, wanted)
    # Links are stored without their stripped parameters, so only stripping less can miss a page.
    stripped = {name for kept in earlier for name in kept.get("stripped", ())}
    wanted["stripped"] = stripped.difference(wanted["stripped"])
    return [flag for key, flag in late.items() if wanted[key] and key != "token"]


def _agree(earlier: Any, wanted: Any) -> bool:
    """True stands for a value that is not known, as for a handler in a notebook."""
    return earlier == wanted or (bool(earlier) == bool(wanted) and (not earlier or True in (earlier, wanted)))
