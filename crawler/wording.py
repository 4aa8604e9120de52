"""Numbers and text as people read them."""

from collections import Counter
from collections.abc import Mapping


def plain(text: object) -> str:
    """With control characters, and those that reorder text, shown as escapes."""
    text = str(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
