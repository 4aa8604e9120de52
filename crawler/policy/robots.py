"""robots.txt (RFC 9309), and the robots directives of meta tags and headers."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from string import punctuation
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

MAX_BYTES = 512 * 1024
MAX_REDIRECTS = 5
MAX_AGE = 24 * 3600

_LINE = re.compile(r"[ \t]*([a-zA-Z]+(?:[- _](?:agent|delay))?)(?:[ \t]*:|[ \t])(.*)", re.IGNORECASE)
_TOKEN = re.compile(r"[\w-]+|\*", re.ASCII)
_ESCAPES = re.compile(r"(?:%(?!2F|25|3F)[0-9A-F]{2})+", re.IGNORECASE)
_PLAIN = re.compile(r"[!#%&-)+-~]*")
_FIELDS = {"useragent": "agent", "crawldelay": "delay", "allow": "allow", "sitemap": "sitemap"}
_FIELDS |= dict.fromkeys(["disallow", "dissallow", "dissalow", "disalow", "diasllow", "disallaw"], "disallow")
_VALUED_DIRECTIVES = ("max-snippet", "max-image-preview", "max-video-preview", "unavailable_after")


class Rule(NamedTuple):
    length: int
    allows: bool
    pieces: list[str]
    """The text between the wildcards."""
    anchored: bool
    written: str

    def matches(self, target: str) -> bool:
        # Taking each piece at its first place is enough, and never backtracks as a regex would.
        if not target.startswith(self.pieces[0]):
            return False
        at = len(self.pieces[0])
        for piece in self.pieces[1:]:
            if (at := target.find(piece, at)) < 0:
                return False
            at += len(piece)
        if not self.anchored:
            return True
        return at == len(target) or (len(self.pieces) > 1 and target.endswith(self.pieces[-1]))


@dataclass(slots=True)
class Robots:
    """The part of one robots.txt that applies to us."""

    rules: list[Rule] = field(default_factory=list)
    delay: float = 0.0
    sitemaps: list[str] = field(default_factory=list)

    def forbids(self, target: str) -> str | None:
        """The line that forbids a path and query, if one does."""
        if self.rules and target != "/robots.txt":
            target = _comparable(target)
            for rule in self.rules:
                if rule.matches(target):
                    return None if rule.allows else f"Disallow: {rule.written}"
        return None


def product_token(user_agent: str) -> str:
    """The name that robots.txt knows us by: `foobot` for `Mozilla/5.0 (compatible; FooBot/1.0)` too."""
    match = _TOKEN.search(user_agent.partition("compatible;")[2] or user_agent)
    return match[0].lower() if match else "*"


def parse(body: bytes, token: str) -> Robots:
    ours, anyones, sitemaps = Robots(), Robots(), []
    agents: set[str] = set()
    named = in_rules = False
    for name, value in _records(body):
        if name == "sitemap":
            sitemaps.append(value)
        elif name == "agent":
            if in_rules:
                agents, in_rules = set(), False
            if match := _TOKEN.match(value):
                agents.add(match[0].lower())
            named = named or token in agents
        else:
            in_rules = True
            if token in agents or "*" in agents:
                _extend(ours if token in agents else anyones, name, value)
    robots = ours if named else anyones
    robots.rules.sort(reverse=True)  # The longest match wins, and Allow wins a tie.
    robots.sitemaps = sitemaps
    return robots


def _records(body: bytes) -> Iterator[tuple[str, str]]:
    lines = body.removeprefix(b"\xef\xbb\xbf").splitlines()
    for line in lines:
        match = _LINE.match(line.partition(b"#")[0].decode("utf-8", "surrogateescape"))
        if match and (name := _FIELDS.get(re.sub("[- _]", "", match[1].lower()))):
            yield name, quote(match[2].strip(), safe=punctuation + " ", errors="surrogateescape")


def _extend(robots: Robots, name: str, value: str) -> None:
    if name == "delay":
        number = re.match(r"\d*[.,]?\d+(?:e\d{1,2})?", value)
        if number and math.isfinite(delay := float(number[0].replace(",", "."))):
            robots.delay = max(robots.delay, delay)
    elif value:
        anchored = value.endswith("$")
        pieces = [_comparable(piece) for piece in re.split(r"\*+", value.removesuffix("$"))]
        length = sum(map(len, pieces)) + value.count("*") + anchored
        robots.rules.append(Rule(length, name == "allow", pieces, anchored, value))


def _comparable(text: str) -> str:
    """One spelling for escaped and unescaped text. Escapes of `/`, `%` and `?` keep their meaning."""
    if "%" not in text and _PLAIN.fullmatch(text):
        return text
    text = _ESCAPES.sub(lambda run: unquote_to_bytes(run[0]).decode("latin-1"), text)
    return re.sub("%2f|%3f", lambda escape: escape[0].upper(), text)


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
