"""The crawl's filter chooses between single calls and numpy, and answers alike either way."""

from crawler.bloom import ScalableBloomFilter
from crawler.frontier.checkpoint import CrawlFilter
from crawler.frontier.seen import keys


def test_a_key_is_a_fingerprints_eight_bytes():
    assert keys([1, -2]) == keys(b"".join(keys([1, -2]))) == [b"\1" + bytes(7), b"\xfe" + b"\xff" * 7]


def test_small_and_large_batches_give_the_librarys_answers():
    ours, plain = CrawlFilter(500, 0.2), ScalableBloomFilter(500, 0.2)
    for number, size in enumerate([3, 900, 5000, 3, 900]):
        batch = keys([(number * 700 + n) ** 2 % 9001 for n in range(size)])
        assert ours.contains_many(batch) == plain.contains_many(batch)
        assert ours.add_many(batch) == plain.add_many(batch)
    assert ours.layers == plain.layers
