"""A host's state, and every transition of it. Times are passed in, on the monotonic clock.

    healthy ──10 URLs in a row unanswered──► failing ──one more, from the queue's far end──► set aside
       ▲                                        │                                               │
       └────────────────── any page answers ────┴───────────────────────────────────────────────┤
                                        given up: its URLs become errors ◄──in the third run────┘

A long Crawl-delay or Retry-After sets a host aside too.

Invariants:
- A host that is set aside keeps its whole queue, with the URLs that showed it to be down.
- A host with a delay is busy until its last request has gone out, since opening a connection takes time
  and the delay is owed between the requests themselves.
- Each transition that may let the host be asked again notes the host in `Changes`.
"""

import logging
from dataclasses import dataclass, field

from ..core import politeness
from ..core.addresses import is_loopback
from ..core.messages import Warnings
from ..core.model import Entry, Kind, Request, Response
from ..core.settings import Settings
from ..store.hosts import HostState
from .queues import HostQueue, SideRequest

log = logging.getLogger(__name__)

FAILING_URLS = 10
RUNS_BEFORE_GIVING_UP = 3
_LONGEST_PROBE_WAIT = 300.0


@dataclass
class HostChanges:
    """Shared by all hosts, so that no caller has to remember what follows from a transition."""

    to_review: dict[int, None] = field(default_factory=dict)
    """The hosts whose next turn must be worked out again."""
    to_save: dict[int, "Host"] = field(default_factory=dict)
    set_asides: Warnings = field(default_factory=lambda: Warnings("hosts that are set aside"))


