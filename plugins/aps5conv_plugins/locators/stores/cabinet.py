"""A cabinet that holds one file, as a store's compressed entry does.

cabarchive unpacks everything at once and has no limit, so the sizes are read from the headers first.
"""

import struct
from typing import NamedTuple

import cabarchive

from aps5conv.api import Error
from aps5conv_plugins.locators.stores.expand import expand

_HEADER = struct.Struct("<26xHHH4x")  # The numbers of folders and files, and the flags
_FIRST_FILE, _FILE_SIZE = struct.Struct("<16xI"), struct.Struct("<I")
_BYTES_BEFORE_THE_NAME = 16
_RESERVE = struct.Struct("<HxB")  # The spare bytes in the header, and in each block
_FOLDER = struct.Struct("<IHH")  # The first block's offset, the number of blocks, and the method
_BLOCK = struct.Struct("<4xHH")  # Its size when packed, and unpacked
_PART_OF_A_SET, _HAS_RESERVE = 0b011, 0b100
_METHOD_MASK = 0xF
_STORED, _MSZIP = 0, 1
_OTHER_METHODS = {2: "Quantum", 3: "LZX"}
_UNPACK_IT = "unpack it with expand.exe or cabextract into a folder in --libs"


class _Folder(NamedTuple):
    method: int
    unpacked_size: int


def unpack_cabinet(data: bytes, limit: int) -> bytes:
    try:
        folder = _only_folder(data)
        if folder.unpacked_size > limit:
            raise Error(f"the cabinet unpacks to more than the limit of {limit >> 20} MiB")
        if folder.method not in (_STORED, _MSZIP):
            return expand(data, _OTHER_METHODS.get(folder.method, f"method {folder.method}"))
        (file,) = cabarchive.CabArchive(_with_a_plain_name(data)).values()
    except (cabarchive.CorruptionError, cabarchive.NotSupportedError, struct.error, ValueError, IndexError):
        raise Error("the cabinet is damaged", "add the file to the store again") from None
    return file.buf or b""


def _with_a_plain_name(data: bytes) -> bytes:
    """The file's name may be in the writer's code page, and cabarchive takes only UTF-8. No checksum covers it."""
    (first_file,) = _FIRST_FILE.unpack_from(data)
    start = first_file + _BYTES_BEFORE_THE_NAME
    end = data.index(b"\0", start)
    return data if data[start:end].isascii() else data[:start] + b"_" * (end - start) + data[end:]


def _only_folder(data: bytes) -> _Folder:
    folders, files, flags = _HEADER.unpack_from(data)
    if flags & _PART_OF_A_SET:
        raise Error("the cabinet is only one part of a set", "add the file to the store uncompressed")
    if (folders, files) != (1, 1):
        raise Error("the cabinet does not hold exactly one file", _UNPACK_IT)
    offset, spare_in_block = _HEADER.size, 0
    if flags & _HAS_RESERVE:
        spare_in_header, spare_in_block = _RESERVE.unpack_from(data, offset)
        offset += _RESERVE.size + spare_in_header
    offset, blocks, method = _FOLDER.unpack_from(data, offset)
    total = 0
    for _ in range(blocks):
        packed, unpacked = _BLOCK.unpack_from(data, offset)
        offset += _BLOCK.size + spare_in_block + packed
        total += unpacked
    (first_file,) = _FIRST_FILE.unpack_from(data)
    (file_size,) = _FILE_SIZE.unpack_from(data, first_file)
    return _Folder(method & _METHOD_MASK, max(total, file_size))
