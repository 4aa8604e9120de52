"""What comes of a request: what parsing its body gave, and the record that users see."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from .model import Kind, Links, Response


class PageSignals(TypedDict, total=False):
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


class ParseResult(NamedTuple):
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
    markup: PageSignals | None = None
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

    def obeying(self, directives: set[str]) -> "ParseResult":
        """nofollow is about links to pages. It leaves assets and the parts of a sitemap index alone."""
        links = self.links
        if "nofollow" in directives:
            links = links._replace(kinds=links.kinds.replace(bytes([Kind.PAGE]), bytes([Kind.NOFOLLOW])))
        return self._replace(links=links, noindex=self.noindex or "noindex" in directives)


class Outcome(NamedTuple):
    response: Response
    parsed: ParseResult = ParseResult()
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
