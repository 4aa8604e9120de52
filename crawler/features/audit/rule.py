"""What a rule is, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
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


class Finding(NamedTuple):
    rule: str
    severity: str
    url: str
    detail: str
    source: str | None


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
        def once_a_file(site: Site) -> Iterable[Issue]:
            return (issue for issue in find(site) if (issue.source or issue.url) not in site.files.aliases)

        return Rule(find.__name__.replace("_", "-"), severity, title, why, fix, once_a_file)

    return make
