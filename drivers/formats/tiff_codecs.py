"""Decoders that stop near a strip's stated size. tifffile's own unpack all it holds, which can be gigabytes."""

import lzma
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import tifffile

from titerwatch.core.errors import UnreadableError

Decoder = Callable[..., Any]
_THEIRS = tifffile.TIFF.DECOMPRESSORS


class _Decoders(dict[int, Decoder]):
    def __missing__(self, compression: int) -> Decoder:
        return _THEIRS[compression]  # these need imagecodecs, which keeps to the size


def install() -> None:
    """The library takes no decoder for one file, so this holds for the whole process."""
    tifffile.TIFF.DECOMPRESSORS = _Decoders(
        dict.fromkeys((8, 32946, 50013), partial(_stream, zlib.decompressobj))
        | {34925: partial(_stream, lzma.LZMADecompressor), 32773: _pack_bits}
    )


def _stream(new_unpacker: Callable[[], Any], data: bytes, out: int) -> bytes:
    unpacker = new_unpacker()
    unpacked: bytes = unpacker.decompress(data, 2 * out + 1)
    _check(len(unpacked), out)
    if not unpacker.eof:
        raise ValueError("a strip ends early")
    return unpacked


def _pack_bits(data: bytes, out: int) -> bytes:
    """A byte below 128 counts the bytes that follow as they are. One above says how often the next is repeated."""
    unpacked, at = bytearray(), 0
    while at < len(data):
        code, at = data[at], at + 1
        length, times = (code + 1, 1) if code < 128 else (int(code > 128), 257 - code)
        unpacked += data[at : at + length] * times
        at += length
        _check(len(unpacked), out)
    return bytes(unpacked)


def _check(size: int, stated: int) -> None:
    if size > 2 * stated:  # some writers pad
        raise UnreadableError("is damaged: a strip or tile unpacks to more than its stated size")
