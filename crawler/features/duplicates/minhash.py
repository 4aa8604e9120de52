"""Texts that are nearly the same, by MinHash (Broder, 1997) with one permutation (Li, Owen and Zhang, 2012).

A sketch has a value for each of 128 bins. The share of bins in which two sketches agree estimates the share
of three-word phrases that their texts have in common. Only sketches that agree in a whole band are compared.
"""

import re
import struct
from operator import eq

import mmh3

SIMILARITY = 0.85
LEAST_WORDS = 20

_BINS = 128
_BANDS, _BINS_A_BAND = 10, 5  # Texts that are 90% alike share a band in all but 1 case of 7,500.
_VALUES = struct.Struct(f"<{_BINS}H")
_MOST_CHARACTERS = 1_000_000  # The rest of a text is not compared.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# It is compiled on first use, since that takes 5 ms.
_WORD = rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]"
"""In scripts that put no spaces between words, each character counts as one."""


def sketch(text: str) -> bytes | None:
    """None if the text is too short to compare."""
    words = re.findall(_WORD, text[:_MOST_CHARACTERS].lower())
    if len(words) < LEAST_WORDS:
        return None
    hashes = map(mmh3.hash, map(" ".join, zip(words, words[1:], words[2:], strict=False)))
    least = {value % _BINS: value for value in sorted(hashes, reverse=True)}
    values = []
    for at in range(_BINS):
        # An empty bin borrows from another. Each has its own stride, so that a band does not borrow from one.
        stride = 2 * at * 37 + 1
        while at % _BINS not in least:
            at += stride  # noqa: PLW2901
        values.append(least[at % _BINS] // _BINS % 65_536)
    return _VALUES.pack(*values)


def bands(packed: bytes) -> list[int]:
    size = 2 * _BINS_A_BAND
    return [mmh3.hash64(packed[band * size : (band + 1) * size], band)[0] for band in range(_BANDS)]


def similarity(one: bytes, other: bytes) -> float:
    agreeing: int = sum(map(eq, _VALUES.unpack(one), _VALUES.unpack(other)))
    return agreeing / _BINS
