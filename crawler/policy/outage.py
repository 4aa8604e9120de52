"""Telling our own network's failure from the hosts' failures."""

from collections import OrderedDict

WITNESSES = 3
MAX_PAUSE = 300.0
_REMEMBERED = 8
_PLAIN_PROBES = 5
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 5.0


class Outage:
    """An outage begins when three hosts that were answering have failed with no answer between them.

    It ends when any later request is answered. Meanwhile only probes go out, to hosts that last answered.
    """

    def __init__(self) -> None:
        self.since: float | None = None
        self.next_probe = 0.0
        self.probes = 0
        self._witnesses: OrderedDict[str, str] = OrderedDict()
        self._failing: dict[str, float] = {}

    def answered(self, host: str, url: str, asked_at: float) -> None:
        """An answer says nothing of the failures that came after its request."""
        if self._failing:
            self._failing = {name: at for name, at in self._failing.items() if at > asked_at}
        if self.since is not None and self.since <= asked_at:
            self.since = None
        self._witnesses[host] = url
        self._witnesses.move_to_end(host)
        if len(self._witnesses) > _REMEMBERED:
            self._witnesses.popitem(last=False)

    def failed(self, host: str, now: float) -> None:
        """Note that a host which had been answering did not."""
        self._failing[host] = now
        if len(self._failing) >= WITNESSES:
            self.suspect(now)

    def suspect(self, now: float) -> None:
        """Begin an outage, if there are enough hosts to ask whether it is over."""
        if self.since is None and len(self._witnesses) >= WITNESSES:
            self.since, self.next_probe, self.probes = now, now + _FIRST_WAIT, 0

    def probe(self, now: float) -> str | None:
        """A URL on the host that is to be tried now, if it is time."""
        if self.since is None or now < self.next_probe:
            return None
        self.probes += 1
        self.next_probe = now + min(_FIRST_WAIT * self.probes, _LONGEST_WAIT)
        return list(self._witnesses.values())[-self.probes % len(self._witnesses)]

    def is_too_long(self, now: float) -> bool:
        return self.since is not None and now - self.since > MAX_PAUSE

    @property
    def doubts_the_queues(self) -> bool:
        """Ask for robots.txt this time: each host's next URLs may just lie in a dead section."""
        return self.probes >= _PLAIN_PROBES and self.probes % 2 == 1
