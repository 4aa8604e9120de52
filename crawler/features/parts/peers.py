"""One part's view of the others, and of the links that pass between them. The clock is passed in.

Invariants:
- A link leaves the outbox only when its part's status says that it is committed.
- A batch is committed only if it starts where the last one ended, so none is missed or taken twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...frontier.admission import Admission
from ...store.database import Store
from . import membership
from .exchange import Envelope
from .gate import LinkBatch, LinkExchange
from .membership import Status

_BYTES_FOR_A_PART = 4 << 20  # What all the senders together may have in one part's stream.
_BEATS_TO_ANSWER = 2  # It reads a batch at its next beat, and says so at the one after.


@dataclass(slots=True)
class _Posted:
    """A batch on its way to a part."""

    after: int
    is_full: bool
    run: str
    beat: int | None = None
    """That part's, when the batch was posted."""


class Peers:
    def __init__(
        self, store: Store, admission: Admission, gate: LinkExchange, own: Status, now: float
    ) -> None:
        self._store, self._admission, self._gate, self._own = store, admission, gate, own
        self.numbers = [number for number in range(1, own.parts + 1) if number != own.number]
        self.statuses: dict[int, Status] = {}
        """The latest of each. They outlast a wiped Redis."""
        self.heard_at = dict.fromkeys(self.numbers, now)
        self.received = store.meta.received_from_parts
        self._posted: dict[int, _Posted] = {}

    @property
    def has_backlog(self) -> bool:
        return any(posted.is_full for posted in self._posted.values())

    def sent(self) -> dict[str, int]:
        return {str(number): self._gate.outbound.last(number) for number in self.numbers}

    def batches(self) -> dict[int, Envelope]:
        """The next one for each part that has taken the last, or has had the time to."""
        batches, due, own, last = {}, {}, self._own, self._gate.outbound.last
        for number, peer in self.statuses.items():
            taken = peer.taken_from(own) or 0
            if not peer.has_ended and last(number) > taken and not self._is_on_its_way(number, taken):
                due[number] = taken
        size = _BYTES_FOR_A_PART // own.parts
        for number, (reached, link_batches) in self._gate.next_batches(due, size).items():
            peer, after = self.statuses[number], due[number]
            batches[number] = Envelope(own.number, own.crawl, peer.crawl, after, reached, link_batches)
            self._posted[number] = _Posted(after, reached < last(number), peer.run)
        return batches

    def _is_on_its_way(self, number: int, taken: int) -> bool:
        peer, posted = self.statuses[number], self._posted.get(number)
        if posted is None or (posted.after, posted.run) != (taken, peer.run):
            return False
        return posted.beat is None or peer.beat < posted.beat + _BEATS_TO_ANSWER

    def hear(self, statuses: Sequence[Status], now: float) -> None:
        for status in statuses:
            if (number := status.number) not in self.heard_at:
                continue
            if membership.conflict(self._own, status) or membership.is_outdated(self._own, status):
                self.statuses.pop(number, None)
                continue
            old, self.statuses[number] = self.statuses.get(number), status
            if old and (old.run, old.beat) != (status.run, status.beat):
                self.heard_at[number] = now
            if self.received.get(str(number), ("", 0))[0] != status.crawl:
                self.received[str(number)] = status.crawl, 0
            if (posted := self._posted.get(number)) and posted.beat is None:
                posted.beat = status.beat

    def commit(self, batches: Sequence[Envelope]) -> bool:
        """Admit these batches' links, and note what the others have taken. True if there were any."""
        store, taken = self._store, list[LinkBatch]()
        for batch in batches:
            is_next = tuple(self.received.get(str(batch.sender), ())) == (batch.sender_crawl, batch.after)
            if is_next and batch.receiver_crawl == self._own.crawl and batch.sender in self.statuses:
                self.received[str(batch.sender)] = batch.sender_crawl, batch.last
                taken += batch.link_batches
        before, own = store.meta.delivered_to_parts, self._own
        delivered = before | {str(peer.number): peer.taken_from(own) or 0 for peer in self.statuses.values()}
        if taken or delivered != before:
            with store.transaction():
                self._admission.offer(self._gate.receive(taken, self._admission.is_repeat))
                store.meta.received_from_parts, store.meta.delivered_to_parts = self.received, delivered
        return bool(taken)
