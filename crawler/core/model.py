"""The values that pass between the crawler's modules."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from types import MappingProxyType
from typing import NamedTuple, Protocol


class Kind(IntEnum):
    """What a URL is wanted for. The numbers are stored."""

    PAGE = 0
    SEED = 1
    SITEMAP = 2
    ASSET = 3
    CHECK = 4  # A link out of scope, requested only to see whether it answers.
    # Links as they are found; none is queued under these.
    NOFOLLOW = 5
    INVALID = 6
    REQUEST = 10  # A page that a handler asks for by name, in or out of scope. It is recorded as a PAGE.
    # Side requests, which leave no record. Their kind says how each is sent and read.
    ROBOTS = 7
    LOOKUP = 8
    LOGIN = 11
    SOFT_404_PROBE = 12
    RESOURCE = 13  # What a page loads.


PAGE_KINDS = (Kind.PAGE, Kind.SEED, Kind.REQUEST)
"""What the page limits count."""
EXEMPT_KINDS = (Kind.ASSET, Kind.CHECK)
"""What is still fetched at --max-pages, since the pages before the limit need it."""


class Error(StrEnum):
    DNS = auto()
    CONNECT = auto()
    TLS = auto()
    TIMEOUT = auto()
    PROTOCOL = auto()
    REDIRECT_LOOP = auto()
    ROBOTS_UNREACHABLE = auto()
    TOO_COMPLEX = auto()
    HANDLER = auto()
    RESOURCE = auto()
    RETRY = auto()
    LOGGED_OUT = auto()
    ACTION = auto()


class Reason(StrEnum):
    """Why a URL was skipped."""

    SCOPE = auto()
    DEPTH = auto()
    EXCLUDED = auto()
    ROBOTS = auto()
    NOFOLLOW = auto()
    TRAP = auto()
    UNSAFE = auto()
    PRIVATE = auto()
    KNOWN = auto()
    BLOCKED = auto()
    LIMIT = auto()
    INVALID = auto()
    PART = auto()


class Format(IntEnum):
    """How a body is read."""

    UNREAD = 0
    BYTES = 1  # Kept in memory, and not parsed.
    HTML = 2
    SITEMAP = 3
    CSS = 4
    TEXT = 5
    PDF = 6
    ARCHIVED = 7  # Only archived, and never whole in memory.
    SCRIPT = 8
    WORDS = 9  # HTML, of which only the words that a reader sees are wanted.


class SkipReason(NamedTuple):
    reason: str
    detail: str


Link = tuple[str, int, int]
"""A URL, its fingerprint and its Kind."""


def pack(numbers: Iterable[int]) -> bytes:
    listed = list(numbers)
    return struct.pack(f"<{len(listed)}q", *listed)


def unpack(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // 8}q", packed)


class Links(NamedTuple):
    """Links packed by column, which is cheap to send, to store and to pass over."""

    urls: str = ""
    fingerprints: bytes = b""
    kinds: bytes = b""

    @classmethod
    def of(cls, links: Iterable[Link]) -> "Links":
        columns = tuple(zip(*links, strict=True))
        return cls("\n".join(columns[0]), pack(columns[1]), bytes(columns[2])) if columns else cls()

    def each(self) -> Iterator[Link]:
        return zip(self.urls.split("\n"), unpack(self.fingerprints), self.kinds, strict=False)


class Outlinks(NamedTuple):
    """Links, and the route by which they were reached."""

    links: Links
    parent: int | None = None
    """Here and in the chain, a negative id is that of a URL in another part."""
    depth: int = 0
    chain: bytes = b""
    """The packed ids of the redirects that led here."""
    requests: Mapping[int, str] = MappingProxyType({})
    """By fingerprint, the stored form of each request that is more than a plain GET."""


Headers = Mapping[str, str]
"""By lower-case name. The values of a repeated header are joined by newlines. Bytes are read as Latin-1."""

NO_HEADERS: Headers = {}


class Request(NamedTuple):
    """What the frontier queues, and a fetcher sends."""

    url: str
    kind: int
    depth: int = 0
    headers: Headers = NO_HEADERS
    method: str = "GET"
    body: bytes = b""
    # What a handler has said of it.
    handler: str = ""
    """The name of the function that gets the response. Empty for the first handler."""
    meta: str = ""
    """As JSON."""
    priority: int = 0
    accept: Sequence[int] = ()
    """The statuses besides 2xx that the handler gets."""
    key: str | None = None
    render: bool | None = None
    wait_for: str | None = None
    on_error: str = ""
    """The name of the function that hears of its failure. Empty for the script's default."""
    actions: str = ""
    """What the browser does to its page, as JSON."""


