"""A page's `a` elements, and the names that a fragment can point at."""

from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from .resolving import Resolver


def hrefs(tree: LexborHTMLParser) -> tuple[list[str], list[str]]:
    """Those to follow, and those marked nofollow."""
    followed, unfollowed = [], []
    for node in tree.tags("a"):
        attributes = node.attributes
        if href := attributes.get("href"):
            if "rel" in attributes and "nofollow" in (attributes["rel"] or "").lower():
                unfollowed.append(href)
            else:
                followed.append(href)
    return followed, unfollowed


def anchors(tree: LexborHTMLParser) -> list[str]:
    names = [node.id for node in tree.css("[id]")] + [node.attrs.get("name") for node in tree.css("a[name]")]
    return list(dict.fromkeys(filter(None, names)))


def fragments(all_hrefs: list[str], resolver: Resolver) -> list[tuple[int, str]]:
    """The fragments that need a target. `#top`, text fragments and scripts' routes do not."""
    found: dict[tuple[int, str], None] = {}
    for href in all_hrefs:
        address, _, fragment = href.strip().partition("#")
        fragment = fragment.partition(":~:")[0]
        needs_target = fragment and fragment[0] not in "!/" and unquote(fragment).lower() != "top"
        if needs_target and (link := resolver.link(address)):
            found[link[1], fragment] = None
    return list(found)
