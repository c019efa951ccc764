"""The names of inlined functions, which a PDB keeps apart from their scopes and classes."""

import re
import struct
from functools import cached_property

from purepdb import PDB

from aps5conv.api import c_string

_TYPES_STREAM, _IDS_STREAM = 2, 4
_STREAM_HEADER = struct.Struct("<4xIIII")  # Its size, the records' first index and their end, and their size.
_RECORD_HEADER = struct.Struct("<HH")  # The size of all that follows the size, and the kind.

_FUNCTION, _METHOD, _STRING = 0x1601, 0x1602, 0x1605
_FUNCTION_FIELDS = struct.Struct("<I4x")  # Its scope or class, and its type.
_WHOLE_STRING = bytes(4)  # Any other begins with a list of its earlier parts.
_ANONYMOUS = re.compile(r"\?A0x[0-9a-f]+|`anonymous-namespace'")
# In each kind of class and union, where its size lies. Its name follows that.
_SIZE_AT = {0x1504: 16, 0x1505: 16, 0x1519: 16, 0x1506: 8, 0x1608: 18, 0x1609: 18, 0x160B: 18, 0x160A: 10}
_ENUM, _ENUM_NAME_AT = 0x1507, 12  # Rust's may have methods.
# A number below 0x8000 is two bytes. Any other is one of these marks, and then so many bytes.
_BYTES_AFTER_MARK = {0x8000: 1, 0x8001: 2, 0x8002: 2, 0x8003: 4, 0x8004: 4, 0x8009: 8, 0x800A: 8}


class Inlinees:
    def __init__(self, pdb: PDB) -> None:
        self._pdb = pdb
        self._names: dict[int, str] = {}

    def name_of(self, index: int) -> str:
        """Such as `ns::Class::method`. Empty if it is not known in full, as after some incremental links."""
        if index not in self._names:
            self._names[index] = self._read_name(index)
        return self._names[index]

    @cached_property
    def _ids(self) -> "_Records":
        return _Records(self._pdb.msf.read_stream(_IDS_STREAM))

    @cached_property
    def _types(self) -> "_Records":
        return _Records(self._pdb.msf.read_stream(_TYPES_STREAM))

    def _read_name(self, index: int) -> str:
        kind, fields = self._ids.at(index)
        if kind not in (_FUNCTION, _METHOD):
            return ""
        (parent,) = _FUNCTION_FIELDS.unpack_from(fields)
        own = c_string(fields, _FUNCTION_FIELDS.size)
        if not parent:
            return own
        scope = self._scope(parent) if kind == _FUNCTION else self._class(parent)
        scope = _ANONYMOUS.sub("`anonymous namespace'", scope)  # As a called function has it.
        return f"{scope}::{own}" if scope else ""

    def _scope(self, index: int) -> str:
        kind, fields = self._ids.at(index)
        return c_string(fields, len(_WHOLE_STRING)) if kind == _STRING and fields.startswith(_WHOLE_STRING) else ""

    def _class(self, index: int) -> str:
        kind, fields = self._types.at(index)
        if kind == _ENUM:
            return c_string(fields, _ENUM_NAME_AT)
        if kind not in _SIZE_AT:
            return ""
        (mark,) = struct.unpack_from("<H", fields, _SIZE_AT[kind])
        return c_string(fields, _SIZE_AT[kind] + 2 + _BYTES_AFTER_MARK.get(mark, 0))


class _Records:
    """A stream of records that are known by their number. There may be millions, so only their starts are listed."""

    def __init__(self, stream: bytes) -> None:
        self._stream = stream
        position, self._first, after_last, size = _STREAM_HEADER.unpack_from(stream)
        self._starts = []
        end = position + size
        while position < end:
            self._starts.append(position)
            position += 2 + (stream[position] | stream[position + 1] << 8)
        if position != end or len(self._starts) != after_last - self._first:
            raise ValueError("these are not the records that the header counts")

    def at(self, index: int) -> tuple[int | None, bytes]:
        """Its kind and its fields."""
        if not 0 <= index - self._first < len(self._starts):
            return None, b""
        start = self._starts[index - self._first]
        size, kind = _RECORD_HEADER.unpack_from(self._stream, start)
        return kind, self._stream[start + _RECORD_HEADER.size : start + 2 + size]