class Host:
    def __init__(
        self,
        host_id: int,
        name: str,
        state: HostState,
        queue: HostQueue,
        settings: Settings,
        changes: HostChanges,
        last_request: float,
    ) -> None:
        self.id, self.name, self.queue = host_id, name, queue
        self._settings, self._changes = settings, changes
        delay = politeness.DEFAULT_DELAY if settings.delay is None else settings.delay
        self.rate = politeness.RateLimiter(
            delay, state.crawl_delay, last_start=last_request, paused_until=state.paused_until
        )
        if settings.ignore_robots or self.is_too_slow:  # The site may have relented: ask again.
            self.rate.crawl_delay = 0.0
        self.address: str | None = None
        self.aside = state.aside
        """Why it is set aside."""
        self.given_up: Response | None = None
        """What its URLs are recorded with."""
        self.awaits_robots = self.has_answered = self.is_excused = False
        self._crawl_delays: dict[str, float] = {}
        self._requests, self._is_starting = 0, False
        self._unanswered: dict[int, Entry] = {}
        self._probe_at, self._probes, self._strikes = state.probe_at, 0, state.strikes

    @property
    def state(self) -> HostState:
        return HostState(
            self.rate.crawl_delay, self.rate.paused_until, self.aside, self._probe_at, self._strikes
        )

    @property
    def is_busy(self) -> bool:
        return self._is_starting or self._requests >= self._settings.per_host

    @property
    def is_idle(self) -> bool:
        queue = self.queue
        return not (
            self._requests or self.awaits_robots or queue.taken or queue.side_requests or queue.resources
        )

    @property
    def is_too_slow(self) -> bool:
        return self.rate.is_too_slow(self._settings.tuning.max_wait)

    @property
    def is_failing(self) -> bool:
        return len(self._unanswered) >= FAILING_URLS

    # Requests.

    def locate(self, address: str) -> None:
        self.address = address
        if self._settings.delay is None and is_loopback(address):
            self.rate.own_delay = 0.0

    def take(self, entry: Entry) -> Entry:
        """What is to be sent for the entry: itself, or first a look-up of the host's address."""
        if self.address is None:
            return SideRequest(Request(entry.request.url, Kind.LOOKUP), owner=self.id)
        self.queue.take(entry)
        self.queue.count(entry)
        return entry

    def begin(self, now: float) -> None:
        self._requests += 1
        self._is_starting = self.address is None or self.rate.delay > 0
        if self.address is not None:  # Otherwise this is its DNS look-up, which the host does not see.
            self.rate.last_start = now
        self._review()

    def sent(self, now: float) -> bool:
        """True if that has freed the host."""
        self.rate.last_start = now
        was_starting, self._is_starting = self._is_starting, False
        if was_starting:
            self._review()
        return was_starting

    def end(self) -> None:
        self._requests -= 1
        self._is_starting = self._is_starting and self._requests > 0
        self._review()

    def retry(self, entry: Entry) -> None:
        if self.aside and entry.id:
            self.queue.give_back(entry)
        else:
            self.queue.retry(entry)

    # robots.txt.

    def await_robots(self, is_waiting: bool = True) -> None:
        self.awaits_robots = is_waiting
        self._review()

    def take_crawl_delay(self, origin: str, delay: float) -> None:
        if delay or self.rate.crawl_delay:
            self._crawl_delays[origin] = delay
            self.rate.crawl_delay = max(self._crawl_delays.values())
            self._save()

    # Answers, and the lack of them.

    def responded(self, entry: Entry, response: Response, started: float, now: float) -> None:
        if self.rate.note(response, started, now, is_retry=entry.failures > 0):
            self._save()

    def answered(self) -> None:
        self.has_answered, self.is_excused = True, False
        self._unanswered.clear()
        if self.aside or self._strikes:
            self.aside, self._probe_at, self._probes, self._strikes = None, None, 0, 0
            self._save()
        self._review()

    def failed(self, entry: Entry) -> None:
        if entry.request.kind != Kind.CHECK:
            self._unanswered[entry.id] = entry
        self._review()

    def excuse(self) -> None:
        """Its failures came in an outage, and do not count. Any more, before it answers, are its own."""
        self._unanswered.clear()
        self.is_excused = True
        self._review()

    def probe_if_failing(self) -> None:
        """Once the failed URLs have had their retries, one more tells a dead host from a dead section."""
        is_due = (
            self.is_failing and not self.aside and all(entry.is_done for entry in self._unanswered.values())
        )
        if is_due and (probe := self.queue.take_probe(self._probes)):
            self._unanswered[probe.id] = probe

    def went_down(self, response: Response, now: float) -> list[Entry]:
        """Set the host aside, or give it up. Gives the failed URLs, to be queued again."""
        failed = [entry for entry in self._unanswered.values() if entry.is_done]
        self._unanswered.clear()
        is_login = response.status == 401
        self._strikes += self.aside is None and not is_login
        if self._strikes >= RUNS_BEFORE_GIVING_UP and not is_login:
            log.warning(
                "%s has not answered in %d runs: its URLs are recorded as errors", self.name, self._strikes
            )
            self.given_up, self._strikes = Response(error=response.error, detail=response.detail), 0
            self._save()
        else:
            cause = (
                "it answers 401 to our credentials" if is_login else f"{response.error}: {response.detail}"
            )
            wait = self._settings.tuning.first_probe * 2 ** min(self._probes, 10)
            self.set_aside(cause, now + min(wait, _LONGEST_PROBE_WAIT))
        return failed

    def set_aside(self, cause: str, probe_at: float | None) -> None:
        if self.aside is None:
            self._changes.set_asides.warn(f"{self.name} is set aside, with its queue kept: {cause}")
        self.aside, self._probe_at = cause, probe_at
        while self.queue.retries:
            self.queue.give_back(self.queue.retries.pop())
        self._save()

    def probe_if_due(self, now: float) -> Entry | None:
        """Try one URL of a host that is set aside."""
        if not self.aside or self._probe_at is None or now < self._probe_at:
            return None
        self._probes += 1
        self._probe_at = now + _LONGEST_PROBE_WAIT  # In case the probe ends without a request.
        self._save()
        return None if self.queue.taken else self.queue.take_probe(self._probes)

    def _review(self) -> None:
        self._changes.to_review[self.id] = None

    def _save(self) -> None:
        self._changes.to_save[self.id] = self
        self._review()
