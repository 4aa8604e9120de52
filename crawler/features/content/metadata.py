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
_MAX_NESTING = 50
_DATE_TAGS = (
    *("article:published_time", "datepublished", "citation_publication_date", "citation_date"),
    *("dcterms.issued", "dc.date.issued", "dcterms.created", "dcterms.date", "dc.date", "pubdate", "date"),
)
_AUTHOR_TAGS = ("author", "article:author", "citation_author", "dcterms.creator", "dc.creator")
_WORKS = re.compile(r"Article|Posting$|^(?:Report|Recipe|Question)$")
_REMARKS = ("Comment", "Review", "Answer")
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
        *(it.get("datePublished") for it in things),
        *(it for name in _DATE_TAGS for it in tags.get(name, ())),
    ]
    published = next(filter(None, map(iso_date, dates)), None) or _marked_date(tree)
    by_id = {it["@id"]: it for it in things if isinstance(it.get("@id"), str) and "name" in it}
    authors = [*(it.get("author") for it in things), *(tags.get(name) for name in _AUTHOR_TAGS)]
    author = next(filter(None, (_names(it, by_id) for it in authors)), None) or _marked_author(tree)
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
                yield from (it for it in _listed(block) if isinstance(it, dict))


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_MAX_NESTING):
        inner = (it.values() if isinstance(it, dict) else it for it in level if isinstance(it, dict | list))
        if not (level := [it for values in inner for it in values]):
            return False
    return True


def _things(blocks: list[Thing]) -> list[Thing]:
    """What the page is about, with articles first. Remarks by others are left out."""
    things = list(blocks)
    for thing in things:  # The list grows as the nested ones are found.
        things += [
            it for key in ("@graph", "mainEntity") for it in _listed(thing.get(key)) if isinstance(it, dict)
        ]
    own = [it for it in things if not any(name in _REMARKS for name in _types(it.get("@type")))]
    return sorted(own or things, key=lambda it: not any(map(_WORKS.search, _types(it.get("@type")))))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _types(value: Any) -> list[str]:
    return [it.strip(" /").rpartition("/")[2] for it in _listed(value) if isinstance(it, str)]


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
        kinds = (
            name for it in ancestors(node) if it.is_element_node for name in _types(it.attrs.get("itemtype"))
        )
        if not any(kind in _REMARKS for kind in kinds):
            named = node.css_first("[itemprop=name]") or node
            values.append(named.attrs.get("content") or named.attrs.get("datetime") or text_of(named))
    return values


def _marked_date(tree: LexborHTMLParser) -> str | None:
    """A listing has a date for each entry, and none of its own."""
    values = _marked(tree, "[itemprop~=datePublished], time[pubdate], time.published, time.dt-published")
    if not values and len(tree.css("article")) == 1:
        values = _marked(tree, "article time[datetime]:not(footer *)")[:1]
    dates = list(filter(None, map(iso_date, values)))
    return dates[0] if len({it[:10] for it in dates}) == 1 else None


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
