"""What the lead knows of one process that takes its leases: a worker, or itself. The clock is passed in."""

from dataclasses import dataclass, field
from typing import Any

from ...core.model import Lease
from ...fetch.cookies.jar import Feed
from .bus import LEAD, Letter
from .slots import GrantedSlots

MAX_FAILURES = 10
"""After this many requests in a row with no answer, a worker gets one lease a second until it has one."""


@dataclass(slots=True, eq=False)
class Member:
    name: str
    slots: int
    """0 once it is to get no more leases."""
    heard_at: float = 0.0
    leases: dict[int, Lease] = field(default_factory=dict)
    last_ticket: int = 0
    unsent: list[list[Any]] = field(default_factory=list)
    letters_in: int = 0
    letters_out: int = 0
    failures: int = 0
    failed_at: float = 0.0
    granted: GrantedSlots | None = None
    cookies: Feed | None = None

    @property
    def is_failing(self) -> bool:
        return self.failures >= MAX_FAILURES

    def load(self) -> tuple[float, int]:
        return len(self.leases) / self.slots, self.last_ticket

    def has_room(self, now: float) -> bool:
        if self.is_failing:
            return not self.leases and now > self.failed_at + 1
        return len(self.leases) < self.slots

    def next_letter(self) -> Letter:
        """To it, with all that is unsent."""
        items, self.unsent = self.unsent, []
        self.letters_out += 1
        return Letter(LEAD, self.letters_out, items)

    def accept(self, letter: Letter, now: float) -> bool:
        """False for a repeat, and for all that follows a lost letter. Its session then runs out."""
        if letter.number > self.letters_in + 1:
            self.slots = 0
        if is_next := letter.number == self.letters_in + 1:
            self.letters_in, self.heard_at = letter.number, now
        return is_next
