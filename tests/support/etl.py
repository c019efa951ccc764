"""Writes ETW traces, from the layouts in Windows' own headers and MOF classes. Times are in 100 ns from the zero."""

import io
import struct
import zipfile
from collections import defaultdict
from uuid import UUID

ZERO = 5_000_000_000
MS = 10_000
START, END, AT_START, AT_END = 1, 2, 3, 4
_IDENTITY, _SYSTEM = UUID("b3e675d7-2554-4f18-830b-2762732560de"), UUID("9b79ee91-b5fd-41c0-a243-4248e266e9d0")


def wide(text):
    return (text + "\0").encode("utf-16-le")


class Etl:
    def __init__(self, pointer_size=8):
        self.pointer_size, self.pointer = pointer_size, "Q" if pointer_size == 8 else "I"
        self.kernel = 0xFFFFF80000000000 if pointer_size == 8 else 0x82000000
        self.events = defaultdict(list)
        self.cpu = 0
        """Whose buffer the next events go to."""

    def pack(self, layout, *values):
        """P is a pointer."""
        return struct.pack("<" + layout.replace("P", self.pointer), *values)

    def add(self, time, event):
        self.events[self.cpu].append((time, event + bytes(-len(event) % 8)))

    def kernel_event(self, time, group, opcode, body, version=2, header=16, counters=0):
        self.add(time, self._kernel_event(time, group, opcode, body, version, header, counters))

    def _kernel_event(self, time, group, opcode, body, version=2, header=16, counters=0):
        header_type = {32: 1, 24: 3, 16: 0x10}[header] + (self.pointer_size == 8)
        body = b"\x77" * 8 * counters + body
        start = struct.pack("<BBBBHBB", version, counters, header_type, 0xC0, header + len(body), opcode, group)
        ids = b"" if header == 16 else b"\x55" * 8
        return (start + ids + struct.pack("<Q", ZERO + time)).ljust(header, b"\0") + body

    def guid_event(self, time, guid, opcode, body):
        header_type = 0x14 if self.pointer_size == 8 else 0x0A
        header = struct.pack("<HBBB11xQ16s8x", 48 + len(body), header_type, 0xC0, opcode, ZERO + time, guid.bytes_le)
        self.add(time, header + body)

    def other_event(self, time, size=100):
        """One of a provider with a manifest."""
        self.add(time, struct.pack("<HBB12xQ", size, 0x13, 0xC0, ZERO + time).ljust(size, b"\x2e"))

    def process(self, pid, name, time=0, opcode=AT_START, version=4, sid_parts=5):
        body = self.pack("PIIII", 0xABCD, pid, 4, 1, 259)
        body += self.pack("P", 0x187000) if version >= 3 else b""
        body += struct.pack("<I", 2) if version >= 4 else b""
        if sid_parts:
            body += self.pack("PP", 0x1234, 0) + bytes([1, sid_parts, 0, 0, 0, 0, 0, 5]) + b"\x15" * 4 * sid_parts
        else:
            body += bytes(4)
        body += name.encode() + b"\0" + wide(f"{name} --fast")
        body += wide("") * 2 if version >= 4 else b""
        body += bytes(8) if version >= 5 else b""
        self.kernel_event(time, 3, opcode, body, version, header=32)

    def thread(self, pid, tid, name=None, time=0, opcode=AT_START):
        """Before Windows 10 there is no name."""
        body = self.pack("II7PI4B", pid, tid, *[0x4141] * 7, 0, 8, 5, 2, 1)
        self.kernel_event(time, 5, opcode, body + (b"" if name is None else wide(name)), 3, header=32)

    def thread_name(self, pid, tid, name, time):
        self.kernel_event(time, 5, 72, struct.pack("<II", pid, tid) + wide(name), header=24)

    def image(self, pid, base, size, path, timestamp, time=0, opcode=AT_START, own_timestamp=0):
        """With a timestamp, it has the event that merging adds."""
        if timestamp is not None:
            self.guid_event(time, _IDENTITY, 0, self.pack("PPII", base, size, pid, timestamp) + wide("original.dll"))
        body = self.pack("PPIIIIP16x", base, size, pid, 0xC5C5, own_timestamp, 0x10C, base) + wide(path)
        group, opcode = (3, 10) if opcode == START else (20, opcode)
        self.kernel_event(time, group, opcode, body, 3, header=32)

    def drive(self, device, drive):
        self.guid_event(0, _SYSTEM, 35, wide(device) + wide(drive))

    def interval(self, ticks, time=0, source=0, name="Timer"):
        self.kernel_event(time, 15, 73, struct.pack("<III", source, ticks, ticks) + wide(name), 3, header=32)

    def set_interval(self, time, old, new):
        self.kernel_event(time, 15, 72, struct.pack("<III", 0, new, old), header=32)

    def sample(self, time, tid, address, flags=0, **header):
        priority = 13 << 3
        self.kernel_event(time, 15, 46, self.pack("PIHBx", address, tid, 1, priority | flags), **header)

    def counter_sample(self, time, tid, address, source):
        self.kernel_event(time, 15, 47, self.pack("PIH2x", address, tid, source))

    def context_switch(self, time, tid):
        self.kernel_event(time, 5, 36, struct.pack("<II16x", tid, 0), 4)

    def stack(self, time, pid, tid, addresses, logged=None, **header):
        body = self.pack(f"QII{len(addresses)}P", ZERO + time, pid, tid, *addresses)
        self.kernel_event(logged or time + 1, 24, 32, body, **header)

    def stack_key(self, time, pid, tid, key, is_kernel=False, logged=None):
        self.kernel_event(
            logged or time + 1, 24, 37 if is_kernel else 38, self.pack("QIIP", ZERO + time, pid, tid, key)
        )

    def define(self, time, key, addresses, is_rundown=False):
        self.kernel_event(time, 24, 36 if is_rundown else 35, self.pack(f"P{len(addresses)}P", key, *addresses))

    def walked(self, time, pid, tid, addresses, flags=0):
        """A sample and its stack, leaf first."""
        self.sample(time, tid, addresses[0], flags)
        self.stack(time, pid, tid, addresses)

    def buffers(self, size=4096, compressed=False, flags=0):
        """Processor by processor, so that they are not in order of time."""
        for cpu, events in sorted(self.events.items()):
            body = bytearray()
            for _, event in sorted(events, key=lambda timed: timed[0]):
                if body and 72 + len(body) + len(event) > size:
                    yield buffer(bytes(body), cpu, size, compressed, flags)
                    body.clear()
                body += event
            yield buffer(bytes(body), cpu, size, compressed, flags)

    def header(self, buffers, clock=1, frequency=10**7, megahertz=3000, lost_events=0, lost_buffers=0, mode=1):
        body = struct.pack("<I4BIIQII", 4096, 10, 0, 1, 5, 26100, 8, 1, 156250, 0)
        body += self.pack("6IPP", mode, buffers, 1, self.pointer_size, lost_events, megahertz, 0, 0) + bytes(176)
        body += struct.pack("<QQQII", 1, frequency, 1, clock, lost_buffers) + wide("NT Kernel Logger") + wide("a.etl")
        event = self._kernel_event(0, 0, 0, body, header=32)
        return buffer(event + bytes(-len(event) % 8), 0, 512, kind=4)

    def file(self, size=4096, compressed=False, flags=0, **header):
        buffers = list(self.buffers(size, compressed, flags))
        return self.header(1 + len(buffers), **header) + b"".join(buffers)


