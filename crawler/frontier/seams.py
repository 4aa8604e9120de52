"""Where features join the frontier."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ..core.model import Capture, Entry, Link, Outlinks, Request, Response
from ..core.results import Outcome
from ..store.records import Completed
from .host import Host


class LinkGate:
    """It may keep links from the queue, and bring in others. Every call but the last is in a transaction."""

    def learn(self, completed: Sequence[Completed]) -> None:
        """These records have been added, and their links are about to be offered."""

    def divert(self, founds: Iterable[Outlinks]) -> Iterable[Outlinks]:
        """The links that are left for this crawl to judge."""
        return founds

    def holder(self, found: Outlinks) -> Callable[[Link], bool] | None:
        """A function that may make one of these links wait, and says whether it did."""
        return None

    def note_doubts(self, founds: Sequence[Outlinks]) -> None:
        """These links will be judged again."""

    def release(self, idle_hosts: Iterable[int] | None) -> bool:
        """Admit some of the links that wait, for these hosts or for any. False if there were none."""
        return False

    def has_held_links(self) -> bool:
        """Then the route to a URL may decide whether it is fetched."""
        return False

    def conclude(self) -> None:
        """The run is ending, or the rules have changed."""

    def last_links(self) -> Iterator[None] | None:
        """Steps that offer more links, once there is nothing else to do. They make their own transactions."""
        return None


class Writer(Protocol):
    """What is kept in step with the records."""

    def write(self, captures: Sequence[Capture]) -> None:
        """Called inside the commit's transaction."""

    def committed(self) -> None:
        """Called once that transaction has committed."""


class Probe(Protocol):
    """It asks hosts for URLs of its own, which leave no record."""

    def after_page(
        self, host: Host, entry: Entry, outcome: Outcome, is_allowed: Callable[[str], bool]
    ) -> None:
        """`is_allowed` asks robots.txt."""


@dataclass
class Seams:
    writers: list[Writer] = field(default_factory=list)
    probe: Probe | None = None
    lacks_body: Callable[[Request, Response], bool] | None = None
    """Whether a stored response will not do, since a keeper has yet to get its body."""
    was_bad: Callable[[int], bool] = lambda _: False
    """By a fingerprint: whether the previous crawl's response stood in for the page."""
