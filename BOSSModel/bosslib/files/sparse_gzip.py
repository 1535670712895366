"""Reading gzip files that hold mostly zeros, as the hundred masks of one scan do.

Inflating and checking their zeros would be most of the time that reading takes. The checksum of a run of zeros
has a closed form, so the checksum at the end of the file also tells when nothing but zeros is left to read.
"""

import os
import zlib
from functools import lru_cache
from typing import BinaryIO

GZIP_MAGIC = b"\x1f\x8b"
_ALL_BITS = 0xFFFFFFFF
_CRC_POLYNOMIAL = 0xEDB88320


class SparseGzip:
    """Raises EOFError or zlib.error for a file that is cut short or damaged."""

    _crc: int  # of what has been read of this member; a file may be several gzip files in a row
    _size: int

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        file.seek(-8, os.SEEK_END)
        self._trailer = file.read(8)
        file.seek(0)
        self._start_member()

    def read(self, size: int) -> bytes:
        parts = []
        while size:
            if self._stream.eof:
                self._end_member()
                self._start_member()
            parts.append(self._inflate(size))
            size -= len(parts[-1])
        return b"".join(parts)

    def ends_with_zeros(self, count: int) -> bool:
        """Whether all that is left is so many zeros."""
        return self._trailer == _trailer(_crc_after_zeros(self._crc, count), self._size + count)

    def check_length(self, size: int) -> None:
        """Before anything is read. A file that ends as one of this size would is taken at its word."""
        if self._trailer[4:] != _trailer(0, size)[4:]:
            for start in range(0, size, 1 << 20):
                self.read(min(1 << 20, size - start))
            self._file.seek(0)
            self._start_member()

    def check(self) -> None:
        """That what was read is undamaged."""
        while not self._stream.eof:
            self._inflate(1 << 20)
        self._end_member()

    def _inflate(self, most: int) -> bytes:
        packed = self._stream.unconsumed_tail or self._file.read(1 << 16)
        data = self._stream.decompress(packed, most)
        if not packed and not data and not self._stream.eof:
            raise EOFError
        self._crc = _crc_after_zeros(self._crc, len(data)) if is_zeros(data) else zlib.crc32(data, self._crc)
        self._size += len(data)
        return data

    def _start_member(self) -> None:
        header = self._file.read(10)
        if len(header) < 10 or not header.startswith(GZIP_MAGIC):
            raise EOFError
        has_checksum, has_extra, has_name, has_comment = (header[3] >> bit & 1 for bit in range(1, 5))
        self._file.read(int.from_bytes(self._file.read(2 * has_extra), "little"))
        for _ in range(has_name + has_comment):
            while any(self._file.read(1)):
                pass
        self._file.read(2 * has_checksum)
        self._stream, self._crc, self._size = zlib.decompressobj(-zlib.MAX_WBITS), 0, 0

    def _end_member(self) -> None:
        self._file.seek(-len(self._stream.unused_data), os.SEEK_CUR)
        if self._file.read(8) != _trailer(self._crc, self._size):
            raise zlib.error("wrong checksum")


def is_zeros(data: bytes) -> bool:
    return _zeros(len(data).bit_length()).startswith(data)


@lru_cache
def _zeros(power_of_two: int) -> bytes:
    return bytes(1 << power_of_two)


def _trailer(crc: int, size: int) -> bytes:
    return crc.to_bytes(4, "little") + (size & _ALL_BITS).to_bytes(4, "little")


def _crc_after_zeros(crc: int, count: int) -> int:
    """`zlib.crc32(bytes(count), crc)`: each zero bit multiplies the register by x."""
    return _product(crc ^ _ALL_BITS, _x_to_the_bytes(count)) ^ _ALL_BITS


@lru_cache(4096)
def _x_to_the_bytes(count: int) -> int:
    if count <= 1:
        return 1 << (31 - 8 * count)
    return _product(_x_to_the_bytes(count // 2), _x_to_the_bytes(count - count // 2))


def _product(first: int, second: int) -> int:
    """Of two polynomials modulo that of the CRC, with x⁰ in the highest bit."""
    product = 0
    for bit in range(31, -1, -1):
        product ^= second * (first >> bit & 1)
        second = (second >> 1) ^ _CRC_POLYNOMIAL * (second & 1)
    return product
