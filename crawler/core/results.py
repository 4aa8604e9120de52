"""What comes of a request: what parsing its body gave, and the record that users see."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from .model import Kind, Links, Response

T = TypeVar("T")


@dataclass(frozen=True)
class Result(Generic[T]):
    """The key under which a feature adds a value of its own to a `ParseResult`.

    The value must be plain JSON data, since it crosses from parser processes and from workers. To keep it
    with the record, use `StoredResult`.
    """

    name: str


FRAGMENTS = Result[list[tuple[int, str]]]("fragments")
"""The links that have a fragment: the target's fingerprint, and the fragment. A redirect may have one too."""
IS_SHELL = Result[bool]("is_shell")
"""It is an app shell: it has little text, and is plainly waiting for its scripts to fill it."""


class ParseResult(NamedTuple):
    """What parsing a body gave."""

    links: Links = Links()
    title: str | None = None
    description: str | None = None
    canonical: str | None = None
    language: str | None = None
    noindex: bool = False
    encoding: str = "utf-8"
    """Of the page, as Python names it."""
    has_password_field: bool = False
    is_sitemap: bool = False
    cut: bool = False
    """Some of the document was past a limit."""
    failure: str | None = None
    """Why the body could not be parsed."""
    remark: str | None = None
    """Why a body that arrived well gave nothing, or only some of what it has."""
    items: Sequence[str] = ()
    """Each as JSON."""
    requests: Sequence[tuple[int, str]] = ()
    """The fingerprint and the stored form of each link that is more than a plain GET."""
    results: Mapping[str, Any] = {}
    """The features' own, by name."""

    def get(self, key: Result[T]) -> T | None:
        return self.results.get(key.name)

    def adding(self, key: Result[T], value: T | None) -> "ParseResult":
        return self if value is None else self._replace(results={**self.results, key.name: value})

    def without(self, key: Result[T]) -> "ParseResult":
        return self._replace(
            results={name: value for name, value in self.results.items() if name != key.name}
        )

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
