import math
import struct
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.bloom import (
    BloomFilter,
    CountingBloomFilter,
    CuckooFilter,
    FilterFileError,
    FilterFullError,
    ScalableBloomFilter,
)

BLOOM_FILTERS = [BloomFilter, ScalableBloomFilter, CountingBloomFilter]
every_kind = pytest.mark.parametrize("kind", BLOOM_FILTERS)
and_cuckoo = pytest.mark.parametrize("kind", [*BLOOM_FILTERS, CuckooFilter])
keys = st.one_of(st.text(max_size=8), st.binary(max_size=8), st.integers(0, 30).map(str))


def urls(start, stop):
    return [f"https://example.org/page/{n}" for n in range(start, stop)]


def bits(seen):
    return [(layer.count, layer.bits) for layer in seen._layers]


@every_kind
@given(st.lists(keys), st.integers(1, 50), st.floats(1e-9, 0.9))
def test_no_false_negatives(kind, added, capacity, rate):
    seen = kind(capacity, rate)
    seen.add_many(added)
    assert all(key in seen for key in added)
    assert all(seen.contains_many(added))


@every_kind
@given(st.lists(st.lists(keys, max_size=60), max_size=4), st.integers(1, 20), st.floats(1e-4, 0.9))
def test_batches_agree_with_single_calls(kind, batches, capacity, rate):
    singly, batched = kind(capacity, rate), kind(capacity, rate)
    for batch in batches:
        assert batched.contains_many(batch) == [key in singly for key in batch]
        assert batched.add_many(batch) == [singly.add(key) for key in batch]
        assert bits(batched) == bits(singly)


@every_kind
def test_long_batches_with_repeats_and_false_positives_agree(kind):
    batch = [str(n * n % 7001) for n in range(10_000)]
    singly, batched = kind(500, 0.3), kind(500, 0.3)
    assert batched.add_many(iter(batch)) == [singly.add(key) for key in batch]
    assert bits(batched) == bits(singly)


@and_cuckoo
def test_a_string_is_its_utf8_bytes(kind):
    seen = kind(10, 1e-6)
    assert seen.add_many(["é", "é".encode(), "\udc80"]) == [True, False, True]
    assert "\udc80" in seen


@pytest.mark.parametrize(("capacity", "rate"), [(10, 0.5), (10, 0.01), (10, 1e-4), (1, 1e-4), (1000, 0.01)])
def test_the_rate_stays_under_the_bound_as_it_grows(capacity, rate):
    seen, others, added = ScalableBloomFilter(capacity, rate), urls(10**6, 10**6 + 100_000), 0
    for total in (8, 100, 5000, 50_000):
        seen.add_many(urls(added, total))
        added = total
        assert sum(seen.contains_many(others)) <= rate * len(others)
    assert len(seen.layers) > 5


def test_a_tiny_filter_reaches_a_low_rate():
    others = urls(1000, 301_000)
    wrong = 0
    for start in range(0, 50, 10):
        seen = BloomFilter(10, 1e-6)
        seen.add_many(urls(start, start + 10))
        wrong += sum(seen.contains_many(others))
    assert wrong <= 2  # Plain double hashing gives about 150.


@pytest.mark.parametrize("kind", [BloomFilter, CountingBloomFilter])
def test_a_full_filter_has_the_rate_it_was_built_for(kind):
    seen = kind(50_000, 0.01)
    seen.add_many(urls(0, 50_000))
    assert 0.008 < sum(seen.contains_many(urls(50_000, 250_000))) / 200_000 < 0.0105


def test_sizes():
    assert -1e8 * math.log(0.01) / math.log(2) ** 2 / 8 < BloomFilter(10**8, 0.01).nbytes <= 120e6
    seen = ScalableBloomFilter()
    seen.add_many(urls(0, 10**6))
    assert seen.nbytes <= 12 * 10**6


def test_a_layer_opens_at_four_fifths():
    seen = ScalableBloomFilter(100, 1e-9)
    seen.add_many(urls(0, 80))
    assert [layer.keys for layer in seen.layers] == [80]
    seen.add("one more")
    assert [(layer.capacity, layer.keys) for layer in seen.layers] == [(100, 80), (200, 1)]


@and_cuckoo
@pytest.mark.parametrize(
    ("capacity", "rate", "named"),
    [
        *((capacity, 0.1, "capacity") for capacity in (0, -1, 2.5, "9", True, None, 10**30, 10**400)),
        *((9, rate, "error_rate") for rate in (0, 1, -0.1, 2, math.nan, "0.1", None, 1e-300)),
    ],
)
def test_senseless_parameters_are_named(kind, capacity, rate, named):
    with pytest.raises(ValueError, match=named):
        kind(capacity, rate)


@pytest.mark.parametrize(
    "call", [lambda f: f.add(1), lambda f: f.add_many(["a", 1]), lambda f: f.add_many("ab")]
)
def test_wrong_keys_are_refused(call):
    seen = BloomFilter(10, 0.1)
    with pytest.raises(TypeError, match="key"):
        call(seen)
    assert len(seen) == 0


