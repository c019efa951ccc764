"""An event that perf sampled, and where its records have their fields. See perf_event_open(2)."""

import struct

from aps5conv_plugins.inputs.perf.samples import CLOCKS, USUAL_MOST_FRAMES, plain_name

_ATTRIBUTES = struct.Struct("<I4xQQQQQ24xQ28xH")
# What a sample holds, in this order. Each of those before the counters' values takes eight bytes.
_IDENTIFIER, _IP, _TID, _TIME, _ADDR, _ID, _STREAM_ID, _CPU, _PERIOD = (
    1 << 16,
    1,
    2,
    4,
    8,
    1 << 6,
    1 << 9,
    1 << 7,
    1 << 8,
)
_READ, _CALLCHAIN, _BRANCH_STACK, _STACK_USER = 1 << 4, 1 << 5, 1 << 11, 1 << 13
_IS_FREQUENCY, _SAMPLE_ID_ALL, _EXCLUDES_USER_CALLERS = 1 << 10, 1 << 18, 1 << 22
_WRITES_BACKWARD = 1 << 27
_READ_TIMES, _READ_BESIDE_A_VALUE, _READ_GROUP = 0b11, 0b10100, 0b1000
_BRANCHES_ARE_CALLS = 1 << 11
_MOST_SAMPLES_A_SECOND = 10**9

# For a file that ends before perf's own names for them.
_NAMES = {(0, 0): "cycles", (0, 1): "instructions", (1, 0): "cpu-clock", (1, 1): "task-clock", (1, 2): "page-faults"}


class Event:
    """Offsets count from the start of a record."""

    def __init__(self, attributes: bytes) -> None:
        kind, config, self._period, self._fields, self._read_format, self._flags, self._branches, most_frames = (
            _ATTRIBUTES.unpack_from(attributes.ljust(_ATTRIBUTES.size, b"\0"))
        )
        if kind == 0:  # The upper half says on which kind of core.
            config &= 0xFFFFFFFF
        self.name = _NAMES.get((kind, config), f"event-{kind}-{config:#x}")
        self.has_times, self.has_stacks = self._has(_TIME), self._has(_CALLCHAIN)
        self.most_frames: int = most_frames or USUAL_MOST_FRAMES
        self.has_places = self._has(_IP) and self._has(_TID)
        self.has_values = self._has(_READ)
        self.keeps_only_the_latest = bool(self._flags & _WRITES_BACKWARD)
        self.place_at = 8 + self._size_of(_IDENTIFIER)
        """Of a sample's address, process, thread and then any time."""
        self.values_at = self.place_at + self._size_of(_IP | _TID | _TIME | _ADDR | _ID | _STREAM_ID | _CPU | _PERIOD)
        """Of its counters' values, and after those its call chain."""
        self.id_at: int | None = None
        if self._has(_IDENTIFIER | _ID):
            self.id_at = 8 if self._has(_IDENTIFIER) else 8 + self._size_of(_IP | _TID | _TIME | _ADDR)
        self.ends_in_its_id = self._has(_IDENTIFIER) and bool(self._flags & _SAMPLE_ID_ALL)
        self.time_before_end: int | None = None
        """In the records that are no samples."""
        if self.has_times and self._flags & _SAMPLE_ID_ALL:
            self.time_before_end = self._size_of(_TIME | _ID | _STREAM_ID | _CPU | _IDENTIFIER)

    @property
    def samples_a_second(self) -> float | None:
        rate = None
        if self._flags & _IS_FREQUENCY:
            rate = self._period
        elif self._period and plain_name(self.name) in CLOCKS:
            rate = 1e9 / self._period
        return rate if rate and 1e-3 < rate <= _MOST_SAMPLES_A_SECOND else None

    @property
    def unwinding(self) -> str | None:
        """What its stacks need, if they are no plain call chains."""
        if self._has(_STACK_USER) and self._flags & _EXCLUDES_USER_CALLERS:
            return "DWARF unwinding (--call-graph dwarf)"
        if self._has(_BRANCH_STACK) and self._branches & _BRANCHES_ARE_CALLS:
            return "the processor's branch records (--call-graph lbr)"
        return None

    def size_of_values(self, record: bytes, at: int) -> int:
        times: int = 8 * (self._read_format & _READ_TIMES).bit_count()
        each: int = 8 + 8 * (self._read_format & _READ_BESIDE_A_VALUE).bit_count()
        if self._read_format & _READ_GROUP:
            return 8 + times + each * int.from_bytes(record[at : at + 8], "little")
        return times + each

    def _has(self, fields: int) -> bool:
        return bool(self._fields & fields)

    def _size_of(self, fields: int) -> int:
        size: int = 8 * (self._fields & fields).bit_count()
        return size
