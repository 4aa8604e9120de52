"""One kind of thing that a crawl has missed."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from . import messages

_NAMED = 3


class Code(StrEnum):
    NO_ANSWER = "no-answer"
    LOGIN_FAILED = "login-failed"
    RUN_FAILED = "run-failed"
    NOTHING_READ = "nothing-read"
    WALL = "wall"
    LOGIN_WALL = "login-wall"
    SAME_BODY = "same-body"
    BROKEN_OFF = "broken-off"
    HANDLER_FAILED = "handler-failed"
    FAILED_PAGES = "failed-pages"
    REFUSED_PAGES = "refused-pages"
    FAILED_ASSETS = "failed-assets"
    CUT_BODIES = "cut-bodies"
    INCOMPLETE_RENDERS = "incomplete-renders"
    APP_SHELLS = "app-shells"
    CONTENT_SELECTOR = "content-selector"
    SET_ASIDE = "set-aside"
    NETWORK_DOWN = "network-down"
    PARTS = "parts"
    UNFINISHED = "unfinished"
    HOST_LIMIT = "host-limit"
    KNOWN = "known"
    PRIVATE = "private"
    CLOSED_PATTERNS = "closed-patterns"
    SPELLING = "spelling"
    LATE_SETTINGS = "late-settings"
    NO_VERIFY = "no-verify"


class Gap(NamedTuple):
    code: str
    count: int  # type: ignore[assignment]
    example: str | None
    """A URL."""
    hint: str
    """What was missed, and what to do about it."""
    hides_links: bool = True
    """Pages that the crawl never heard of may lie behind it."""
    is_fatal: bool = False
    """The crawl's job is not done while it stands. For a link check, that is so of every gap."""

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "count": self.count, "example": self.example, "hint": self.hint}


def such_as(example: str | None, count: int) -> str:
    return f", such as {example}" if count > 1 else f" ({example})"


def some(names: list[str], noun: str) -> str:
    more = [f"and {messages.count(len(names) - _NAMED, f'more {noun}')}"] if names[_NAMED:] else []
    return "; ".join(names[:_NAMED] + more)


class IncompleteError(Exception):
    """A scrape has missed pages, and so perhaps items. `gaps` is the list that `stats --json` gives."""

    def __init__(self, message: str, gaps: Sequence[dict[str, Any]] = ()) -> None:
        super().__init__(message)
        self.gaps = list(gaps)
