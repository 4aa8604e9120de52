"""The filter file, version 1. It is written beside its place, synced, and renamed.

Numbers are little-endian.

    Bytes    Holds
    8        BLOOMFLT
    4, 4, 4  The format version, the header's length, and its CRC-32
    header   JSON: kind, hash, capacity, error_rate, metadata, and each layer's cells, probes and keys
    layers   Each layer's cells, high bit first, padded to a byte: a bit a cell, or four in a counting filter
    4        A CRC-32 of all before it

With h1 and h2 the halves of the key's 128-bit MurmurHash3 (x64, seed 0), probe i, from 1, is the cell
((h1 * A**i + h2) mod 2**64) mod cells, where A is 0xD1342543DE82EF95.

In a cuckoo filter, a cell is a byte and `probes` is the length of a fingerprint. The first layer has buckets
of four fingerprints, with zero for a free slot. The second has three 8-byte numbers for each key that was
added more than once: its lower bucket, its fingerprint, and the number of further additions.
"""

import json
import os
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from .layer import Layer
from .probes import HASH_NAME, Shape

FORMAT_VERSION = 1
_MAGIC = b"BLOOMFLT"
_PREAMBLE = struct.Struct("<8sIII")  # Magic, format version, the header's length and its CRC-32.
_CHECKSUM = struct.Struct("<I")


class FilterFileError(ValueError):
    """A file is damaged, is not a filter, or is of another kind or a newer format."""


class Contents(NamedTuple):
    kind: str
    capacity: int
    error_rate: float
    metadata: dict[str, Any]
    layers: list[Layer]


def write(path: Path, contents: Contents) -> None:
    layers = [
        {"cells": layer.shape.cells, "probes": layer.shape.probes, "keys": layer.count}
        for layer in contents.layers
    ]
    header = json.dumps(contents._asdict() | {"hash": HASH_NAME, "layers": layers}).encode()
    head = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, len(header), zlib.crc32(header)) + header
    partial = path.with_name(f"{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("wb") as stream:
            stream.write(head)
            stream.writelines(memoryview(layer.bits) for layer in contents.layers)
            stream.write(_checksum(head, contents.layers))
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path, kind: str, cell_bits: int) -> Contents:
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        head, header = _read_header(stream, path, size)
        if header["hash"] != HASH_NAME:
            raise FilterFileError(f"{path} uses the unknown hash {header['hash']!r}")
        if header["kind"] != kind:
            raise FilterFileError(f"{path} holds a {header['kind']} filter, not a {kind} one")
        payload = sum((layer["cells"] * cell_bits + 7) // 8 for layer in header["layers"])
        if size != len(head) + payload + _CHECKSUM.size:
            raise FilterFileError(f"{path} is damaged: its length is not what its header says")
        layers = []
        for entry in header["layers"]:
            layers.append(layer := Layer(Shape(entry["cells"], entry["probes"]), entry["keys"], cell_bits))
            stream.readinto(memoryview(layer.bits))
        if stream.read() != _checksum(head, layers):
            raise FilterFileError(f"{path} is damaged: its checksum does not match")
    return Contents(kind, header["capacity"], header["error_rate"], header["metadata"], layers)


def _read_header(stream: BinaryIO, path: Path, size: int) -> tuple[bytes, dict[str, Any]]:
    preamble = stream.read(_PREAMBLE.size)
    if len(preamble) < _PREAMBLE.size or not preamble.startswith(_MAGIC):
        raise FilterFileError(f"{path} is not a Bloom filter file, or its start is damaged")
    _, version, length, checksum = _PREAMBLE.unpack(preamble)
    if version > FORMAT_VERSION:
        raise FilterFileError(
            f"{path} has the newer format version {version}, and this release reads {FORMAT_VERSION}: "
            "upgrade bloom-crawler"
        )
    header = stream.read(min(length, size))
    if not header or zlib.crc32(header) != checksum:
        raise FilterFileError(f"{path} is damaged: its header's checksum does not match")
    return preamble + header, json.loads(header)


def _checksum(head: bytes, layers: list[Layer]) -> bytes:
    checksum = zlib.crc32(head)
    for layer in layers:
        if len(layer.bits):  # An empty one has no buffer, which resets the sum.
            checksum = zlib.crc32(memoryview(layer.bits), checksum)
    return _CHECKSUM.pack(checksum)
