"""The events in a buffer, and the one that heads the log. A layout that is wrong raises struct.error."""

import struct
from collections.abc import Container, Iterator
from typing import NamedTuple

from aps5conv.api import Source
from aps5conv_plugins.inputs.etw.buffers import Buffer

Kind = int | tuple[bytes, int]
"""A kernel event's group and opcode as 0xGGOO, or another event's GUID and opcode."""

Event = tuple[Kind, int, int, bytes]
"""Its kind, its version, its time in ticks, and its body. For one with a GUID, its pointer size is its version."""

_START, _TIME = struct.Struct("<HBxHH"), struct.Struct("<Q")
# By the header's type: its size, and where its time is.
_KERNEL_HEADERS = {0x01: (32, 16), 0x02: (32, 16), 0x03: (24, 16), 0x04: (24, 16), 0x10: (16, 8), 0x11: (16, 8)}
_GUID_HEADER = struct.Struct("<4xB11xQ16s8x")
_POINTER_SIZE_OF_GUID_HEADER = {0x0A: 4, 0x14: 8}
_PADDING = 0xFF

_LOG_HEADER = 0x0000
_PERFORMANCE_COUNTER, _SYSTEM_TIME, _CYCLES = 1, 2, 3
_MODES_THAT_DISCARD_BUFFERS = 0x2 | 0x8 | 0x400  # Circular, a series of files, and in memory.


class LogHeader(NamedTuple):
    zero: int
    ticks_a_second: int
    is_steady_clock: bool
    pointer_size: int
    processors: int
    buffers: int
    """How many the file should have, or 0 if that is not known."""
    lost_events: int
    lost_buffers: int


def events_in(buffer: Buffer, wanted: Container[Kind]) -> Iterator[Event]:
    data, at, end = buffer.events, 0, len(buffer.events)
    start_of, time_of, kernel_header = _START.unpack_from, _TIME.unpack_from, _KERNEL_HEADERS.get
    while at + 8 <= end:
        first, header_type, size, kind = start_of(data, at)
        header = kernel_header(header_type)
        if header is None:
            if header_type == _PADDING:
                return
            size = first
        if size < 8 or at + size > end:
            if buffer.is_whole:
                raise struct.error("an event does not fit its buffer")
            return
        if header:
            if kind in wanted:
                # Beside the version is how many processor counters lie between the header and the body.
                body_at = at + header[0] + 8 * ((first >> 8 & 7) + (first >> 15))
                yield kind, first & 0xFF, time_of(data, at + header[1])[0], data[body_at : at + size]
        elif header_type in _POINTER_SIZE_OF_GUID_HEADER:
            opcode, time, guid = _GUID_HEADER.unpack_from(data, at)
            if (guid, opcode) in wanted:
                body = data[at + _GUID_HEADER.size : at + size]
                yield (guid, opcode), _POINTER_SIZE_OF_GUID_HEADER[header_type], time, body
        at += (size + 7) & ~7


def begins_a_trace(buffer: Buffer) -> bool:
    return buffer.heads_a_file and any(events_in(buffer, {_LOG_HEADER}))


def log_header_in(buffer: Buffer, source: Source) -> LogHeader:
    """Windows calls it TRACE_LOGFILE_HEADER."""
    event = next(events_in(buffer, {_LOG_HEADER}), None)
    if event is None:
        raise source.error(None, "it does not begin with the whole header of an ETW trace", "copy the file again")
    _, _, zero, body = event
    processors, mode, buffers, pointer_size, lost_events, megahertz = struct.unpack_from("<12xI16xII4xIII", body)
    if pointer_size not in (4, 8):
        raise struct.error("there is no such pointer size")
    frequency, clock, lost_buffers = struct.unpack_from("<Q8xII", body, 240 + 2 * pointer_size)
    rate = {_PERFORMANCE_COUNTER: frequency, _SYSTEM_TIME: 10**7, _CYCLES: megahertz * 10**6}.get(clock)
    if not rate:
        problem = f"its clock is of type {clock}, whose rate is not known"
        raise source.error(None, problem, "record with `wpr -start CPU -filemode`, which uses the performance counter")
    if mode & _MODES_THAT_DISCARD_BUFFERS:
        buffers = 0
    is_steady = clock == _PERFORMANCE_COUNTER
    return LogHeader(zero, rate, is_steady, pointer_size, processors, buffers, lost_events, lost_buffers)


def wide_text(data: bytes) -> str:
    return data.decode("utf-16-le", "replace").partition("\0")[0]
