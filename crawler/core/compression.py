"""Bodies in the form in which they are stored: zstd, with a checksum."""

import sys

from .results import Result

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

COMPRESSED = Result[bytes]("compressed")
"""The body that was parsed. The first stage takes it out of the results again."""
# Level 3 saves a further twentieth of the space, for a third more CPU.
_COMPRESSOR = zstd.ZstdCompressor(
    options={zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: True}
)


class DamagedBodyError(Exception):
    pass


def compress(body: bytes) -> bytes:
    return body and _COMPRESSOR.compress(body, zstd.ZstdCompressor.FLUSH_FRAME)


def decompress(packed: bytes) -> bytes:
    try:
        return packed and zstd.decompress(packed)
    except (zstd.ZstdError, TypeError) as error:
        raise DamagedBodyError(error) from None
