"""The caller's side of the exchange, and its shares of --max-pages. There is no I/O here, and no clock.

Invariants:
- The parts' allowances never add up to more than --max-pages, unless they have fetched more already.
- No part looks idle while it could be given more pages, so the parts cannot end with any to spare.
"""

from collections import defaultdict

from .membership import State, Status
from .messages import Answer, Post


class Board:
    def __init__(self, parts: int, max_pages: int | None) -> None:
        self._parts, self._max_pages = parts, max_pages
        self._statuses: dict[int, Status] = {}
        self._batches = defaultdict[int, dict[int, bytes]](dict)
        self._allowances: dict[int, int] = {}
        self._wanting: set[int] = set()

    def post(self, post: Post) -> Answer:
        own = post.status.number
        self._statuses[own], self._allowances[own] = post.status, post.allowance
        for receiver, batch in post.batches.items():
            self._batches[receiver][own] = batch
        (self._wanting.add if post.wants_pages else self._wanting.discard)(own)
        # A small share, since a slow part keeps what it is given.
        if more := -(-self._spare() // (2 * self._parts)) if post.wants_pages else 0:
            self._allowances[own] += more
            self.wake(own)
        waiting = self._wanting if self._spare() else ()
        statuses = [
            _woken(status) if number in waiting else status for number, status in self._statuses.items()
        ]
        return Answer(post.status.beat, statuses, list(self._batches.pop(own, {}).values()), more)

    def wake(self, number: int) -> None:
        """The others must not end on what this part last said."""
        if number in self._statuses:
            self._statuses[number] = _woken(self._statuses[number])

    def has_finished(self, number: int) -> bool:
        return number in self._statuses and self._statuses[number].state == State.FINISHED

    @property
    def is_split(self) -> bool:
        """A part has ended on the word of one that has since been lost. All must run again."""
        return {State.FINISHED, State.WORKING} <= {status.state for status in self._statuses.values()}

    def _spare(self) -> int:
        if self._max_pages is None or len(self._allowances) < self._parts:
            return 0
        return max(self._max_pages - sum(self._allowances.values()), 0)


def _woken(status: Status) -> Status:
    return status._replace(state=State.WORKING)
