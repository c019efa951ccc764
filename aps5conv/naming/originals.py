"""Whether an ELF file is the one that AnyPS5's relinker made a guest image from.

The relinker keeps every address, less a constant, and patches a few instructions. So the code must be as long and all
but equal, with no stretch that is mostly different: that would be a function that moved.
"""

from collections.abc import Sequence

from aps5conv.naming.binary import Binary, Section

_PAGE = 4096
_STRETCH = 64
_MOST_PATCHED, _PATCHES_OF_ANY_IMAGE = 0.02, 16


def guest_segments(image: Binary) -> Sequence[Section]:
    """The ELF segments in a guest image. Empty for any other binary."""
    if image.format == "pe":
        return [section for section in image.sections if section.name.startswith(".elf")]
    has_section_headers = any(section.name for section in image.sections)
    return [] if has_section_headers else image.segments


def span(segments: Sequence[Section]) -> int:
    return max(segment.end for segment in segments) - min(segment.rva for segment in segments)


def bias(image: Binary, original: Binary) -> int:
    """What to add to the original's addresses for the image's."""
    return min(segment.rva for segment in guest_segments(image)) - min(segment.rva for segment in original.segments)


def difference(image: Binary, original: Binary) -> str | None:
    """How their code differs, if by more than the relinker's patches."""
    shift = bias(image, original)
    ours = [segment for segment in guest_segments(image) if segment.is_code]
    theirs = [segment for segment in original.segments if segment.is_code]
    if not ours or [(s.rva, s.size) for s in ours] != [(s.rva + shift, s.size) for s in theirs]:
        return "its code has another size"
    patched = 0
    for one, other in zip(ours, theirs, strict=True):
        size = max(one.file_size, other.file_size)
        new, old = image.contents(one).ljust(size, b"\0"), original.contents(other).ljust(size, b"\0")
        pages = (page for page in range(0, size, _PAGE) if new[page : page + _PAGE] != old[page : page + _PAGE])
        for start in (start for page in pages for start in range(page, min(page + _PAGE, size), _STRETCH)):
            pairs = zip(new[start : start + _STRETCH], old[start : start + _STRETCH], strict=True)
            differing = sum(a != b for a, b in pairs)
            patched += differing
            if differing > _STRETCH // 2:
                return f"its code differs at {other.rva + start:#x}"
    if patched > max(_PATCHES_OF_ANY_IMAGE, _MOST_PATCHED * sum(segment.size for segment in ours)):
        return f"{patched:,} bytes of its code differ"
    return None