@dataclass(slots=True, eq=False)
class Entry:
    """A queued request, with what has happened to it so far."""

    request: Request
    id: int = 0
    parent: int | None = None
    level: int = 0
    priority: int = 0
    chain: bytes = b""
    """The packed ids of the redirects that led here."""
    deferred: bool = False
    """It has waited out a long Retry-After once."""
    is_live: bool = False
    """No stored response may stand for it."""
    stored: "Response | None" = None
    """What stands for its request, until its next lease has ended."""
    failures: int = 0
    resent: bool = False
    followed: bool = False
    """It has passed the user's `follow` function."""
    allowed: bool = False
    """It has passed robots.txt."""
    needs_body: bool = False
    """A refresh must not ask for it conditionally."""
    counted: bool = False
    """It counts toward the page limits."""
    has_credentials: bool = False
    is_probe: bool = False
    """It is sent once, to see whether its host is down."""
    is_repeatable: bool = True
    """False for a POST that the server may have seen."""
    is_done: bool = False
    """It has had its last try."""


class Lease(NamedTuple):
    """Permission to send one request now."""

    ticket: int
    request: Request
    trusted: bool = False
    """The host may be at a non-public address."""
    secrets: bool = False
    """The user's headers, cookies and passwords may be sent."""
    delay: float = 0.0
    """The time that its host is owed between requests."""
    logs_in: bool = False
    """Its first response has shown that the session is over, so the login is renewed before it goes again."""
    stored: "Response | None" = None
    """This stands for the request, which is not sent."""


class Capture(Protocol):
    """What a `Writer` is to keep of one exchange, beside its record."""

    @property
    def size(self) -> int: ...


class Response(NamedTuple):
    """What came of a request. With `private`, none was made."""

    started_at: float = 0.0
    elapsed: float = 0.0
    status: int | None = None
    error: str | None = None
    detail: str | None = None
    headers: Headers = NO_HEADERS
    format: int = Format.UNREAD
    body: bytes = b""
    size: int = 0
    digest: int | None = None
    """Of the body of a successful answer."""
    truncated: bool = False
    not_modified: bool = False
    """The answer was a 304, and this is the stored response that it confirmed."""
    stale: bool = False
    """A kept connection turned out to be closed, so the server may never have seen the request."""
    private: bool = False
    address: str | None = None
    capture: Capture | None = None
    unsent: bool = False
    """It failed before any of the request had gone out."""
    logged_out: bool = False
    """The login had expired, and has been renewed since."""
    wants_login: bool = False
    """A stage has found in it that the session is over."""
    after_login: bool = False
    """The request was refused, and this is the answer that it got after a fresh login."""
    original: "Original | None" = None


class Original(NamedTuple):
    """A response as it was fetched, before any stage changed it, in the form in which it is stored."""

    response: Response
    """Without its body, and without any secret header."""
    body: bytes = b""
    """Compressed, as is `dom`."""
    ruled_out: int = 0
    """Of a body that is not kept: a bit for each Format that its first bytes showed it not to have."""
    limit: int = 0
    """Of a body that is cut: the most that would have been read."""
    is_captured: bool = False
    dom: bytes = b""
    """The page as its scripts left it, in UTF-8."""
    dom_notes: str | None = None
    """From the stage that makes a `dom`, for its own use."""
    is_stored: bool = False
    """This crawl has stored it already, just as it is."""


class Progress(NamedTuple):
    """What only a running crawl knows of where it stands. The store has the rest."""

    in_flight: int
    filter_bytes: int
    busiest: list[tuple[str, int]]
    """Hosts, each with the length of its queue."""
