"""Which hrefs are links."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from selectolax.lexbor import LexborNode

from ..core.model import Kind, Link
from .resolving import Resolver

Attributes = Mapping[str, str | None]
"""Of an element, or the parameters of a link in a Link header."""

ATTRIBUTES: dict[str, tuple[str, ...]] = {
    **{"a": ("href", "xlink:href"), "area": ("href",), "form": ("action",)},
    **dict.fromkeys(("frame", "iframe"), ("src",)),
}
"""By tag, those that lead to another page. No crawl follows a form's."""
_SERIES = frozenset({"next", "prev", "previous"})
_UNRELATED = frozenset({"stylesheet", "icon", "preload"})  # The commonest, which are spared the work.
_REFRESH = re.compile(
    r"""\s*[\d.]+[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.IGNORECASE | re.DOTALL
)


@dataclass(slots=True)
class Hrefs:
    """Links as they were written."""

    followed: list[str] = field(default_factory=list)
    unfollowed: list[str] = field(default_factory=list)
    assets: list[str] = field(default_factory=list)
    canonical: str | None = None
    related: list[tuple[str, str | None]] = field(default_factory=list)
    """Those of the links that only state a relation, each with its language if it is a translation."""

    def add(self, href: str | None, attributes: Attributes) -> None:
        if href:
            is_nofollow = "nofollow" in (attributes.get("rel") or "").lower()
            (self.unfollowed if is_nofollow else self.followed).append(href)

    def add_related(self, href: str | None, attributes: Attributes) -> None:
        """From a <link> or a Link header: the next page, the previous one, a translation, the canonical."""
        if (rel := attributes.get("rel")) in _UNRELATED:
            return
        relations = (rel or "").lower().split()
        if "canonical" in relations and self.canonical is None:
            self.canonical = href
        if href and (
            not _SERIES.isdisjoint(relations) or ("alternate" in relations and "hreflang" in attributes)
        ):
            (self.unfollowed if "nofollow" in relations else self.followed).append(href)
            self.related.append((href, attributes.get("hreflang") if "alternate" in relations else None))

    def add_elements(self, nodes: Iterable[LexborNode]) -> None:
        """From `a` elements, of HTML or SVG."""
        followed = self.followed
        for node in nodes:
            attributes = node.attributes
            if "rel" in attributes or not (href := attributes.get("href")):
                is_of_svg = "xlink:href" in attributes and in_svg(node)
                self.add(
                    attributes.get("href") or (attributes["xlink:href"] if is_of_svg else None), attributes
                )
            else:
                followed.append(href)  # Nearly every link comes this way, so it is spared a call.

    def resolve(self, resolver: Resolver, skip_bare: bool = True) -> list[Link]:
        found = resolver.links(self.followed, Kind.PAGE, skip_bare)
        if self.unfollowed:
            for fingerprint, link in resolver.links(self.unfollowed, Kind.NOFOLLOW).items():
                found.setdefault(fingerprint, link)
        # A URL may be both a link and an asset, since the rules for the two differ.
        needed = resolver.links(self.assets, Kind.ASSET) if self.assets else {}
        return [*found.values(), *needed.values()]


def in_svg(node: LexborNode) -> bool:
    ancestor = node.parent
    while ancestor is not None and ancestor.tag not in ("svg", "head"):
        ancestor = ancestor.parent
    return ancestor is not None and ancestor.tag == "svg"


def refresh_target(value: str) -> str | None:
    """The href in the value of a Refresh header, or of its meta tag."""
    match = _REFRESH.match(value)
    return match and (match[1] or match[2] or match[3])
