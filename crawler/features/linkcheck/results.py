"""What a link check keeps of each page."""

import sqlite3
from typing import TypedDict, TypeVar

from ...core import results
from ...core.settings import Settings
from ...store.results import ColumnResult, Rows

T = TypeVar("T")


class PageSignals(TypedDict, total=False):
    """What a link check or an audit keeps of a page. A key that does not apply is left out."""

    refresh: str
    """The URL to which a meta refresh sends its reader at once."""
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


class _Markup(ColumnResult[T]):
    def save(self, db: sqlite3.Connection, rows: Rows) -> None:
        """Neither column may be null."""
        db.executemany("INSERT OR IGNORE INTO markup VALUES (?, '{}', '{}')", (row[:1] for row in rows))
        db.executemany(f"UPDATE markup SET {self.name} = ?3 WHERE sequence = ?1", rows)


def _checks_links(settings: Settings) -> bool:
    return settings.checks_links


def _checks_anchors(settings: Settings) -> bool:
    return settings.needs.outside_pages


SIGNALS = _Markup[PageSignals]("markup", table="markup", is_wanted=_checks_links)
TEXTS = _Markup[dict[str, str]]("texts", table="markup", is_wanted=_checks_links)
"""The text of links, by fingerprint. Where a link to a fragment has another, by FINGERPRINT#FRAGMENT."""
ANCHORS = ColumnResult[list[str]]("anchors", table="extras", is_wanted=_checks_anchors)
"""The names that a fragment may point at."""
FRAGMENTS = ColumnResult[list[tuple[int, str]]](
    results.FRAGMENTS.name, table="extras", is_wanted=_checks_anchors
)