@every_kind
def test_a_file_loads_in_another_process_and_carries_on(kind, tmp_path):
    seen = kind(300, 1e-6)
    seen.add_many(urls(0, 250))
    seen.metadata["note"] = "kept"
    seen.save(tmp_path / "f")
    script = (
        f"from crawler.bloom import *; f = {kind.__name__}.load('f');"
        "f.add_many(f'https://example.org/page/{n}' for n in range(200, 900)); f.save('f')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    seen.add_many(urls(200, 900))
    loaded = kind.load(tmp_path / "f")
    assert (bits(loaded), loaded.metadata) == (bits(seen), {"note": "kept"})
    assert [path.name for path in tmp_path.iterdir()] == ["f"]


@and_cuckoo
def test_every_flipped_byte_and_every_cut_is_noticed(kind, tmp_path):
    path = tmp_path / "f.bloom"
    seen = kind(5, 0.1)
    seen.add_many(urls(0, 12))
    seen.save(path)
    whole = path.read_bytes()
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole)))
    for damaged in (*flipped, *(whole[:at] for at in range(len(whole))), whole + b"x"):
        path.write_bytes(damaged)
        with pytest.raises(FilterFileError, match=r"f\.bloom"):
            kind.load(path)


def test_another_kind_and_a_newer_format_are_refused(tmp_path):
    path = tmp_path / "f"
    BloomFilter(5, 0.1).save(path)
    with pytest.raises(FilterFileError, match="holds a standard filter"):
        ScalableBloomFilter.load(path)
    path.write_bytes(path.read_bytes()[:8] + struct.pack("<I", 2) + path.read_bytes()[12:])
    with pytest.raises(FilterFileError, match="newer format version 2"):
        BloomFilter.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("No space left on device")

    seen = BloomFilter(5, 0.1)
    seen.save(tmp_path / "f")
    seen.add("new")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        seen.save(tmp_path / "f")
    assert len(BloomFilter.load(tmp_path / "f")) == 0
    assert len(list(tmp_path.iterdir())) == 1


@given(st.lists(keys), st.data())
def test_removing_some_keys_keeps_the_others(added, data):
    seen = CountingBloomFilter(5, 0.2)
    seen.add_many(added)
    gone = data.draw(st.integers(0, len(added)))
    for key in added[:gone]:
        seen.remove(key)
    assert all(seen.contains_many(added[gone:]))
    assert len(seen) == len(added) - gone


def test_removing_an_absent_key_changes_nothing():
    seen, untouched = CountingBloomFilter(100, 1e-6), CountingBloomFilter(100, 1e-6)
    seen.add_many(["a", "b"])
    untouched.add("a")
    seen.remove("b")
    with pytest.raises(KeyError):
        seen.remove("b")
    assert bits(seen) == bits(untouched)


def test_saturated_counters_stay_put():
    seen = CountingBloomFilter(100, 1e-6)
    seen.add_many(["a"] * 20)
    for _ in range(20):
        seen.remove("a")
    assert "a" in seen
    assert seen.nbytes == pytest.approx(4 * BloomFilter(100, 1e-6).nbytes, abs=4)


@given(st.lists(keys, max_size=60), st.floats(1e-18, 0.9), st.data())
def test_a_cuckoo_filter_counts_and_forgets(added, rate, data):
    singly, batched = CuckooFilter(60, rate), CuckooFilter(60, rate)
    assert batched.add_many(added) == [singly.add(key) for key in added]
    assert bits(batched) == bits(singly)
    others = urls(0, 200)
    assert batched.contains_many(others) == [key in singly for key in others]
    gone = data.draw(st.integers(0, len(added)))
    for key in added[:gone]:
        batched.remove(key)
    assert all(batched.contains_many(added[gone:]))
    assert len(batched) == len(added) - gone
    for key in added[gone:]:
        batched.remove(key)
    assert bits(batched) == bits(CuckooFilter(60, rate))
    with pytest.raises(KeyError):
        batched.remove("absent")


@pytest.mark.parametrize("capacity", [1, 7, 100, 5000])
def test_a_full_cuckoo_filter_says_so_and_loses_nothing(capacity):
    seen, offered = CuckooFilter(capacity, 1e-6), urls(0, 2 * capacity + 50)
    with pytest.raises(FilterFullError, match=f"capacity of {capacity:,}"):
        seen.add_many(offered)
    held, before = len(seen), seen._layers[0].bits.copy()
    with pytest.raises(FilterFullError):
        seen.add(offered[held])
    assert held >= capacity
    assert seen._layers[0].bits == before
    assert seen.contains_many(offered[: held + 1]) == [True] * held + [False]


def test_a_cuckoo_filter_is_small_and_under_its_rate():
    assert CuckooFilter(1000, 1e-6).nbytes < 4000
    assert CuckooFilter(10**6, 1e-6).nbytes < 3.3e6
    seen = CuckooFilter(10_000, 0.032)
    seen.add_many(urls(0, 10_000))
    assert 0.02 < sum(seen.contains_many(urls(10_000, 60_000))) / 50_000 < 0.032


def test_a_cuckoo_filter_saves_its_repeats(tmp_path):
    seen = CuckooFilter(10)
    for added in [], ["a"] * 50 + ["b"]:
        seen.add_many(added)
        seen.save(tmp_path / "f")
        loaded = CuckooFilter.load(tmp_path / "f")
        assert (bits(loaded), loaded.nbytes) == (bits(seen), seen.nbytes)
    for _ in range(50):
        loaded.remove("a")
    assert loaded.contains_many(["a", "b"]) == [False, True]
    with pytest.raises(FilterFileError, match="holds a cuckoo filter"):
        CountingBloomFilter.load(tmp_path / "f")
