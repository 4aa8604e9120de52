"""The numbers that the report's charts are drawn from."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from itertools import islice, pairwise
from typing import Any, NamedTuple

from ...core import messages
from ...store.database import Store
from . import inventory

_POINTS = 120
_BARS = 12
_TIME_EDGES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000)
_SET_BYTES_PER_URL = 150  # A 60-character str is 109 bytes, and its share of a set's table about 40.


class Bar(NamedTuple):
    label: str
    text: str
    width: float
    """In percent of the longest."""
    tone: str = ""


def bars(counts: Mapping[str, int], tones: Mapping[str, str] | None = None) -> list[Bar]:
    longest = max(counts.values(), default=0) or 1
    return [
        Bar(label, f"{n:,}", round(100 * n / longest, 1), (tones or {}).get(label, ""))
        for label, n in counts.items()
    ]


def statuses(figures: Mapping[str, Any]) -> list[Bar]:
    commonest = dict(Counter(figures["by_status"]).most_common(_BARS))
    counts = {messages.status(code): count for code, count in sorted(commonest.items())}
    if others := sum(figures["by_status"].values()) - sum(commonest.values()):
        counts["others"] = others
    counts |= figures["by_error"]
    return bars(counts, {label: {"2": "good", "3": ""}.get(label[0], "bad") for label in counts})


def depths(by_depth: Mapping[str, int]) -> list[Bar]:
    step = -(-(max(map(int, by_depth), default=0) + 1) // _BARS)
    counts: Counter[str] = Counter()
    for depth, count in by_depth.items():
        low = int(depth) // step * step
        counts[str(low) if step == 1 else f"{low} to {low + step - 1}"] += count
    return bars(counts)


def response_times(histogram: Mapping[float, int]) -> list[Bar]:
    def spelled(milliseconds: int) -> str:
        return f"{milliseconds} ms" if milliseconds < 1000 else f"{milliseconds // 1000} s"

    counts: Counter[int] = Counter()
    for milliseconds, count in histogram.items():
        counts[bisect_right(_TIME_EDGES, milliseconds)] += count
    between = [f"{spelled(low)} to {spelled(high)}" for low, high in pairwise(_TIME_EDGES)]
    labels = [f"under {spelled(_TIME_EDGES[0])}", *between, f"{spelled(_TIME_EDGES[-1])} or more"]
    return bars({labels[at]: counts[at] for at in range(min(counts, default=0), max(counts, default=-1) + 1)})


def memory(seen: Mapping[str, Any]) -> list[Bar]:
    sizes = {"This filter": seen["bytes"], "A set of the URLs": seen["urls"] * _SET_BYTES_PER_URL}
    return [
        bar._replace(text=messages.size(sizes[bar.label])) for bar in bars(sizes, {"This filter": "good"})
    ]


class Curve(NamedTuple):
    points: str
    """For an SVG polyline, in a box of 100 by 100."""
    seconds: float
    top: int


def progress(store: Store, seconds: float) -> Curve:
    """Records against running time, which leaves out the pauses between runs."""
    runs, top = store.meta.runs, store.records.last_sequence()
    firsts = [run["after"] for run in runs]
    points, latest = [(0.0, 0)], 0.0
    for sequence, answered_at in inventory.timeline(store, _POINTS):
        run = runs[bisect_right(firsts, sequence - 1) - 1]
        latest = min(max(latest, run["seconds"] + answered_at - run["at"]), seconds)
        points.append((latest, sequence))
    points.append((seconds, top))
    scaled = (f"{100 * x / (seconds or 1):.2f},{100 - 100 * y / (top or 1):.2f}" for x, y in points)
    return Curve(" ".join(scaled), seconds, top)


def of(store: Store, figures: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "progress": progress(store, figures["seconds"]),
        "statuses": statuses(figures),
        "depths": depths(figures["by_depth"]),
        "times": response_times(store.counts("ms")),
        "workers": bars(dict(islice(figures["by_worker"].items(), 50))),
        "memory": memory(figures["filter"]),
    }
