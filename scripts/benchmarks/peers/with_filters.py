"""NAME KEYS RATE: time a filter, and print its figures as JSON. Ours run in our environment."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import mmh3

NAME, KEYS, RATE = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
BATCH = 100_000
FIRST_LAYER = 100_000

Call = Callable[[list[str]], Any]


def make() -> tuple[Call, Call, Callable[[], int]]:
    """How to add keys, to look them up, and to get the size."""
    if NAME == "rbloom":
        from rbloom import Bloom

        bloom = Bloom(KEYS, RATE, partial(mmh3.hash128, signed=True))
        return bloom.update, lambda keys: list(map(bloom.__contains__, keys)), lambda: bloom.size_in_bits // 8
    if NAME == "pybloom-live":
        import pybloom_live

        live = pybloom_live.ScalableBloomFilter(FIRST_LAYER, RATE)
        return (
            lambda keys: list(map(live.add, keys)),
            lambda keys: list(map(live.__contains__, keys)),
            lambda: sum(layer.num_bits for layer in live.filters) // 8,
        )
    import crawler.bloom

    ours = getattr(crawler.bloom, NAME)(FIRST_LAYER if NAME == "ScalableBloomFilter" else KEYS, RATE)
    return ours.add_many, ours.contains_many, lambda: ours.nbytes


def run(call: Call, start: int, count: int) -> tuple[float, int]:
    """Microseconds a key, and the number of true answers."""
    seconds, true = 0.0, 0
    for first in range(start, start + count, BATCH):
        keys = [f"https://example.org/catalogue/products/{number}" for number in range(first, first + BATCH)]
        began = time.process_time()
        answers = call(keys)
        seconds += time.process_time() - began
        true += sum(answers or ())
    return 1e6 * seconds / count, true


add, contains, size = make()
asked = min(KEYS, 10_000_000)
adding, (present, found), (absent, wrong) = (
    run(add, 0, KEYS)[0],
    run(contains, 0, asked),
    run(contains, KEYS, asked),
)
if found != asked:
    sys.exit(f"{NAME} lost keys")
print(json.dumps([adding, present, absent, size() / KEYS, wrong / asked]))
