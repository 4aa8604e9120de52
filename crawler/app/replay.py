"""Starting a replay: whether one is due, and the new store that it fills from the stored responses.

The replay itself is an ordinary run, in which `frontier/cache.py` answers the requests.
"""

import logging
import os
import time
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..core import requests
from ..core.compression import DamagedBodyError
from ..core.messages import count
from ..core.settings import Settings
from ..features.registry import FEATURES
from ..features.scripts import ScriptsSettings
from ..features.scripts.loading import source_hash
from ..store.database import Store
from ..store.files import DamagedError, connect_privately, naming_faults
from ..store.folder import StateFolder
from ..store.responses import Responses
from . import kept
from .inputs import seeds

log = logging.getLogger(__name__)

_LASTING = (
    *("created_at", "built_site", "seeded_from_previous", "loaded_seeds", "known", "active_at"),
    *("used_secrets", "signed_in", "used_script", "used_login", "used_proxy_password", "settings"),
)


def cause(
    folder: StateFolder, store: Store, settings: Settings, given: Mapping[str, Any], is_command: bool
) -> str | None:
    """Why this run replays the crawl, if it does."""
    if "replay" in given:
        return "--replay was given" if given["replay"] else None
    handle = ScriptsSettings.of(settings).handle
    changed = kept.changed(kept.earlier_runs(store), kept.kept_by(settings, handle and source_hash(handle)))
    # A program has had the old handler's items, and would be given all of them again.
    if not changed or ("script" in changed and not is_command) or not _is_stored(folder, store):
        return None
    names = ", ".join(flag.removeprefix("this ") for flag in changed.values())
    return f"{names} {'has' if len(changed) == 1 else 'have'} changed"


def _is_stored(folder: StateFolder, store: Store) -> bool:
    """False if some responses were never stored, or have been deleted: a replay would ask for them again."""
    if not all(run.get("bodies") for run in kept.earlier_runs(store)):
        return False
    query = (
        "SELECT fingerprint, url, request FROM records JOIN urls USING (id) "
        "WHERE status BETWEEN 200 AND 299 AND error IS NULL"
    )
    try:
        with Responses.reading(folder.path, store.meta.created_at) as responses:
            first = store.db.execute(f"{query} ORDER BY sequence").fetchone()
            return first is None or responses.get(first[0]) is not None
    except (DamagedBodyError, DamagedError):  # A replay mends that, which only a POST rules out.
        rows = store.db.execute(f"{query} AND request NOT NULL")
        return all(requests.is_repeatable(requests.restored(url, 0, 0, text)) for _, url, text in rows)


def _keep_copy(folder: StateFolder, old: Store) -> None:
    """Its records cannot be made again if the site has gone."""
    (path := folder.path / "before-replay" / folder.store.name).parent.mkdir(exist_ok=True)
    with naming_faults(path), closing(connect_privately(path)) as copy:
        old.db.backup(copy)
    log.info("Not all its responses are stored, so the crawl as it was is kept in %s", path.parent)


def start(folder: StateFolder, old: Store, new: Store, cause: str) -> None:
    """Fill the store that is about to take the old one's place."""
    if not _is_stored(folder, old):
        _keep_copy(folder, old)
    opened = Responses.reading if "parts" in old.meta.settings else Responses.writing
    with opened(folder.path, old.meta.created_at) as responses:
        number, new.meta.replayed_up_to = responses.extent()
    new.meta.id, new.meta.is_replaying = os.urandom(8).hex(), True
    for name in _LASTING:
        setattr(new.meta, name, getattr(old.meta, name))
    for table in ("known", "cookies"):
        rows = old.db.execute(f"SELECT * FROM {table}")
        new.db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows.description))})", rows)
    paused = old.hosts.troubled(time.time())
    new.hosts.save([(new.hosts.id_of(name), state._replace(aside=None)) for name, state in paused])
    seeds.carry_over(old, new)
    for feature in FEATURES:
        feature.carry_over(old, new)
    log.info(
        "Replaying %s, since %s. Only what is not stored will be fetched.",
        *(count(number, "stored response"), cause),
    )
