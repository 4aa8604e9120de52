"""What a page declares about its content: in JSON-LD, in microdata and in meta tags."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from ...parse import json_ld
from ...parse.selectors import text_of
from .nodes import ancestors

MAX_AUTHOR = 500
_MAX_NESTING = 50  # A deeper block of JSON-LD is left out.
_DATE_TAGS = (
    *("article:published_time", "datepublished", "citation_publication_date", "citation_date"),
    *("dcterms.issued", "dc.date.issued", "dcterms.created", "dcterms.date", "dc.date", "pubdate", "date"),
)
_AUTHOR_TAGS = ("author", "article:author", "citation_author", "dcterms.creator", "dc.creator")
_WORKS = re.compile(r"Article|Posting$|^(?:Report|Recipe|Question)$")
_REMARKS = frozenset(["Comment", "Review", "Answer"])
_DAY = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?!\d)")
_SURROGATE = re.compile("[\ud800-\udfff]")

Thing = dict[str, Any]


class Metadata(NamedTuple):
    published: str | None
    author: str | None
    structured_data: str
    """A JSON array."""
    types: set[str]
    """What the page says that it is: schema.org's types, and Open Graph's after "og:"."""
    generator: str


def read_metadata(tree: LexborHTMLParser) -> Metadata:
    blocks, tags = list(_json_ld(tree)), _meta_tags(tree)
    things = _things(blocks)
    dates = [
        *(thing.get("datePublished") for thing in things),
        *(value for name in _DATE_TAGS for value in tags.get(name, ())),
    ]
    published = next(filter(None, map(iso_date, dates)), None) or _marked_date(tree)
    by_id = {thing["@id"]: thing for thing in things if isinstance(thing.get("@id"), str) and "name" in thing}
    authors = [*(thing.get("author") for thing in things), *(tags.get(name) for name in _AUTHOR_TAGS)]
    author = next(filter(None, (_names(given, by_id) for given in authors)), None) or _marked_author(tree)
    types = {name for thing in things for name in _types(thing.get("@type"))}
    types.update(name for node in tree.css("[itemtype]") for name in _types(node.attrs["itemtype"]))
    types.update(f"og:{name.lower()}" for name in tags.get("og:type", ()))
    types.update(["BlogPosting"] if tree.css_first("body.single-post") else [])  # WordPress's mark.
    return Metadata(published, author, json.dumps(blocks), types, " ".join(tags.get("generator", ())))


def _json_ld(tree: LexborHTMLParser) -> Iterator[Any]:
    """Each block that is JSON, and each member of one that is an array."""
    for read in json_ld.blocks(tree):
        if isinstance(read, Exception):
            continue
        with suppress(ValueError, RecursionError):
            # What no export could write, such as NaN, is refused.
            text = json.dumps(read, ensure_ascii=False, allow_nan=False)
            block = json.loads(_SURROGATE.sub("\ufffd", text)) if _SURROGATE.search(text) else read
            if not _is_too_deep(block):
                yield from _objects(block)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_NESTING):
        containers = (item for item in level if isinstance(item, dict | list))
        level = [item for box in containers for item in (box.values() if isinstance(box, dict) else box)]
        if not level:
            return False
    return True


def _things(blocks: list[Thing]) -> list[Thing]:
    """What the page is about, with articles first. Remarks by others are left out."""
    things = list(blocks)
    for thing in things:  # The list grows as the nested ones are found.
        things += _objects(thing.get("@graph")) + _objects(thing.get("mainEntity"))
    own = [thing for thing in things if _REMARKS.isdisjoint(_types(thing.get("@type")))]
    return sorted(own or things, key=lambda thing: not any(map(_WORKS.search, _types(thing.get("@type")))))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _objects(value: Any) -> list[Thing]:
    return [item for item in _listed(value) if isinstance(item, dict)]


def _types(value: Any) -> list[str]:
    return [name.strip(" /").rpartition("/")[2] for name in _listed(value) if isinstance(name, str)]


def _meta_tags(tree: LexborHTMLParser) -> dict[str, list[str]]:
    tags: dict[str, list[str]] = {}
    for node in tree.css("meta[content]"):
        attributes = node.attributes
        for name in {attributes.get("name"), attributes.get("property")}:
            if name and (value := attributes["content"]):
                tags.setdefault(name.strip().lower(), []).append(value.strip())
    return tags


def _names(value: Any, by_id: dict[str, Thing]) -> str | None:
    """An author is a name, a person, a reference to one, or a list of these. A profile's URL is no name."""
    names = []
    for author in _listed(value):
        name = author
        if isinstance(author, dict):
            name = author.get("name") or by_id.get(str(author.get("@id")), {}).get("name")
        if isinstance(name, str) and name.strip() and "://" not in name:
            names.append(" ".join(name.split()))
    return ", ".join(dict.fromkeys(names))[:MAX_AUTHOR] or None


def _marked(tree: LexborHTMLParser, selector: str) -> list[str]:
    """The values of the matches, other than those in a comment or a review."""
    values = []
    for node in tree.css(selector)[:20]:
        holders = (holder for holder in ancestors(node) if holder.is_element_node)
        if all(_REMARKS.isdisjoint(_types(holder.attrs.get("itemtype"))) for holder in holders):
            named = node.css_first("[itemprop=name]") or node
            values.append(named.attrs.get("content") or named.attrs.get("datetime") or text_of(named))
    return values


def _marked_date(tree: LexborHTMLParser) -> str | None:
    """A listing has a date for each entry, and none of its own."""
    values = _marked(tree, "[itemprop~=datePublished], time[pubdate], time.published, time.dt-published")
    if not values and len(tree.css("article")) == 1:
        values = _marked(tree, "article time[datetime]:not(footer *)")[:1]
    dates = list(filter(None, map(iso_date, values)))
    return dates[0] if len({day[:10] for day in dates}) == 1 else None


def _marked_author(tree: LexborHTMLParser) -> str | None:
    names = set(_marked(tree, "[itemprop~=author], a[rel~=author]")) - {""}
    return _names(names.pop(), {}) if len(names) == 1 else None


def iso_date(value: Any) -> str | None:
    """As precise as the page is: a day, a local time, or a time with its offset."""
    if not isinstance(value, str):
        return None
    text, day = value.strip(), _DAY.match(value.strip())
    with suppress(ValueError):
        return date.fromisoformat(text).isoformat()
    for parse in datetime.fromisoformat, parsedate_to_datetime:
        with suppress(ValueError, OverflowError):
            return parse(text).isoformat(timespec="seconds").replace("+00:00", "Z")
    for form in "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y":
        with suppress(ValueError):
            return datetime.strptime(text, form).date().isoformat()
    with suppress(ValueError):
        return date(*map(int, day.groups())).isoformat() if day else None
    return None
