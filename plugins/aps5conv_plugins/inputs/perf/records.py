"""The records of a perf.data file, unpacked and put in the order of time, with only a few in memory at once."""

import struct
import sys
from bisect import bisect_right
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, BinaryIO

from aps5conv.api import Context, Source
from aps5conv_plugins.inputs.perf.events import Event
from aps5conv_plugins.inputs.perf.header import MAGIC, DamagedError, Header, refusal, second_recording

MMAP, COMM, EXIT, FORK, MMAP2 = 1, 3, 4, 7, 10
_LOST, _THROTTLED, _SAMPLE, _LOST_SAMPLES, _DEFERRED_CALLERS = 2, 5, 9, 13, 22
_ATTRIBUTES, _TRACING_DATA, _BUILD_ID, _END_OF_ROUND, _HARDWARE_TRACE, _FEATURE = 64, 66, 67, 68, 71, 80
_COMPRESSED, _COMPRESSED_AND_PADDED = 81, 83
_ANOTHER_FILE = int.from_bytes(MAGIC[:4], "little")
"""The type that a file's first bytes would be, where a pipe or a killed perf left no end to the records before them."""
_WERE_FILTERED_OUT = 1 << 15
"""On lost samples, that the user's own --filter dropped them."""

_HEAD = struct.Struct("<IHH")
_NUMBER = struct.Struct("<Q")
_PLACE_AND_TIME, _PLACE = struct.Struct("<QiiQ"), struct.Struct("<Qii")
_CHUNK = 1 << 20
# perf empties its buffers in rounds of a few thousand records. Without marks for them, this many are sorted at once.
_MOST_PENDING = 2_000_000
_MOST_UNPACKED_A_BYTE = 2000

Row = tuple[int, Event | None, int, int, Any]
"""Its time, and then for a sample its event, process, thread and (mode, address, call chain).

Any other record has None, its type, its flags and its bytes.
"""
_time_of = itemgetter(0)


class _Stream:
    """Bytes that come in pieces, which may end within a record."""

    def __init__(self) -> None:
        self.rest = b""
        self.to_skip = 0


