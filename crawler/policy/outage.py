"""Telling our own network's failure from the hosts' failures."""

from collections import OrderedDict

WITNESSES = 3
MAX_PAUSE = 300.0
_REMEMBERED = 8
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 5.0


class Outage:
    """An outage begins when three hosts that were answering have failed with no answer between them.

    It ends at the next answer from anywhere. Meanwhile only probes go out, to hosts that last answered.
    """

    def __init__(self) -> None:
        self.since: float | None = None
        self.next_probe = 0.0
        self.probes = 0
        self._witnesses: OrderedDict[str, str] = OrderedDict()
        self._failing: set[str] = set()

    def answered(self, host: str, url: str) -> None:
        self.since = None
        self._failing.clear()
        self._witnesses[host] = url
        self._witnesses.move_to_end(host)
        if len(self._witnesses) > _REMEMBERED:
            self._witnesses.popitem(last=False)

    def failed(self, host: str, now: float) -> None:
        """Note that a host which had been answering did not."""
        self._failing.add(host)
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
