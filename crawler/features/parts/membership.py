"""What each part says of itself, and what follows from that. There is no I/O here.

The parts have ended when each is idle, and has committed every link that each other part has for it. Their
statuses need not be from one instant: an idle part wakes only by committing links, and links that it has not
committed show as a difference between two statuses.
"""

import json
import os
import time
from collections.abc import Collection, Mapping
from enum import StrEnum, auto
from importlib import metadata
from itertools import permutations
from typing import Any, NamedTuple

import mmh3

from ... import __version__
from ...core.settings.flags import flag_name
from . import PartsSettings
from .split import Split

_MAY_DIFFER = {
    *("part", "column", "known", "max_pages", "max_pages_per_host"),
    *("per_host", "delay", "timeout", "retries", "resolve", "capacity", "error_rate"),
}
"""The settings that describe a machine, or that limit each part by itself."""


class State(StrEnum):
    WORKING = auto()
    IDLE = auto()
    FINISHED = auto()  # It has ended with the others.
    LEFT = auto()  # It has ended without them, such as at --max-time.


class Status(NamedTuple):
    number: int
    parts: int
    crawl: str
    """The id of its state folder's crawl, which changes when it starts over."""
    run: str
    started: float
    terms: dict[str, str]
    """What the parts must agree on."""
    seeds: str | None = None
    """Their digest, once all are loaded."""
    beat: int = 0
    state: str = State.WORKING
    queued: int = 0
    sent: Mapping[str, int] = {}
    """For each other part, the number of the last link in its outbox."""
    received: Mapping[str, tuple[str, int]] = {}
    """From each other part: the id of its crawl, and the number of the last link that is committed."""
    gone: Collection[int] = ()
    """The parts from which it expects no more."""
    has_read_a_page: bool = False

    @property
    def has_ended(self) -> bool:
        return self.state in (State.FINISHED, State.LEFT)

    def taken_from(self, sender: "Status") -> int | None:
        """The number of the last link that it has from the sender. None if it has not met that crawl."""
        crawl, last = self.received.get(str(sender.number), ("", 0))
        return last if crawl == sender.crawl else None

    def has_all_from(self, sender: "Status") -> bool:
        taken = self.taken_from(sender)
        return taken is not None and taken >= sender.sent.get(str(self.number), 0)


def first_status(settings: PartsSettings, stored: Mapping[str, Any], crawl_id: str) -> Status:
    assert settings.part
    split = Split(settings.part)
    return Status(split.own, split.count, crawl_id, os.urandom(6).hex(), time.time(), terms(settings, stored))


def terms(settings: PartsSettings, stored: Mapping[str, Any]) -> dict[str, str]:
    """Digests, each under the name that an error would give it."""
    own = _MAY_DIFFER | {name for name, flag in settings.flags.items() if flag.of_worker}
    agreed = {flag_name(name): value for name, value in stored.items() if name not in own}
    agreed["--script"] = settings.needs.chosen_links
    agreed["whether they sign in"] = settings.has_credentials
    agreed["the version of bloom-crawler"] = __version__
    agreed["the version of publicsuffixlist"] = metadata.version("publicsuffixlist")  # It decides the owners.
    return {name: mmh3.hash_bytes(json.dumps(value))[:4].hex() for name, value in agreed.items()}


def conflict(own: Status, other: Status) -> str | None:
    """Why the two cannot run in one job, in words that follow the job's name."""
    name = f"part {other.number}/{other.parts}"
    if other.parts != own.parts:
        return f"is split into {other.parts} parts, not {own.parts}: {name} is running"
    if other.number == own.number:
        return (
            None if other.crawl == own.crawl else f"already has a {name} running, from another state folder"
        )
    differing = sorted({name for name, _ in own.terms.items() ^ other.terms.items()})
    if own.seeds and other.seeds and own.seeds != other.seeds:
        differing.append("the seeds. A state folder keeps all that it was given, until --restart")
    return f"has {name} running, and the two disagree on {', '.join(differing)}" if differing else None


def is_outdated(own: Status, other: Status) -> bool:
    """The other part ended beside an earlier crawl of this one, so it has yet to run beside this."""
    return other.has_ended and str(own.number) in other.received and other.taken_from(own) is None


def is_over(statuses: Mapping[int, Status], parts: int, gone: Collection[int]) -> bool:
    """No part that is still there can get more work."""
    there = [statuses.get(number) for number in range(1, parts + 1) if number not in gone]
    return all(
        receiver is not None
        and receiver.state == State.IDLE
        and all(
            sender is receiver or receiver.has_all_from(sender) or sender.number in receiver.gone
            for sender in statuses.values()
        )
        for receiver in there
    )


def is_all_delivered(statuses: Mapping[int, Status], parts: int) -> bool:
    pairs = permutations(statuses.values(), 2)
    return len(statuses) == parts and all(receiver.has_all_from(sender) for sender, receiver in pairs)
