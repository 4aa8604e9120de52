"""The values that pass between the crawler's modules."""

import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum, auto
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol, TypedDict


class UsageError(ValueError):
    """A setting, a seed or an input file cannot be used."""


class StateError(Exception):
    """The state folder cannot be used: it is damaged, full, too new or busy."""


class HandlerError(Exception):
    """A handler has failed on some pages. All the others are saved."""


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
    # Prerequisites: the frontier's own requests, which leave no record.
    ROBOTS = 7
    LOOKUP = 8
    PROBE = 9
    # Those of scripts, audits and the browser.
    REQUEST = 10  # A page that a handler asks for by name, in or out of scope. It is recorded as a PAGE.
    LOGIN = 11  # It leaves no record.
    MADE_UP = 12  # An audit's request for a page that cannot exist. It leaves no record.
    RESOURCE = 13  # What the browser asks for while it renders a page. It leaves no record.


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


class Refusal(NamedTuple):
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


class Found(NamedTuple):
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


class Claim(NamedTuple):
    """Permission to send one request now."""

    ticket: int
    request: Request
    trusted: bool = False
    """The host may be at a non-public address."""
    secrets: bool = False
    """The user's headers, cookies and passwords may be sent."""
    delay: float = 0.0
    """The time that its host is owed between requests."""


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
    """The answer was a 304, and this is the previous crawl's response."""
    stale: bool = False
    """A kept connection turned out to be closed, so the server may never have seen the request."""
    private: bool = False
    address: str | None = None
    capture: Capture | None = None
    unsent: bool = False
    """It failed before any of the request had gone out."""
    logged_out: bool = False
    """The login had expired, and has been renewed since."""
    after_login: bool = False
    """The request was refused, and this is the answer that it got after a fresh login."""


class Markup(TypedDict, total=False):
    """What a link check or an audit keeps of a page. A key that does not apply is left out."""

    refresh: str
    """The URL to which a stub sends its reader at once."""
    unlinked: int
    """The fingerprint of the canonical URL, if it is among the links only in order to be checked."""
    may_make_anchors: bool
    h1: str
    text_hash: int
    # Only with --audit.
    words: int
    robots: list[str]
    """The values of the robots meta tags. One that is for a single crawler starts with its name."""
    canonical: str
    """The canonical URL that search engines take, or "" for none, if the page's first is in its body."""
    has_scripts: bool
    links_without_text: list[str]
    images_without_alt: list[str]
    insecure: list[str]
    structured_data_errors: list[str]
    translations: list[tuple[str, str]]
    """Each hreflang, and its URL."""


class Facts(NamedTuple):
    """What parsing a body gave."""

    links: Links = Links()
    title: str | None = None
    description: str | None = None
    canonical: str | None = None
    language: str | None = None
    noindex: bool = False
    content: str | None = None
    fields: dict[str, list[str]] | None = None
    anchors: list[str] | None = None
    """The names that a fragment may point at."""
    fragments: list[tuple[int, str]] | None = None
    """The links that have a fragment: the target's fingerprint, and the fragment."""
    is_sitemap: bool = False
    cut: bool = False
    """Some of the document was past a limit."""
    failure: str | None = None
    """Why the body could not be parsed."""
    has_password_field: bool = False
    items: list[str] | tuple[()] = ()
    """Each as JSON."""
    requests: list[tuple[int, str]] | tuple[()] = ()
    """The fingerprint and the stored form of each link that is more than a plain GET."""
    markup: Markup | None = None
    texts: dict[str, str] | None = None
    """The text of links, by fingerprint. Where a link to a fragment has another, by FINGERPRINT#FRAGMENT."""
    scripts: int = 0
    """The same for pages that load the same scripts, and 0 for none. Only when rendering, or for a shell."""
    has_little_text: bool = False
    """Known only for a page with `scripts`."""
    is_shell: bool = False
    """It is an app shell: it has little text, and is plainly waiting for its scripts to fill it."""
    encoding: str = "utf-8"
    """Of the page, as Python names it."""
    rendered: bool = False
    signature: str | None = None
    """What the page says, to tell whether it is new. A page that has none counts as new."""
    sketch: str | None = None
    """For finding near-duplicates."""
    published: str | None = None
    author: str | None = None
    structured_data: str | None = None
    """A JSON array."""
    content_hash: str | None = None
    remark: str | None = None
    """Why a body that arrived well gave no content, or only some, or why a rendered page is not whole."""

    def obeying(self, directives: set[str]) -> "Facts":
        """nofollow is about links to pages. It leaves assets and the parts of a sitemap index alone."""
        links = self.links
        if "nofollow" in directives:
            links = links._replace(kinds=links.kinds.replace(bytes([Kind.PAGE]), bytes([Kind.NOFOLLOW])))
        return self._replace(links=links, noindex=self.noindex or "noindex" in directives)


class Outcome(NamedTuple):
    response: Response
    facts: Facts = Facts()
    worker: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    """The record of one request. Each hop of a redirect has its own."""

    url: str
    status: int | None
    error: str | None
    error_detail: str | None
    depth: int
    parent: str | None
    redirect: str | None
    content_type: str | None
    bytes: int
    truncated: bool
    title: str | None
    description: str | None
    canonical: str | None
    language: str | None
    noindex: bool
    duplicate_of: str | None
    not_modified: bool
    fetched_at: str
    elapsed_ms: float
    content: str | None = None
    fields: dict[str, list[str]] | None = field(default=None, hash=False)
    worker: str | None = None
    rendered: bool = False
    near_duplicate_of: str | None = None
    published: str | None = None
    author: str | None = None
    structured_data: list[dict[str, Any]] | None = field(default=None, hash=False)
    content_hash: str | None = None


class Progress(NamedTuple):
    """Where a running crawl stands."""

    pages: int
    queued: int
    errors: int
    bytes: int
    in_flight: int
    filter_bytes: int
    busiest: list[tuple[str, int]]
    """Hosts, each with the length of its queue."""
    workers: dict[str, int]
    """In a shared crawl, each worker with the number of its records."""
    rendered: int = 0
