"""A host in memory, and the two kinds of work that wait for its turn."""

from collections import deque
from dataclasses import dataclass, field

from ..model import Kind, Response
from ..policy.politeness import Pace

BEFORE_PAGES = -1


def rank_of(kind: int, depth: int) -> int:
    """A URL's place in its host's queue. Assets and checks go first, and no limit holds them back."""
    return BEFORE_PAGES if kind in (Kind.ASSET, Kind.CHECK) else depth


@dataclass(slots=True, eq=False)
class Entry:
    """A queued URL."""

    id: int
    url: str
    kind: int
    depth: int
    rank: int
    chain: bytes
    failures: int = 0
    resent: bool = False
    pardoned: bool = False
    """It failed in an outage once. Another failure is taken as its own."""
    allowed: bool = False
    """robots.txt has been asked."""
    counted: bool = False
    """It counts toward the page limits."""
    is_probe: bool = False
    is_spent: bool = False
    """It has had its last try."""


@dataclass(slots=True, eq=False)
class Errand:
    """A request of the frontier's own."""

    url: str
    kind: Kind
    owner: "Host"
    """The host that waits for it. After a redirect, the request goes to another."""
    origin: str = ""
    hops: int = 0
    failures: int = 0
    resent: bool = False
    pardoned: bool = False


Work = Entry | Errand


@dataclass(slots=True, eq=False)
class Host:
    id: int
    name: str
    pace: Pace
    pages: int
    """Its records and claims that count toward the page limits."""
    address: str | None = None

    head: deque[Entry] = field(default_factory=deque)
    has_tail: bool = True
    again: list[Entry] = field(default_factory=list)
    """Taken from the queue before, and due for another try."""
    errands: list[Errand] = field(default_factory=list)
    out: set[int] = field(default_factory=set)
    """The ids that have left the head, but not yet the queue on disk."""
    has_news: bool = False
    """One of its pages has links that are not yet committed."""
    is_full: bool = False
    awaits_robots: bool = False
    crawl_delays: dict[str, float] = field(default_factory=dict)

    active: int = 0
    starting: bool = False
    scheduled: float | None = None

    answered: bool = False
    silent: dict[int, Entry] = field(default_factory=dict)
    """The URLs that have failed since the last good answer."""
    aside: str | None = None
    """Why it is set aside."""
    probe_at: float | None = None
    probes: int = 0
    strikes: int = 0
    """The runs in a row in which it was set aside for giving no answer."""
    given_up: Response | None = None

    @property
    def is_idle(self) -> bool:
        return not (self.out or self.active or self.errands or self.awaits_robots) and self.scheduled is None