class Records:
    def __init__(self, file: BinaryIO, header: Header, source: Source, context: Context) -> None:
        self._file, self._header, self._source, self._context = file, header, source, context
        self._plain, self._unpacked = _Stream(), _Stream()
        self._decompressor: Any = None
        self._unpacked_size = 0
        self._pending: list[Row] = []
        self._sure_until = -1
        self.was_throttled = False
        self._lost = {_LOST: 0, _LOST_SAMPLES: 0}

    @property
    def lost(self) -> int:
        """perf may count the same losses in both kinds of record."""
        return max(self._lost.values())

    def batches(self) -> Iterator[list[Row]]:
        size = self._header.records_end - self._header.records_start
        for chunk in self._context.track(self._chunks(size), f"reading {self._source.name}", size, len):
            yield from self._parse(self._plain, chunk)
        if self._plain.rest or self._plain.to_skip or self._unpacked.rest:
            self._source.cut_off(None)
        yield sorted(self._pending, key=_time_of)

    def _chunks(self, size: int) -> Iterator[bytes]:
        self._file.seek(self._header.records_start)
        while size and (chunk := self._file.read(min(size, _CHUNK))):
            size -= len(chunk)
            yield chunk

    def _parse(self, stream: _Stream, chunk: bytes) -> Iterator[list[Row]]:
        """Nearly every record is a sample, so their path has no calls of ours."""
        data, at = stream.rest + chunk, stream.to_skip
        events, event_of_id, pending = self._header.events, self._header.event_of_id, self._pending
        head, number = _HEAD.unpack_from, _NUMBER.unpack_from
        while at + 8 <= len(data):
            kind, misc, size = head(data, at)
            end = at + size
            if kind == _ANOTHER_FILE:
                raise second_recording(self._source)
            if end > len(data):
                break
            if kind == _SAMPLE and events:
                event = events[0]
                if len(events) > 1 and event.id_at:
                    event = event_of_id[number(data, at + event.id_at)[0]]
                if event.has_times:
                    address, pid, tid, time = _PLACE_AND_TIME.unpack_from(data, at + event.place_at)
                else:
                    (address, pid, tid), time = _PLACE.unpack_from(data, at + event.place_at), 0
                start = stop = at + event.values_at
                if event.has_stacks:
                    if event.has_values:
                        start += event.size_of_values(data, start)
                    start, stop = start + 8, start + 8 + 8 * number(data, start)[0]
                if stop > end:
                    raise DamagedError("a sample is longer than its record")
                pending.append((time, event, pid, tid, (misc & 7, address, data[start:stop])))
            elif size < 8:
                self._stop_at_zeros(data[at:])
                at = len(data)
                break
            elif kind == _END_OF_ROUND:
                yield self._end_round()
            elif kind in (_COMPRESSED, _COMPRESSED_AND_PADDED) and stream is self._plain:
                yield from self._decompress(kind, data[at:end])
            else:
                end += self._note(kind, misc, data[at:end])
            at = end
        stream.rest, stream.to_skip = data[at:], max(0, at - len(data))
        if len(pending) > _MOST_PENDING:
            yield self._end_round()

    def _stop_at_zeros(self, rest: bytes) -> None:
        """A crash can leave zeros in place of a file's end."""
        if any(rest) or any(any(chunk) for chunk in iter(lambda: self._file.read(_CHUNK), b"")):
            raise DamagedError("a record has no size")
        self._source.cut_off(None)

    def _end_round(self) -> list[Row]:
        """No later record is older than the newest of the round before this one."""
        pending = self._pending
        pending.sort(key=_time_of)
        ready = pending[: bisect_right(pending, self._sure_until, key=_time_of)]
        if pending:
            self._sure_until = pending[-1][0]
        del pending[: len(ready)]
        return ready

    def _decompress(self, kind: int, record: bytes) -> Iterator[list[Row]]:
        """All such records together are one zstd stream of further records."""
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        packed = record[8:] if kind == _COMPRESSED else record[16 : 16 + _NUMBER.unpack_from(record, 8)[0]]
        while packed or not (self._decompressor is None or self._decompressor.needs_input):
            self._decompressor = self._decompressor or zstd.ZstdDecompressor()
            try:
                chunk, packed = self._decompressor.decompress(packed, _CHUNK), b""
            except zstd.ZstdError as failure:
                raise DamagedError(f"a compressed record cannot be unpacked: {failure}") from None
            if self._decompressor.eof:
                packed, self._decompressor = self._decompressor.unused_data, None
            self._unpacked_size += len(chunk)
            if self._unpacked_size > _MOST_UNPACKED_A_BYTE * self._header.file_size:
                raise DamagedError(f"it unpacks to over {_MOST_UNPACKED_A_BYTE:,} times its size")
            yield from self._parse(self._unpacked, chunk)

    def _note(self, kind: int, misc: int, record: bytes) -> int:
        """Deal with a record that is no sample. Returns the size of any data that follows it."""
        header = self._header
        if kind in (MMAP, MMAP2, COMM, FORK, EXIT):
            self._pending.append((self._time_in(record), None, kind, misc, record))
        elif kind in self._lost and not misc & _WERE_FILTERED_OUT:
            self._lost[kind] += _NUMBER.unpack_from(record, 16 if kind == _LOST else 8)[0]
        elif kind == _THROTTLED:
            self.was_throttled = True
        elif kind == _ATTRIBUTES:
            ids_at = 8 + int.from_bytes(record[12:16], "little")
            header.add_event(record[8:ids_at], record[ids_at:])
        elif kind == _FEATURE:
            header.add_feature(_NUMBER.unpack_from(record, 8)[0], record[16:])
        elif kind == _BUILD_ID:
            header.add_build_ids(record)
        elif kind == _TRACING_DATA:
            return int.from_bytes(record[8:12], "little")
        elif kind == _DEFERRED_CALLERS:
            raise refusal(self._source, "has deferred call chains")
        elif kind == _HARDWARE_TRACE:
            raise refusal(self._source, "has a hardware trace")
        elif kind == _SAMPLE:
            raise DamagedError("a sample comes before any event")
        return 0

    def _time_in(self, record: bytes) -> int:
        if not self._header.events:
            return 0
        event = self._header.events[0]
        if event.ends_in_its_id:
            event = self._header.event_of_id.get(_NUMBER.unpack(record[-8:])[0], event)
        if event.time_before_end is None:
            return 0
        time: int = _NUMBER.unpack_from(record, -event.time_before_end)[0]
        return time
