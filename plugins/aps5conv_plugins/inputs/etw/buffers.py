"""A trace file is a run of buffers, each filled by one processor. The first holds the log's header."""

import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from aps5conv.api import Error, Source
from aps5conv_plugins.inputs.etw import lz77

_HEADER = struct.Struct("<I36xH6xIHH16x")  # The size in the file, the processor, the size that is filled, flags, type.
_TYPE_OF_THE_FIRST = 4
_LOST_SOME, _WIDE_PROCESSOR, _COMPRESSED = 0x06, 0x20, 0x40
_LARGEST_BUFFER = 64 << 20
# Real traces expand about sixfold.
_MOST_EXPANSION, _ALWAYS_ALLOWED, _MOST_BYTES = 100, 64 << 20, 64 << 30

REWRITE = "copy it again, or rewrite it with `xperf -merge trace.etl new.etl`"


class Buffer(NamedTuple):
    offset: int
    size: int
    """In the file, as is `offset`."""
    processor: int
    events: bytes
    is_whole: bool
    follows_a_loss: bool = False
    heads_a_file: bool = False


class Allowance:
    """How many bytes a file may expand to, by zip and by LZ77 together."""

    def __init__(self, source: Source, file_size: int) -> None:
        self._source = source
        self._limit = self._left = min(max(file_size * _MOST_EXPANSION, _ALWAYS_ALLOWED), _MOST_BYTES)

    def spend(self, size: int) -> None:
        self._left -= size
        if self._left < 0:
            problem = f"it expands to more than the limit of {self._limit >> 20:,} MiB for a file of its size"
            raise self._source.error(None, problem, "if it is real, unpack it, or rewrite it with `xperf -merge`")


def damaged(source: Source, offset: int) -> Error:
    return source.error(None, f"the trace is damaged in the buffer at byte {offset:,}", REWRITE)


def buffers_of(file: IO[bytes], source: Source, allowance: Allowance) -> Iterator[Buffer]:
    """Reads forward only. If the file stops short, the last buffer is not whole."""
    offset = 0
    while header := file.read(_HEADER.size):
        if len(header) < _HEADER.size or not any(header):  # Zeros are room that was set aside and never written.
            yield Buffer(offset, 0, 0, b"", is_whole=False)
            return
        size, processor, filled, flags, kind = _HEADER.unpack(header)
        if min(size, filled) < _HEADER.size or max(size, filled) > _LARGEST_BUFFER:
            raise damaged(source, offset)
        allowance.spend(max(size, filled))
        body = file.read(size - _HEADER.size)
        is_whole, filled = len(body) == size - _HEADER.size, filled - _HEADER.size
        events = lz77.expand(body, filled) if flags & _COMPRESSED else body[:filled]
        if is_whole and len(events) < filled:
            if not flags & _COMPRESSED:
                raise damaged(source, offset)
            problem = f"the buffer at byte {offset:,} is damaged, or is compressed with something other than plain LZ77"
            raise source.error(None, problem, REWRITE)
        processor &= 0x7FF if flags & _WIDE_PROCESSOR else 0xFF
        yield Buffer(offset, size, processor, events, is_whole, bool(flags & _LOST_SOME), kind == _TYPE_OF_THE_FIRST)
        offset += size
