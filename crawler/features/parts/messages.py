"""What passes between the command that runs the parts, called the caller, and each part's process.

They take turns, and each sends a list of these, which may be empty.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .membership import Status


class Order(NamedTuple):
    """The caller's first message. It holds secrets, so it is never written down."""

    given: dict[str, Any]
    files: Mapping[str, bytes]
    """By the name of a setting in `given`, what its file holds."""
    seeds: bytes
    """Lines of JSON, gzipped."""
    seeds_stamp: str
    crawl_id: str
    """This and the next four are the whole crawl's."""
    created_at: float
    is_refresh: bool
    awaits_walls: bool
    runs: int
    has_page_limit: bool
    folder: str = ""
    blocked: Sequence[str] = ()


class Post(NamedTuple):
    status: Status
    batches: Mapping[int, bytes]
    """Pickled, so that the caller passes them on unread."""
    allowance: int
    """How many pages it has taken, or may still take."""
    wants_pages: bool


class Answer(NamedTuple):
    beat: int
    """That of the post's status."""
    statuses: list[Status]
    batches: list[bytes]
    more_pages: int


class Blocks(NamedTuple):
    """Changes to the blocklist: each host, and whether it is now blocked."""

    changes: Mapping[str, bool]


class Stop(NamedTuple):
    pass


class Figures(NamedTuple):
    tallies: list[tuple[str, Any, int, int]]
    queued: int
    in_flight: int = 0
    filter_bytes: int = 0
    busiest: Sequence[tuple[str, int]] = ()


class Warned(NamedTuple):
    text: str


class Ended(NamedTuple):
    """A part's last message."""

    error: Exception | None = None
    is_finished: bool = False
    gaps: Sequence[Sequence[Any]] = ()
