"""The Allow and Disallow lines of a robots.txt, indexed for matching (RFC 9309, section 2.2.2).

A rule is cut into pieces at its wildcards. The first piece is its prefix, and the rules of one prefix
form a bucket. A URL is tried only against the buckets whose prefix it starts with, and there only
against the rules whose clue it contains. The clue is the rule's later piece that is rarest in the file.
"""

import re
import sys
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress
from urllib.parse import unquote_to_bytes

MAX_COMPARISONS = 24_000_000
"""Of characters, for one URL. A search is counted at its worst: the two lengths multiplied."""
TOO_COSTLY = "Disallow (assumed, since its wildcard rules take too long to match against this URL)"

_OVERHEAD = 1000  # Reading one character of a rule can take as long as this many comparisons.
_TAIL = 8
_ESCAPES = re.compile(r"(?:%(?!2F|25|3F)[0-9A-F]{2})+", re.IGNORECASE)
_KEPT_ESCAPE = re.compile("%2f|%3f")


class _Strings:
    """A list of strings that takes four bytes for each, where Python's own takes about sixty."""

    __slots__ = ("_starts", "_text")

    def __init__(self, strings: list[str]) -> None:
        self._text = "".join(strings)
        self._starts = array("I", [0, *accumulate(map(len, strings))])

    @property
    def contents(self) -> object:
        return self._text, self._starts

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: int) -> str:
        return self._text[self._starts[index] : self._starts[index + 1]]

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sys.getsizeof(self._text) + sys.getsizeof(self._starts)


class Rules:
    """Each line is given as `+` for Allow or `-` for Disallow, and then the pattern in printable ASCII."""

    __slots__ = ("_clues", "_firsts", "_lines", "_parents", "_prefixes")

    def __init__(self, lines: Iterable[str]) -> None:
        rules = sorted(_indexed(set(lines)))
        firsts = [n for n, rule in enumerate(rules) if n == 0 or rule[0] != rules[n - 1][0]]
        prefixes, clues = [rules[n][0] for n in firsts], [rule[2] for rule in rules]
        ends = [*firsts[1:], len(rules)]
        self._lines = _Strings([rule[1] for rule in rules])
        # These have an item for each bucket.
        self._firsts = array("I", firsts)
        self._prefixes = _Strings(prefixes)
        self._parents = array("i", _parents(prefixes))
        self._clues = _Strings(["\n".join(clues[n:end]) for n, end in zip(firsts, ends, strict=False)])

    def __len__(self) -> int:
        return len(self._lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rules) and self._lines.contents == other._lines.contents

    __hash__ = None  # type: ignore[assignment]

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sum(sys.getsizeof(getattr(self, name)) for name in self.__slots__)

    def forbids(self, target: str) -> str | None:
        target = _comparable(target)
        budget, best = MAX_COMPARISONS, (0, True, "")
        tails: set[str] = set()
        for bucket in self._buckets(target):
            text = self._clues[bucket]
            clues = text.split("\n")
            numbers: Iterable[int] = range(self._firsts[bucket], self._firsts[bucket] + len(clues))
            if (cost := len(text) * len(target)) > budget // 8:
                # Looking each clue's tail up in a set is far cheaper than searching for the clue.
                tails = tails or _short_substrings(target)
                is_possible = [clue[-_TAIL:] in tails for clue in clues]
                numbers, clues = compress(numbers, is_possible), list(compress(clues, is_possible))
                cost = sum(map(len, clues)) * len(target)
            if (budget := budget - cost) < 0:
                return TOO_COSTLY
            for number in compress(numbers, map(target.__contains__, clues)):
                line = self._lines[number]
                if (budget := budget - len(line) * (len(target) + _OVERHEAD)) < 0:
                    return TOO_COSTLY
                # The longest match wins, and Allow wins a tie.
                best = max(best, (_match_length(line[1:], target), line[0] == "+", line))
        return None if best[1] else f"Disallow: {best[2][1:]}"

    def _buckets(self, target: str) -> Iterator[int]:
        """Any prefix of the target is also a prefix of the last bucket that sorts no later than it."""
        bucket = bisect_right(self._prefixes, target) - 1
        while bucket >= 0:
            if target.startswith(self._prefixes[bucket]):
                yield bucket
            bucket = self._parents[bucket]


def _indexed(lines: set[str]) -> Iterator[tuple[str, str, str]]:
    """Each line between its prefix and its clue."""
    cut = [(line, _pieces(line[1:])) for line in lines]
    counts = Counter(piece for _, pieces in cut for piece in pieces[1:])
    counts[""] = sys.maxsize  # Every URL contains it.
    for line, pieces in cut:
        clue = min(pieces[1:], key=counts.__getitem__) if len(pieces) > 1 else ""
        yield pieces[0], line, clue.partition("\n")[0]


def _parents(prefixes: list[str]) -> list[int]:
    """For each of the sorted prefixes, the index of the longest other one that it starts with, or -1."""
    parents: list[int] = []
    for index, prefix in enumerate(prefixes):
        parent = index - 1
        while parent >= 0 and not prefix.startswith(prefixes[parent]):
            parent = parents[parent]
        parents.append(parent)
    return parents


def _short_substrings(text: str) -> set[str]:
    return {text[at : at + size] for size in range(_TAIL + 1) for at in range(len(text))}


def _match_length(pattern: str, target: str) -> int:
    """The pattern's length, or -1 if it does not match. The target starts with the pattern's prefix."""
    pieces, at = _pieces(pattern), 0
    for piece in pieces:  # Taking each at its first place is enough, and never backtracks as a regex would.
        if (at := target.find(piece, at)) < 0:
            return -1
        at += len(piece)
    must_end = pattern.endswith("$")
    if must_end and at < len(target) and not (len(pieces) > 1 and target.endswith(pieces[-1])):
        return -1
    return sum(map(len, pieces)) + pattern.count("*") + must_end


def _pieces(pattern: str) -> list[str]:
    pieces = pattern.removesuffix("$").split("*")
    return list(map(_comparable, pieces)) if "%" in pattern else pieces


def _comparable(text: str) -> str:
    """One spelling for escaped and unescaped text. Escapes of `/`, `%` and `?` keep their meaning."""
    if "%" not in text:
        return text
    text = _ESCAPES.sub(lambda run: unquote_to_bytes(run[0]).decode("latin-1"), text)
    return _KEPT_ESCAPE.sub(lambda escape: escape[0].upper(), text)
