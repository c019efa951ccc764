"""Function bounds from DWARF unwind data.

Only the address range of each entry is decoded. pyelftools would decode every instruction, and cannot find this
data inside a PE file.
"""

import struct
from collections.abc import Iterator, Sequence

from aps5conv.api import Binary, Bounds, Context, Error, Section, nearest_indexes

_FIXED_SIZE = {0x0: "<Q", 0x2: "<H", 0x3: "<I", 0x4: "<Q", 0xA: "<h", 0xB: "<i", 0xC: "<q"}
_ULEB, _U32, _U64, _SLEB = 0x1, 0x3, 0x4, 0x9
_ABSOLUTE, _PC_RELATIVE, _DATA_RELATIVE = 0x00, 0x10, 0x30
_OMITTED = 0xFF
_USUAL_TABLE = _DATA_RELATIVE | 0xB
_USUAL_ENCODING = _PC_RELATIVE | 0xB
_USUAL_FDE = struct.Struct("<IIii")  # Its length, the way back to its CIE, and its code's start and size.
_64_BIT_LENGTH = 0xFFFFFFFF
_TRIMMED_ZEROS = 64


class _Cursor:
    """Reads one section. Positions are RVAs."""

    def __init__(self, binary: Binary, section: Section) -> None:
        self.section = section
        self.position = section.rva
        self._image_base = binary.image_base
        self._data = binary.view(section)
        # Guest images leave out a section's trailing zeros, which may be the end of the last entry.
        self.end = section.rva + len(self._data) + min(_TRIMMED_ZEROS, max(0, section.size - section.file_size))

    def take(self, size: int) -> bytes:
        start = self.position - self.section.rva
        if start < 0 or self.position + size > self.end:
            raise Error(f"the unwind data runs out of its section at {self.position:#x}")
        self.position += size
        return self._data[start : start + size].tobytes().ljust(size, b"\0")

    def peek(self, record: struct.Struct, rva: int) -> tuple[int, ...] | None:
        """None unless the file holds all of it."""
        start = rva - self.section.rva
        return record.unpack_from(self._data, start) if 0 <= start <= len(self._data) - record.size else None

    def number(self, encoding: int) -> int:
        form = encoding & 0xF
        if form in _FIXED_SIZE:
            return int(struct.unpack(_FIXED_SIZE[form], self.take(struct.calcsize(_FIXED_SIZE[form])))[0])
        if form in (_ULEB, _SLEB):
            value = 0
            for shift in range(0, 70, 7):
                (byte,) = self.take(1)
                value |= (byte & 0x7F) << shift
                if byte < 0x80:
                    is_negative = form == _SLEB and byte & 0x40
                    return value - (1 << (shift + 7)) if is_negative else value
        raise Error(f"the unwind data has a malformed number at {self.position:#x}")

    def pointer(self, encoding: int, data_base: int | None = None) -> int:
        bases = {_ABSOLUTE: -self._image_base, _PC_RELATIVE: self.position, _DATA_RELATIVE: data_base}
        base = bases.get(encoding & 0xF0)
        if base is None:
            raise Error(f"the unwind data uses the unknown pointer encoding {encoding:#x}")
        return base + self.number(encoding)

    def text(self, longest: int) -> str:
        """Up to a zero byte."""
        letters = b""
        while len(letters) < longest and (letter := self.take(1)) != b"\0":
            letters += letter
        return letters.decode("latin-1")


