"""What a perf.data file says before and after its records: its events, their names, and its modules' build ids.

The layout is in the kernel's tools/perf/Documentation/perf.data-file-format.txt. No Python library reads it that is
kept up to date, or is quick enough.
"""

import os
import re
import struct
from collections import Counter, defaultdict
from typing import BinaryIO

from aps5conv.api import Error, Source
from aps5conv_plugins.inputs.perf.events import Event

MAGIC = b"PERFILE2"
_UNREAD_MAGIC = {b"PERFFILE": "is from before perf 3.4", b"2ELIFREP": "is big-endian"}
_START = struct.Struct("<8sQ")
_SECTIONS = struct.Struct("<QQQQQ16x32s")
_SECTION = struct.Struct("<QQ")
_BUILD_ID = struct.Struct("<4xHH4x20sB3x")
_BUILD_IDS, _HOST_NAME, _EVENT_NAMES = 2, 3, 12
_UNREAD_FEATURES = {18: "a hardware trace, such as Intel PT", 24: "its records in several files (--threads)"}
_COUNTS_ALONE = 19
_HAS_ITS_SIZE, _MODE, _GUEST_MODES = 1 << 15, 7, (4, 5)
_LARGEST_SECTION, _MOST_EVENTS = 256 << 20, 10_000


class DamagedError(Exception):
    """Says what cannot be right."""


def refusal(source: Source, what: str) -> Error:
    is_plain = source.path and re.fullmatch(r"[\w./\\:-]+", source.name)
    command = f"perf script -i {source.name if is_plain else 'FILE'} > perf.txt"
    return source.error(None, f"this recording {what}, which aps5conv does not read", f"run `{command}` and give that")


def second_recording(source: Source) -> Error:
    return source.error(None, "it holds several recordings, end to end", "give each as a file of its own")


class Header:
    """In a pipe all of this comes as records, which the reader hands to the `add` methods."""

    def __init__(self, file: BinaryIO, source: Source) -> None:
        self.events: list[Event] = []
        self.event_of_id: dict[int, Event] = {}
        self.build_ids: dict[str, set[str]] = defaultdict(set)
        """By path."""
        self.host_name = ""
        self._file, self._source = file, source
        self.file_size = file.seek(0, os.SEEK_END)
        magic = source.start[: len(MAGIC)]
        if magic in _UNREAD_MAGIC:
            raise refusal(source, _UNREAD_MAGIC[magic])
        if magic != MAGIC:
            raise source.error(None, "this is not what perf record writes", "leave out --from")
        _, size = _START.unpack(self._read(0, _START.size))
        self.records_start, self.records_end = _START.size, self.file_size
        if size != _START.size:
            self._read_sections()

    def add_event(self, attributes: bytes, ids: bytes) -> None:
        if len(self.events) >= _MOST_EVENTS:
            raise DamagedError(f"it has over {_MOST_EVENTS:,} events")
        event = Event(attributes)
        if event.unwinding:
            raise refusal(self._source, f"needs {event.unwinding}")
        self.events.append(event)
        self.event_of_id.update((each, event) for (each,) in struct.iter_unpack("<Q", ids))

    def add_build_ids(self, records: bytes) -> None:
        at = 0
        while at < len(records):
            misc, size, build_id, length = _BUILD_ID.unpack_from(records, at)
            if size < _BUILD_ID.size:
                raise DamagedError("a build id's record is too short")
            if misc & _HAS_ITS_SIZE:
                build_id = build_id[:length]
            if any(build_id) and misc & _MODE not in _GUEST_MODES:
                self.build_ids[text_of(records[at + _BUILD_ID.size : at + size])].add(build_id.hex())
            at += size

    def add_feature(self, number: int, content: bytes) -> None:
        self._refuse_if_unread(number)
        if number == _BUILD_IDS:
            self.add_build_ids(content)
        elif number == _HOST_NAME:
            self.host_name = text_of(content[4:])
        elif number == _EVENT_NAMES:
            count, attributes_size = struct.unpack_from("<II", content)
            at, uses = 8, Counter[str]()
            for event in self.events[:count]:
                ids, length = struct.unpack_from("<II", content, at + attributes_size)
                at += attributes_size + 8
                name = text_of(content[at : at + length]) or event.name
                uses[name] += 1
                event.name = name if uses[name] == 1 else f"{name}#{uses[name]}"
                at += length + 8 * ids

    def _refuse_if_unread(self, feature: int) -> None:
        if feature in _UNREAD_FEATURES:
            raise refusal(self._source, f"has {_UNREAD_FEATURES[feature]}")
        if feature == _COUNTS_ALONE:
            raise self._source.error(None, "perf stat wrote this, and it has no samples", "use perf record -g")

    def _read_sections(self) -> None:
        entry_size, entries_at, entries_size, start, size, flags = _SECTIONS.unpack(
            self._read(_START.size, _SECTIONS.size)
        )
        if entry_size <= _SECTION.size or start > self.file_size:
            raise DamagedError("its header is cut off, or has impossible sizes")
        entries, ids_size = self._read(entries_at, entries_size), 0
        for end in range(entry_size, len(entries) + 1, entry_size):
            ids_at, own_size = _SECTION.unpack_from(entries, end - _SECTION.size)
            if (ids_size := ids_size + own_size) > self.file_size:
                raise DamagedError("its events have more ids than it has room for")
            self.add_event(entries[end - entry_size : end - _SECTION.size], self._read(ids_at, own_size))
        self.records_start = start
        if not size or start + size > self.file_size:  # perf writes the size last, so not if it is killed.
            self._source.cut_off(None)
            return
        self.records_end = start + size
        end = self._read_features([bit for bit in range(8 * len(flags)) if flags[bit // 8] >> bit % 8 & 1])
        if end + len(MAGIC) <= self.file_size and self._read(end, len(MAGIC)) == MAGIC:
            raise second_recording(self._source)

    def _read_features(self, features: list[int]) -> int:
        """They follow the records. Returns where the last one ends."""
        end = self.records_end
        for index, feature in enumerate(features):
            self._refuse_if_unread(feature)
            is_needed = feature in (_BUILD_IDS, _HOST_NAME, _EVENT_NAMES)
            section = self._whole_section(self.records_end + index * _SECTION.size)
            if section is not None:
                end = max(end, section.stop)
                if is_needed:
                    self.add_feature(feature, self._read(section.start, len(section)))
            elif is_needed:
                self._source.cut_off(None)
        return end

    def _whole_section(self, entry_at: int) -> range | None:
        if entry_at + _SECTION.size > self.file_size:
            return None
        at, size = _SECTION.unpack(self._read(entry_at, _SECTION.size))
        return range(at, at + size) if at + size <= self.file_size else None

    def _read(self, at: int, size: int) -> bytes:
        if at + size > self.file_size or size > _LARGEST_SECTION:
            raise DamagedError("its header is cut off, or has impossible sizes")
        self._file.seek(at)
        return self._file.read(size)


def text_of(data: bytes) -> str:
    """Up to the first zero."""
    return data.partition(b"\0")[0].decode("utf-8", "backslashreplace")
