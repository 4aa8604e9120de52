"""How long to wait: between requests to a host, before a retry, and when a host asks us to."""

from dataclasses import dataclass

from . import headers
from .model import Error, Response

DEFAULT_DELAY = 0.25
HOSTS_AN_ADDRESS = 4
"""The names at one address share this many times --per-host."""
OVERLOADED = (429, 503)

_FIRST_SLOWDOWN, _MAX_SLOWDOWN = 0.25, 30.0
_PASSING_STATUSES = frozenset({408, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524})


@dataclass(slots=True)
class RateLimiter:
    """When a host may next be asked."""

    own_delay: float
    crawl_delay: float = 0.0
    slowdown: float = 0.0
    last_start: float = float("-inf")
    paused_until: float = float("-inf")
    slowed_at: float = float("-inf")

    @property
    def delay(self) -> float:
        return max(self.own_delay, self.crawl_delay, self.slowdown)

    @property
    def due(self) -> float:
        return max(self.last_start + self.delay, self.paused_until)

    def is_too_slow(self, max_wait: float) -> bool:
        """A Crawl-delay is past the limit, and the user has not chosen to wait that long."""
        return self.crawl_delay > max(max_wait, self.own_delay)

    def note(self, response: Response, started: float, now: float, is_retry: bool = False) -> bool:
        """Any answer may ask for a lower rate. True if it has asked for a pause."""
        if response.status not in OVERLOADED:
            self.slowdown = self.slowdown * 0.8 if self.slowdown > 0.05 else 0.0
            return False
        # Requests that were already on their way slow it no further, and nor does one page that is always
        # unavailable.
        if started >= self.slowed_at and not is_retry:
            self.slowdown = min(max(2 * self.delay, _FIRST_SLOWDOWN), _MAX_SLOWDOWN)
            self.slowed_at = now
        if wait := headers.retry_after(response):
            self.paused_until = max(self.paused_until, now + wait)
        return wait > 0


def may_pass(response: Response) -> bool:
    """Whether asking again could give a better answer."""
    if response.error:
        return response.error not in (Error.TLS, Error.HANDLER, Error.LOGGED_OUT, Error.ACTION)
    return response.status in _PASSING_STATUSES


def retry_wait(failures: int, jitter: float) -> float:
    """About 1, 2, 4 and so on, for a `jitter` between 0 and 1."""
    return min(2.0 ** min(failures - 1, 10), 60.0) * (1 + jitter / 4)
