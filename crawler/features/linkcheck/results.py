"""The signals that a link check or an audit reads from each page."""

from typing import TypedDict

CANONICAL_TEXT = '<link rel="canonical">'
"""It stands for the text of a link that is only a page's canonical URL."""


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
    canonicals: list[str]
    """If there is more than one. So too `titles`."""
    titles: list[str]
    has_scripts: bool
    links_without_text: list[str]
    images_without_alt: list[str]
    insecure: list[str]
    structured_data_errors: list[str]
    translations: list[tuple[str, str]]
    """Each hreflang, and its URL."""
