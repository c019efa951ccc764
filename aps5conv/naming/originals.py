"""Whether an ELF file is the one that AnyPS5's relinker made a guest image from.

The relinker keeps every address, less a constant, and patches a few instructions. So the code must be as long and all
but equal, with no stretch that is mostly different: that would be a function that moved. The jumps into the relinker's
stubs can be told for what they are, and do not count against a file.

On Linux it adds segments of its own above the game's, and drops one that has no permissions, or gives it all of them.
"""

import re
from collections.abc import Iterator, Sequence

from aps5conv.naming.binary import Binary, Section

_PAGE, _CONSOLES_PAGE = 0x1000, 0x4000
_STRETCH = 64
_MOST_PATCHED, _PATCHES_OF_ANY_IMAGE = 0.02, 16
# `jmp OFFSET`, and `nop` for the rest of the instruction that it replaces. The look-ahead finds overlapping ones too.
_JUMP = re.compile(rb"\xe9(?=(....)(\x90*))", re.S)
_JUMP_BYTES = 5
OTHER_BUILD_ID = "it has another build id, and its code differs a little"


def guest_segments(image: Binary) -> Sequence[Section]:
    """The ELF segments in a guest image. Empty for any other binary."""
    if image.format == "pe":
        return [section for section in image.sections if section.name.startswith(".elf")]
    has_section_headers = any(section.name for section in image.sections)
    return [] if has_section_headers else image.segments


def could_span(image: Binary, size: int) -> bool:
    """Whether an ELF file of this loaded size could be the original. On Windows, segments grow to whole pages."""
    segments = guest_segments(image)
    end = min(segment.rva for segment in segments) + size
    if image.format == "elf" and any(0 <= segment.rva - end < _CONSOLES_PAGE + _PAGE for segment in segments):
        return True
    return 0 <= max(segment.end for segment in segments) - end < 2 * _PAGE


def bias(image: Binary, original: Binary) -> int:
    """What to add to the original's addresses for the image's."""
    loaded = original.segments or [section for section in original.sections if section.size]  # For mold's debug files.
    return _first_page(guest_segments(image)) - _first_page(loaded)


def difference(image: Binary, original: Binary) -> str | None:
    """How their code differs, if by more than the relinker's patches."""
    shift = bias(image, original)
    code = [segment for segment in original.segments if segment.is_code]
    in_image = _code_of_the_game(image, original, shift)
    size = sum(segment.size for segment in code)
    if not code or any(segment.offset + segment.size > len(original.data) for segment in code):
        return "its code is not all in the file"
    if _page_ranges(in_image, 0) != _page_ranges(code, shift):
        return "its code has another size"
    if image.format == "elf" and not _has_its_segments(image, original, shift):
        return "its segments have other sizes"
    patched = 0
    for address, old, new in _differing_pages(image, original, shift):
        new = _without_jumps_to_stubs(new, old, address + shift, image, in_image)
        if new == old:
            continue
        for at in range(0, len(old), _STRETCH):
            differing = _count_differing(old[at : at + _STRETCH], new[at : at + _STRETCH])
            if differing > _STRETCH // 2:
                return f"its code differs at {address + at:#x}"
            patched += differing
    if patched > max(_PATCHES_OF_ANY_IMAGE, _MOST_PATCHED * size):
        return f"{patched:,} bytes of its code differ"
    if patched and has_another_build_id(image, original):  # Then they need not be the relinker's.
        return OTHER_BUILD_ID
    return None


def patched_bytes(image: Binary, original: Binary) -> int:
    return sum(_count_differing(old, new) for _, old, new in _differing_pages(image, original, bias(image, original)))


def has_another_build_id(image: Binary, original: Binary) -> bool:
    """The image may lack the header that points to the note, so its place is looked at. Zeros there say nothing."""
    if not original.build_id:
        return False
    shift = bias(image, original)
    for segment in original.segments:
        offset = original.data.find(original.build_id, segment.offset, segment.offset + segment.file_size)
        if offset >= 0:
            found = _loaded(image, segment.rva + offset - segment.offset + shift, len(original.build_id))
            return any(found) and found != original.build_id
    return False


def _without_jumps_to_stubs(new: bytes, old: bytes, rva: int, image: Binary, games_code: Sequence[Section]) -> bytes:
    """A page of the image, with the original's bytes where it jumps to code that is not the game's."""
    restored = bytearray(new)
    for jump in _JUMP.finditer(new):
        start, end = jump.start(), jump.end(2)
        target = image.section_at(rva + start + _JUMP_BYTES + int.from_bytes(jump[1], "little", signed=True))
        if target and target.is_code and target not in games_code:
            restored[start:end] = old[start:end]
    return bytes(restored)


def _code_of_the_game(image: Binary, original: Binary, shift: int) -> list[Section]:
    code = [segment for segment in guest_segments(image) if segment.is_code]
    if image.format == "pe":
        return code
    end = max(segment.end for segment in original.segments)
    data = {segment.rva for segment in original.segments if not segment.is_code}
    return [segment for segment in code if segment.rva - shift < end and segment.rva - shift not in data]


def _has_its_segments(image: Binary, original: Binary, shift: int) -> bool:
    """On Linux the relinker keeps them to the byte."""
    places = {(segment.rva + shift, segment.size) for segment in original.segments}
    end = max(segment.end for segment in original.segments) + shift
    return all((segment.rva, segment.size) in places for segment in image.segments if segment.rva < end)


def _first_page(segments: Sequence[Section]) -> int:
    return min(segment.rva for segment in segments) // _PAGE * _PAGE


def _page_ranges(segments: Sequence[Section], shift: int) -> list[tuple[int, int]]:
    """The pages that they touch, as runs."""
    ranges: list[tuple[int, int]] = []
    for segment in sorted(segments, key=lambda segment: segment.rva):
        first, end = (segment.rva + shift) // _PAGE, (segment.end + shift + _PAGE - 1) // _PAGE
        if ranges and first <= ranges[-1][1]:
            first = ranges.pop()[0]
        ranges.append((first, end))
    return ranges


def _differing_pages(image: Binary, original: Binary, shift: int) -> Iterator[tuple[int, bytes, bytes]]:
    """For each page of code that differs: its address and its bytes in the original, and its bytes in the image."""
    for segment in (segment for segment in original.segments if segment.is_code):
        for page in range(segment.rva // _PAGE * _PAGE, segment.end, _PAGE):
            start, end = max(page, segment.rva), min(page + _PAGE, segment.end)
            offset = segment.offset + start - segment.rva
            old, new = original.data[offset : offset + end - start], _loaded(image, start + shift, end - start)
            if old != new:
                yield start, old, new


def _count_differing(old: bytes, new: bytes) -> int:
    if old == new:
        return 0
    zero_where_equal = (int.from_bytes(old) ^ int.from_bytes(new)).to_bytes(len(old))  # Ten times as fast as a loop.
    return len(old) - zero_where_equal.count(0)


def _loaded(image: Binary, rva: int, size: int) -> bytes:
    """The bytes as they are in memory: zeros where the file has none."""
    section = image.section_at(rva)
    stored = min(size, section.rva + section.file_size - rva) if section else 0
    if section is None or stored <= 0:
        return bytes(size)
    offset = section.offset + rva - section.rva
    return image.data[offset : offset + stored].ljust(size, b"\0")
