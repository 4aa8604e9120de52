"""What a rule is, and what it finds."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from .site import Site

SEVERITIES = ERROR, WARNING, NOTICE = "error", "warning", "notice"
"""Worst first."""


class Issue(NamedTuple):
    url: str
    """The page that has the issue, or the target of a link or an image."""
    detail: str
    source: str | None = None
    """The page that holds the link or the image."""


Finder = Callable[[Site], Iterable[Issue]]


@dataclass(frozen=True)
class Rule:
    id: str
    severity: str
    title: str
    why: str
    fix: str
    find: Finder = field(repr=False)


def rule(severity: str, title: str, *, why: str, fix: str) -> Callable[[Finder], Rule]:
    """Make a rule of a function. Its id is the function's name, with hyphens."""

    def make(find: Finder) -> Rule:
        return Rule(find.__name__.replace("_", "-"), severity, title, why, fix, partial(_once_a_page, find))

    return make


def _once_a_page(find: Finder, site: Site) -> Iterator[Issue]:
    """A copy of a page has only the findings that the page itself has not."""
    aliases, originals, has_copies = site.files.aliases, site.originals, False
    copied, found = set(originals.values()), set()
    for issue in find(site):
        if (page := issue.source or issue.url) in originals:
            has_copies = True
        elif page not in aliases:
            if page in copied:
                found.add(hash((page, issue.source and issue.url)))
            yield issue
    for issue in find(site) if has_copies else ():
        original = originals.get(page := issue.source or issue.url)
        # A link to a part of the copy stands for one to that part of the page.
        url = issue.source and issue.url.replace(f"{page}#", f"{original}#")
        if original and page not in aliases and hash((original, url)) not in found:
            yield issue
