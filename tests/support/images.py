"""Builds small PE files, for layouts that the binaries in examples/ do not have."""

import struct

CODE, DATA = 0x60000020, 0x40000040
EXTERNAL, STATIC, LABEL = 2, 3, 6


def pe_file(sections, *, timestamp=1, directories=None, symbols=()):
    """`sections` are (name, RVA, size, bytes, flags); `symbols` are (name, section number, offset, class, type)."""
    size = -(-max(rva + size for _, rva, size, _, _ in sections) // 0x1000) * 0x1000
    strings, table, body = bytearray(4), b"", b""

    def long_name(name):
        strings.extend(name.encode() + b"\0")
        return len(strings) - len(name) - 1

    for name, rva, virtual_size, data, flags in sections:
        field = name.encode() if len(name) <= 8 else b"/%d" % long_name(name)
        table += struct.pack(
            "<8sIIII12xI", field, virtual_size, rva, len(data), 0x400 + len(body) if data else 0, flags
        )
        body += data + bytes(-len(data) % 0x200)
    records = b"".join(
        struct.pack("<IIIhHBB", 0, long_name(name), offset, section, kind, storage, 0)
        for name, section, offset, storage, kind in symbols
    )
    struct.pack_into("<I", strings, 0, len(strings))
    symbols_at = 0x400 + len(body) if len(strings) > 4 else 0
    head = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 0x40) + b"PE\0\0"
    head += struct.pack("<HHIIIHH", 0x8664, len(sections), timestamp, symbols_at, len(symbols), 240, 0x2022)
    head += struct.pack("<H22xQII16xII44xI", 0x20B, 0x180000000, 0x1000, 0x200, size, 0x400, 16)
    head += b"".join(struct.pack("<II", *(directories or {}).get(index, (0, 0))) for index in range(16))
    return (head + table).ljust(0x400, b"\0") + body + (records + strings if symbols_at else b"")


def marked_as_stripped(pdb):
    """The PDB with the flag that /PDBSTRIPPED sets in the DBI stream's header."""
    marked = bytearray(pdb)
    marked[pdb.index(struct.pack("<iI", -1, 19990903)) + 56] |= 2
    return bytes(marked)


def record_for(name, image):
    header = struct.unpack_from("<I", image, 0x3C)[0]
    timestamp, size = struct.unpack_from("<8xI68xI", image, header)
    return f"# module {name} {size:#x} {timestamp:#x}\n"


def export_table(rva, exports, own_name="m.dll"):
    """`exports` maps names to RVAs."""
    count = len(exports)
    names_at = rva + 40 + 10 * count
    texts, pointers = own_name.encode() + b"\0", []
    for name in exports:
        pointers.append(names_at + len(texts))
        texts += name.encode() + b"\0"
    head = struct.pack("<12x7I", names_at, 1, count, count, rva + 40, rva + 40 + 4 * count, rva + 40 + 8 * count)
    return head + struct.pack(f"<{2 * count}I{count}H", *exports.values(), *pointers, *range(count)) + texts


def wrap_elf(elf, *, bias=0x1000, unwind=".ehmeta", exports=None):
    """An ELF file's segments as sections `.elf0`, `.elf1`..., the way AnyPS5 wraps guest code.

    With another name for `unwind`, the `.eh_frame` is a section of that name instead, as in a host module.
    """
    offset, count = struct.unpack_from("<32xQ16xH", elf)
    segments = [struct.unpack_from("<IIQQ8xQQ", elf, offset + 56 * index) for index in range(count)]
    header = next(address for kind, _, _, address, _, _ in segments if kind == 0x6474E550)
    sections = []
    for kind, flags, start, address, file_size, size in segments:
        if kind == 1:
            data = elf[start : start + file_size].rstrip(b"\0")
            size += -(address + size) % 0x1000  # To the end of its page.
            sections.append((f".elf{len(sections)}", bias + address, size, data, CODE if flags & 1 else DATA))
    if unwind == ".ehmeta":
        after = (sections[-1][1] + sections[-1][2] + 0xFFF) & ~0xFFF
        sections.append((".ehmeta", after, 4, struct.pack("<I", bias + header), DATA))
    else:
        start = end = header + 4 + struct.unpack_from("<i", elf, header + 4)[0]
        while length := struct.unpack_from("<I", elf, end)[0]:
            end += 4 + length
        sections[2] = (unwind, bias + start, end + 4 - start, elf[start : end + 4], DATA)
    directories = {}
    if exports:
        after = (sections[-1][1] + sections[-1][2] + 0xFFF) & ~0xFFF
        table = export_table(after, exports)
        sections.append((".edata", after, len(table), table, DATA))
        directories[0] = (after, len(table))
    return pe_file(sections, timestamp=0, directories=directories)


