"""Declaring a setting. Its flag, its help, its config key and its keyword all derive from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from . import readers


class Life(Enum):
    STORED = auto()  # Kept in the state folder for later runs.
    RUN = auto()
    COMMAND = auto()  # For one run, and only on the command line.
    LIBRARY = auto()  # For one run, and only from Python.


@dataclass(frozen=True)
class Flag:
    topic: "Topic"
    default: Any
    help: str
    read: readers.Reader = readers.switch
    metavar: str | None = None
    short: str | None = None
    life: Life = Life.STORED
    judges: bool = False
    """A change can alter which URLs are skipped."""
    implies: Sequence[str] = ()
    """The switches that it turns on, unless they are given too."""
    of_worker: bool = False
    """A worker takes it from its own command line, not from the lead."""


class Topic(Enum):
    """The sections of --help-all, in order. Calling one declares a setting under it."""

    START = "Seeds and state"
    REACH = "What to crawl"
    LIMITS = "Limits"
    PACE = "Speed and politeness"
    ACCESS = "Logins and the network"
    CHECKS = "Audits and link checks"
    SCRAPING = "Scraping"
    CONTENT = "Content"
    ARCHIVES = "Archives and mirrors"
    JAVASCRIPT = "Sites that need JavaScript"
    KEEP = "Saving disk space"
    FILTER = "The Bloom filter"
    MACHINES = "Many machines"
    OUTPUT = "Output"

    def __call__(self, default: Any, *details: Any, **more: Any) -> Any:
        return field(default=default, metadata={"flag": Flag(self, default, *details, **more)})


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")
