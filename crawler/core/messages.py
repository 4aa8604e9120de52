"""Numbers, text and warnings, as people read them."""

import logging
from collections import Counter
from collections.abc import Mapping
from http import HTTPStatus

log = logging.getLogger("crawler")


class Warnings:
    """One kind of warning that a large crawl could repeat without end. Only the first few are shown."""

    def __init__(self, subject: str, shown: int = 10) -> None:
        self._subject, self._left = subject, shown

    def warn(self, message: str) -> None:
        if self._left >= 0:
            log.warning(
                "%s", message if self._left else f"there are more {self._subject}, which are not listed"
            )
            self._left -= 1


def plain(text: object) -> str:
    """With control characters, and those that reorder text, shown as escapes."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def sentence(text: str) -> str:
    """A host's name keeps its case."""
    return f"{text[0].upper() if text.partition(' ')[0].isalpha() else text[0]}{text[1:]}."


def status(code: str) -> str:
    """With its phrase, if it has a standard one."""
    try:
        return f"{code} {HTTPStatus(int(code)).phrase}"
    except ValueError:
        return code


def size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.1f} {unit}" if size < 99.95 and unit != "B" else f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def duration(seconds: float) -> str:
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"


def rate(per_second: float) -> str:
    return f"{per_second:,.0f}" if per_second >= 100 else f"{per_second:.1f}"


def shares(counts: Mapping[str, int], shown: int = 6) -> str:
    """The largest shares of a total, in percent."""
    total, largest = sum(counts.values()), Counter(counts).most_common(shown)
    others = [f"{len(counts) - shown} more"] if len(counts) > shown else []
    return ", ".join([*(f"{name} {number / total:.0%}" for name, number in largest), *others])