def without_timestamp(image):
    """A PE file as a reproducible build has it."""
    field = struct.unpack_from("<I", image, 0x3C)[0] + 8
    return image[:field] + bytes(4) + image[field + 4 :]


def without_section_headers(elf):
    """An ELF file as AnyPS5's relinker leaves it on Linux."""
    return elf[:40] + bytes(8) + elf[48:58] + bytes(6) + elf[64:]


def as_molds_debug_file(elf):
    """As --separate-debug-file writes it: with blank program headers, and sections of code that hold no bytes."""
    segments_at, sections_at, segments, sections = struct.unpack_from("<32xQQ8xH2xH", elf)
    executable, no_bits = 4, 8
    file = bytearray(elf)
    file[segments_at : segments_at + 56 * segments] = bytes(56 * segments)
    for row in range(sections_at, sections_at + 64 * sections, 64):
        if file[row + 8] & executable:
            struct.pack_into("<I", file, row + 4, no_bits)
    return bytes(file)


def relinked_for_linux(elf, *, is_a_program):
    """The image and its loaded size. It gains a segment with all permissions, which holds the program headers.

    A program also gains a read-only one above that, and sections that cover only the first.
    """
    row = struct.Struct("<IIQQQQQQ")
    table_at, count = struct.unpack_from("<32xQ16xH", elf)
    segments = [row.unpack_from(elf, table_at + row.size * index) for index in range(count)]
    end = max(address + size for kind, _, _, address, _, _, size, _ in segments if kind == 1)
    offset, address = (-(-number // 0x4000) * 0x4000 for number in (len(elf), end))
    segments.append((1, 7, offset, address, address, 0x1000, 0x1000, 0x4000))
    if is_a_program:
        segments.append((1, 4, 0, address + 0x4000, address + 0x4000, 64, 64, 0x4000))
    image = bytearray(without_section_headers(elf).ljust(offset + 0x100, b"\0"))
    struct.pack_into("<Q", image, 32, len(image))
    struct.pack_into("<H", image, 56, len(segments))
    image = (image + b"".join(row.pack(*segment) for segment in segments)).ljust(offset + 0x1000, b"\0")
    if is_a_program:
        names, names_at = b"\0.shstrtab\0.dynstr\0.dynsym\0.dynamic\0.text\0", len(image)
        image += names
        struct.pack_into("<Q", image, 40, len(image))
        struct.pack_into("<HHH", image, 58, 64, 6, 1)
        image += bytes(64) + struct.pack("<IIQQQQI20x", 1, 3, 0, 0, names_at, len(names), 0)
        added = [(b".dynstr", 3, 2), (b".dynsym", 11, 2), (b".dynamic", 6, 3), (b".text", 1, 6)]
        for index, (name, kind, flags) in enumerate(added):
            at = 24 * index
            image += struct.pack("<IIQQQQI20x", names.index(name), kind, flags, address + at, offset + at, 24, 2)
    return bytes(image), max(segment[3] + segment[6] for segment in segments)


def at_base(elf, base):
    """With its segments moved up, as the relinker moves a Linux program's."""
    table_at, count = struct.unpack_from("<32xQ16xH", elf)
    image = bytearray(elf)
    for field in range(table_at + 16, table_at + 16 + 56 * count, 56):
        struct.pack_into("<Q", image, field, struct.unpack_from("<Q", image, field)[0] + base)
    return bytes(image)
