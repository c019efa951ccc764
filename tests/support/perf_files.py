"""Writes perf.data files, from the kernel's description of the format, with what a real run does not show on demand."""

import struct

KERNEL_MARKER, USER_MARKER = 2**64 - 128, 2**64 - 512
IN_KERNEL, IN_USER, IS_EXEC = 1, 2, 1 << 13
END_OF_ROUND = struct.pack("<IHH", 68, 0, 8)
_IP_TID_TIME_AND_CHAIN, _FREQUENCY_AND_IDS = 0b100111, 1 << 10 | 1 << 18


def record(kind, body, misc=IN_USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def _text(text):
    data = text.encode()
    return data.ljust(len(data) // 8 * 8 + 8, b"\0")


def _stamp(ms, pid, tid):
    return struct.pack("<iiQ", pid, tid, round(ms * 1e6))


def sample(ms, pid, *leaf_first, tid=None, in_kernel=()):
    chain = [KERNEL_MARKER, *in_kernel, USER_MARKER, *leaf_first] if in_kernel else [USER_MARKER, *leaf_first]
    body = (
        struct.pack("<Q", chain[1])
        + _stamp(ms, pid, tid or pid)
        + struct.pack(f"<{len(chain) + 1}Q", len(chain), *chain)
    )
    return record(9, body, IN_KERNEL if in_kernel else IN_USER)


def mapping(ms, pid, start, size, path, offset=0, protection=5):
    body = struct.pack("<iiQQQ24xII", pid, pid, start, size, offset, protection, 2) + _text(path)
    return record(10, body + _stamp(ms, pid, pid))


def kernel_mapping(start, size, path, offset=0):
    return record(1, struct.pack("<iiQQQ", -1, 0, start, size, offset) + _text(path) + _stamp(0, 0, 0), IN_KERNEL)


def name(ms, pid, text, tid=None, *, is_exec=False):
    body = struct.pack("<ii", pid, tid or pid) + _text(text) + _stamp(ms, pid, tid or pid)
    return record(3, body, IS_EXEC if is_exec else 0)


def fork(ms, pid, parent, tid=None):
    return record(7, struct.pack("<iiiiQ", pid, parent, tid or pid, parent, 0) + _stamp(ms, pid, tid or pid), 0)


def lost(count):
    return record(2, struct.pack("<QQ", 0, count) + _stamp(0, 0, 0))


def attributes(fields=_IP_TID_TIME_AND_CHAIN, flags=_FREQUENCY_AND_IDS, branches=0):
    """cpu-clock, a thousand times a second."""
    return struct.pack("<IIQQQQQ24xQ48x", 1, 128, 0, 1000, fields, 0, flags, branches)


def perf_file(*records, build_ids=None, event=None, features=()):
    entry, data = (event or attributes()) + struct.pack("<QQ", 0, 0), b"".join(records)
    sections = dict.fromkeys(features, b"")
    if build_ids:
        sections[2] = b"".join(
            record(
                0, struct.pack("<i20sB3x", -1, bytes.fromhex(digits), len(digits) // 2) + _text(path), IN_USER | 1 << 15
            )
            for path, digits in build_ids.items()
        )
    flags = sum(1 << feature for feature in sections).to_bytes(32, "little")
    header = (
        struct.pack("<8s8Q", b"PERFILE2", 104, len(entry), 104, len(entry), 104 + len(entry), len(data), 0, 0) + flags
    )
    at, table = len(header + entry + data) + 16 * len(sections), b""
    for feature in sorted(sections):
        table += struct.pack("<QQ", at, len(sections[feature]))
        at += len(sections[feature])
    return header + entry + data + table + b"".join(sections[feature] for feature in sorted(sections))