def buffer(events, cpu=0, size=4096, compressed=False, flags=0, filled=None, kind=0):
    body = lz77(events) if compressed else events.ljust(size - 72, b"\xff")
    filled, flags = filled or 72 + len(events), flags | 0x20 | (0x40 if compressed else 0)
    return struct.pack("<III28xHHIIHH16x", 72 + len(body), filled, filled, cpu, 1, 3, filled, flags, kind) + body


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def lz77(data):
    """Plain LZ77 of MS-XCA."""
    packed, flags_at, flags, nibble_at = bytearray(4), 0, "", None
    for item in _items(data):
        if isinstance(item, int):
            packed.append(item)
        else:
            distance, length = item
            packed += struct.pack("<H", (distance - 1) << 3 | min(length - 3, 7))
            if length >= 10 and nibble_at is None:
                nibble_at = len(packed)
                packed.append(min(length - 10, 15))
            elif length >= 10:
                packed[nibble_at] |= min(length - 10, 15) << 4
                nibble_at = None
            if length - 3 > 0xFFFF:
                packed += struct.pack("<BHI", 255, 0, length - 3)
            elif length >= 25 + 255:
                packed += struct.pack("<BH", 255, length - 3)
            elif length >= 25:
                packed.append(length - 25)
        flags += "0" if isinstance(item, int) else "1"
        if len(flags) == 32:
            struct.pack_into("<I", packed, flags_at, int(flags, 2))
            flags_at, flags = len(packed), ""
            packed += bytes(4)
    struct.pack_into("<I", packed, flags_at, int(flags.ljust(32, "1"), 2))
    return bytes(packed)


def _items(data):
    """Literal bytes, and matches as a distance and a length."""
    at, last_seen = 0, {}
    while at < len(data):
        start, last_seen[data[at : at + 3]] = last_seen.get(data[at : at + 3]), at
        length = 0
        if start is not None and at - start <= 8192:
            while at + length < len(data) and data[start + length] == data[at + length]:
                length += 1
        yield (at - start, length) if length >= 3 else data[at]
        at += length if length >= 3 else 1
