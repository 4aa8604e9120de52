"""Bloom filters with vectorised batch calls and a checksummed file format.

Keys are `str` or `bytes`; a string is the same key as its UTF-8 bytes. A batch call gives the same
answers, and leaves the same bits, as single calls on its keys in order.
"""

from .counting import CountingBloomFilter
from .cuckoo import CuckooFilter, FilterFullError
from .file import FilterFileError
from .scalable import ScalableBloomFilter
from .standard import BloomFilter

__all__ = [
    "BloomFilter",
    "CountingBloomFilter",
    "CuckooFilter",
    "FilterFileError",
    "FilterFullError",
    "ScalableBloomFilter",
]
