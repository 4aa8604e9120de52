"""robots.txt (RFC 9309), and the robots directives of meta tags and headers."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from string import punctuation
from urllib.parse import quote

from . import urls
from .model import Error, Reason, Response, SkipReason
from .robots_rules import Rules

MAX_BYTES = 512 * 1024
MAX_REDIRECTS = 5
SEARCH_ENGINES = ("googlebot", "bingbot")
"""The crawlers whose view decides whether a page is indexable."""

_LINE = re.compile(
    r"^[ \t]*+([a-z]++(?:[- _](?:agent|delay))?)(?:[ \t]*+:|[ \t])([^#\n]*)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_TOKEN = re.compile(r"[\w-]+|\*(?!\S)", re.ASCII)
_FIELDS = {f"user{gap}agent": "agent" for gap in ("", "-", " ", "_")}
_FIELDS |= {f"crawl{gap}delay": "delay" for gap in ("", "-", " ", "_")}
_FIELDS |= dict.fromkeys(["disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"], "disallow")
_FIELDS |= {"allow": "allow", "sitemap": "sitemap"}
_SECONDS = re.compile(r"(?:\d*+[.,])?\d+(?:e\d{1,2})?")
_VALUED_DIRECTIVES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")
_NO_RULES = Rules(())


@dataclass(frozen=True, slots=True)
class Robots:
    """The part of one robots.txt that applies to us."""

    rules: Rules
    delay: float
    _sitemaps: str

    @property
    def sitemaps(self) -> list[str]:
        return self._sitemaps.splitlines()

    @property
    def nbytes(self) -> int:
        """The memory that it holds. Use adds nothing to it."""
        parts = self, self.delay, self._sitemaps
        return sum(map(sys.getsizeof, parts)) + (sys.getsizeof(self.rules) if self.rules else 0)

    def forbids(self, target: str) -> str | None:
        """The line that forbids a path and query, if one does."""
        return self.rules.forbids(target) if self.rules and target != "/robots.txt" else None

    def refusal(self, url: str) -> SkipReason | None:
        if line := self.rules and self.forbids(urls.target(urls.document(url))):
            return SkipReason(Reason.ROBOTS, f"robots.txt says '{line[:200]}'")
        return None


def product_token(user_agent: str) -> str:
    """The name that robots.txt knows us by: `foobot` for `Mozilla/5.0 (compatible; FooBot/1.0)` too."""
    match = _TOKEN.search(user_agent.partition("compatible;")[2] or user_agent)
    return match[0].lower() if match else "*"


def body_of(response: Response, was_redirected: bool) -> bytes | Response:
    """The rules that an answer for robots.txt stands for, or else the failure that stands in their way.

    By RFC 9309, section 2.3.1: no robots.txt allows everything, and no answer allows nothing.
    """
    if response.private:  # If only its redirect leads somewhere private, it has none that we can reach.
        return b"" if was_redirected else response
    if response.error == Error.REDIRECT_LOOP:
        return b""
    if response.status is None:
        return Response(error=response.error, detail=response.detail)
    # Rules that we never got may be the ones that forbid. Past the size limit, they do not count.
    if response.error or (response.truncated and response.size < MAX_BYTES):
        return Response(error=Error.ROBOTS_UNREACHABLE, detail="robots.txt was cut short")
    if response.status >= 500 or response.status == 429:
        return Response(error=Error.ROBOTS_UNREACHABLE, detail=f"robots.txt answered {response.status}")
    return response.body.rpartition(b"\n")[0] if response.truncated else response.body


@dataclass(slots=True)
class _Addressed:
    """What the file says to one agent, in all the groups that name it."""

    lines: list[str] = field(default_factory=list)
    delay: float = 0.0
    is_named: bool = False


def parse(body: bytes, token: str) -> Robots:
    """Only a rule ends a group's User-agent lines (RFC 9309, section 2.2.4).

    Crawl-delay is outside the standard. Sites write one under each agent in turn, with no rule between,
    so it applies only to the latest run of User-agent lines, and not to their whole group.
    """
    addressed = {"*": _Addressed(), token: _Addressed()}
    group: set[str] = set()
    run: set[str] = set()
    sitemaps, in_rules, in_run = [], False, False
    for name, value in _records(body):
        if name == "sitemap":
            sitemaps.append(value)
        elif name == "agent":
            group, run = set() if in_rules else group, run if in_run else set()
            in_rules, in_run = False, True
            if (match := _TOKEN.match(value)) and (agent := match[0].lower()) in addressed:
                addressed[agent].is_named = True
                group.add(agent)
                run.add(agent)
        elif name == "delay":
            in_run = False
            for agent in run:
                addressed[agent].delay = max(addressed[agent].delay, _seconds(value))
        else:
            in_rules, in_run = True, False
            for agent in group if value else ():
                addressed[agent].lines.append(("+" if name == "allow" else "-") + value)
    ours = addressed[token if addressed[token].is_named else "*"]
    return Robots(Rules(ours.lines) if ours.lines else _NO_RULES, ours.delay, "\n".join(sitemaps))


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    """The lines that we know, with their values in printable ASCII."""
    text = body.decode("utf-8-sig", "surrogateescape").replace("\r", "\n")
    for written_name, written_value in _LINE.findall(text):
        if name := _FIELDS.get(written_name.lower()):
            value = written_value.strip()
            if not (value.isascii() and value.isprintable()):
                value = quote(value, safe=punctuation + " ", errors="surrogateescape")
            yield name, value


def _seconds(value: str) -> float:
    number = _SECONDS.match(value)
    seconds = float(number[0].replace(",", ".")) if number else 0.0
    return seconds if math.isfinite(seconds) else 0.0


def directives(values: Iterable[str], token: str) -> set[str]:
    """The words addressed to us in X-Robots-Tag headers or robots meta tags, with `none` spelled out."""
    words: set[str] = set()
    for value in values:
        applies = True
        for part in value.lower().split(","):
            agent, colon, rest = part.partition(":")
            if colon and agent.strip() not in _VALUED_DIRECTIVES and _TOKEN.fullmatch(agent.strip()):
                applies, part = agent.strip() == token, rest  # noqa: PLW2901
            if applies:
                words.update(part.replace(";", " ").split() if ":" not in part else ())
    return words | {"noindex", "nofollow"} if "none" in words else words
