"""What is stored about a crawl as a whole: named JSON values, each with its type and its default."""

import copy
import json
import sqlite3
from typing import Any, Generic, TypedDict, TypeVar

T = TypeVar("T")


class Key(Generic[T]):
    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, meta: "Values", owner: type) -> T:
        row = meta.db.execute("SELECT value FROM meta WHERE name = ?", (self._name,)).fetchone()
        value: T = copy.copy(self._default) if row is None else json.loads(row[0])
        return value

    def __set__(self, meta: "Values", value: T) -> None:
        meta.db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (self._name, json.dumps(value)))


RETIRED_SETTINGS: dict[str, str | None] = {}
"""By the name under which an earlier release stored a setting: its name today, or None if it has gone."""


class _Settings(Key[dict[str, Any]]):
    def __get__(self, meta: "Values", owner: type) -> dict[str, Any]:
        stored = super().__get__(meta, owner)
        return {now: value for name, value in stored.items() if (now := RETIRED_SETTINGS.get(name, name))}


class RunNote(TypedDict):
    at: float
    seconds: float
    """How long the crawl had run before."""
    after: int
    """The sequence number of the last record before."""
    kept: dict[str, Any]
    """What its records hold."""


class Values:
    """A subclass declares keys. A feature has its own, with names that no other has."""

    __slots__ = ("db",)

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db


class Meta(Values):
    __slots__ = ()

    # Set when the crawl begins.
    id = Key("")
    created_at = Key(0.0)
    built_site = Key[list[str] | None](None)
    """A folder to serve, and its base URL."""
    is_refresh = Key(False)
    keeps_previous = Key(False)
    """The crawl that this one replaces moves to previous/."""
    inherits_files = Key(False)
    """The features' files of the crawl that this one replaces stay in place."""
    seeded_from_previous = Key(False)

    # Set when a run begins.
    settings = _Settings({})
    used_secrets = Key(False)
    """It was given credentials, or any header: something that is not stored."""
    signed_in = Key(False)
    """It was given credentials."""
    used_proxy_password = Key(False)
    used_script = Key(False)
    used_login = Key(False)
    script_hash = Key[str | None](None)
    configured = Key[list[str]]([])
    """The names of the stored settings that came from a --config file."""
    runs = Key[list[RunNote]]([])
    links_dropped = Key(False)
    """Some run had --no-links."""

    # How far the store has been brought in line with the settings and the lists.
    prepared = Key(False)
    """No such work is left."""
    judged_by = Key[str | None]("")
    """The rules that the skipped and queued URLs have passed. None if unknown; empty in a new crawl."""
    scope = Key("")
    scope_has_grown = Key(False)
    """A seed has moved its prefix, and the URLs skipped before that are still to be judged again."""
    pending_seeds = Key[list[list[Any]]]([])
    loaded_seeds = Key[list[str]]([])
    known = Key[dict[str, str] | None]({})
    """The stamp of each --known list, or None while they are being read."""
    has_every_file = Key(False)
    """The HTML files of a folder that no link leads to have been offered."""
    last_lift = Key(0)
    retried_up_to = Key(0)
    """The sequence number of the last record that the latest --retry-failed covers."""
    replayed_up_to = Key(0.0)
    """Responses stored up to this time are replayed instead of fetched."""
    is_replaying = Key(False)

    # The verdict.
    stopped_by = Key[str | None](None)
    """Of the last run: "time" or "outage"."""
    failure = Key[str | None](None)
    """The error that ended the last run, such as a failed login."""
    awaits_walls = Key(False)
    """It is a refresh, and has yet to be compared with the previous crawl."""
    walls = Key[list[list[Any]]]([])
    """The gaps that that comparison found."""
    stand_ins = Key[list[Any]]([])
    """The fingerprint, time and digest of each answer that it found to stand in for its page."""
    is_all_walled = Key(False)

    # Progress.
    active_at = Key(0.0)
    seconds = Key(0.0)
    delivered = Key(0)
    """The sequence number of the last record that `crawl` has yielded."""
    items_delivered = Key(0)
    """The same, of the items that `scrape` has yielded."""

    # Parts, each under its number.
    received_from_parts = Key[dict[str, tuple[str, int]]]({})
    """The id of its crawl, and the number of the last link from it that is committed here."""
    delivered_to_parts = Key[dict[str, int]]({})
    """The number of the last link from here that it has committed."""
    awaits_parts = Key(False)
    """The other parts may still have links for this one, or this one for them."""
    parts_finished_on = Key[str | None](None)
    """The settings and the seeds with which all the parts have finished."""
    whole_id = Key("")
    """Of a part of --parts: the id of the whole crawl."""
    whole_runs = Key[list[int]]([])
    """The sequence number of its last record before each run of the whole."""

    # The whole of a crawl in parts.
    gaps_in_parts = Key[list[list[Any]] | None](None)
    """None unless the parts have records that this store lacks. Then its tallies are theirs."""
    parts_by_hand = Key[list[list[float]]]([])
    """If the parts were started by hand, how each stood when this store was made from them."""

    # The seen filter.
    layers = Key[list[Any]]([])
    shards = Key[dict[str, Any]]({})
    false_positives = Key(0)
    expected_false_positives = Key(0.0)
    estimated_lost = Key(0.0)