class _Entries:
    """The CIEs and FDEs in one section."""

    def __init__(self, binary: Binary, rva: int) -> None:
        self._binary = binary
        self._cursor = _cursor_at(binary, rva)
        self._encodings: dict[int, int] = {}

    def walk(self, rva: int, *, stop_at_terminator: bool) -> Iterator[Bounds]:
        while rva + 4 <= self._cursor.end:
            found, following = self.read(rva)
            if found:
                yield found
            elif following == rva + 4 and stop_at_terminator:
                return
            rva = following

    def read(self, rva: int) -> tuple[Bounds | None, int]:
        """The bounds, if the entry here is an FDE for code in the image, and where the next entry is."""
        cursor = self._cursor
        if fields := cursor.peek(_USUAL_FDE, rva):  # Nearly all are such, and this is twice as fast.
            length, back_to_cie, offset, size = fields
            is_usual = back_to_cie and self._encodings.get(rva + 4 - back_to_cie) == _USUAL_ENCODING
            if is_usual and 0 < length <= cursor.section.end - rva - 4:
                return self._in_image(rva + 8 + offset, size, rva + 8), rva + 4 + length
        following = self._enter(rva)
        if following == cursor.position or not (back_to_cie := cursor.number(_U32)):
            return None, following
        position = cursor.position
        encoding = self._encoding(position - 4 - back_to_cie)
        cursor.position = position
        return self._in_image(cursor.pointer(encoding), cursor.number(encoding), position), following

    def _in_image(self, start: int, size: int, position: int) -> Bounds | None:
        # Linkers leave entries for code that they discarded, pointing nowhere or at themselves.
        section = self._binary.section_at(start) if start != position else None
        return Bounds(start, start + size) if section and 0 < size <= section.end - start else None

    def _enter(self, rva: int) -> int:
        self._cursor.position = rva
        length = self._cursor.number(_U32)
        length = self._cursor.number(_U64) if length == _64_BIT_LENGTH else length
        if self._cursor.position + length > self._cursor.section.end:
            raise Error(f"the unwind entry at {rva:#x} is longer than its section")
        return self._cursor.position + length

    def _encoding(self, cie: int) -> int:
        """How the FDEs of this CIE write their addresses."""
        if cie not in self._encodings:
            cursor = self._cursor
            self._enter(cie)
            marker, version = cursor.number(_U32), cursor.take(1)[0]
            if marker or version not in (1, 3):
                raise Error(f"an unwind entry points to {cie:#x}, where there is no CIE")
            augmentation = cursor.text(longest=16)
            for form in (_ULEB, _SLEB):  # The alignments of code and data.
                cursor.number(form)
            if version == 3:  # The return address's register.
                cursor.number(_ULEB)
            else:
                cursor.take(1)
            self._encodings[cie] = self._read_augmentation(augmentation)
        return self._encodings[cie]

    def _read_augmentation(self, letters: str) -> int:
        cursor = self._cursor
        for letter in letters:
            if letter == "R":
                return cursor.take(1)[0]
            if letter == "z":
                cursor.number(_ULEB)
            elif letter == "P":
                cursor.number(cursor.take(1)[0])
            elif letter == "L":
                cursor.take(1)
            elif letter not in "SBG":
                raise Error(f"a CIE has the unknown augmentation {letters!r}")
        return _ABSOLUTE


def bounds(binary: Binary, addresses: Sequence[int], context: Context) -> Iterator[Bounds]:
    meta, section = binary.section_named(".ehmeta"), binary.section_named(".ehfram", ".eh_fram", ".eh_frame")
    if meta and (guest_header := int.from_bytes(binary.read(meta.rva, 4), "little")):
        yield from _through_header(binary, guest_header, addresses)
    if "eh_frame_hdr" in binary.tables:
        yield from _through_header(binary, binary.tables["eh_frame_hdr"].rva, addresses)
    elif section and section.size:
        yield from _Entries(binary, section.rva).walk(section.rva, stop_at_terminator=False)


def _through_header(binary: Binary, header: int, addresses: Sequence[int]) -> Iterator[Bounds]:
    """With the sorted table in `.eh_frame_hdr`, only the entries that were sampled need decoding."""
    cursor = _cursor_at(binary, header)
    version, pointer_encoding, count_encoding, table_encoding = cursor.take(4)
    if version != 1:
        raise Error(f"there is no .eh_frame_hdr at {header:#x}")
    first_entry = cursor.pointer(pointer_encoding, header)
    entries = _Entries(binary, first_entry)
    if count_encoding == _OMITTED or table_encoding != _USUAL_TABLE:
        yield from entries.walk(first_entry, stop_at_terminator=True)
        return
    table = sorted(struct.iter_unpack("<ii", cursor.take(8 * max(0, cursor.number(count_encoding)))))
    for index in nearest_indexes([header + start for start, _ in table], addresses):
        found, _ = entries.read(header + table[index][1])
        if found and found.start != header + table[index][0]:
            raise Error(f".eh_frame_hdr and .eh_frame disagree about the function at {found.start:#x}")
        if found:
            yield found


def _cursor_at(binary: Binary, rva: int) -> _Cursor:
    section = binary.section_at(rva)
    if section is None:
        raise Error(f"the unwind data at {rva:#x} lies outside the image")
    cursor = _Cursor(binary, section)
    cursor.position = rva
    return cursor
