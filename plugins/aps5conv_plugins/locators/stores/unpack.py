"""Compressed entries, which `symstore /compress` writes as a cabinet or as a ZIP archive."""

import io
import zipfile
import zlib
from typing import IO

from aps5conv.api import MODULE_BYTES, Error

_CHUNK = 1 << 18


def unpacked(data: bytes) -> bytes:
    """The one file in an archive. Anything else is returned as it is, for the gate to judge."""
    if data.startswith(b"MSCF"):
        from aps5conv_plugins.locators.stores.cabinet import unpack_cabinet

        return unpack_cabinet(data, MODULE_BYTES)
    if data.startswith(b"PK\x03\x04"):
        return _unzip(data)
    if data.startswith((b"SZDD", b"KWAJ")):
        raise Error(
            f"it is in compress.exe's {data[:4].decode()} format, which aps5conv does not unpack",
            "unpack it with expand.exe into a folder in --libs",
        )
    return data


def read_within(stream: IO[bytes] | io.BufferedIOBase, limit: int) -> bytes:
    """All of a stream whose length is unknown, or Error."""
    gathered = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        if gathered.tell() + len(chunk) > limit:
            raise Error(f"its content is larger than the limit of {limit:,} bytes")
        gathered.write(chunk)
    return gathered.getvalue()


def _unzip(data: bytes) -> bytes:
    unzip_it = "unpack it into a folder in --libs"
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if len(members) != 1:
                raise Error("the ZIP archive does not hold exactly one file", unzip_it)
            # zipfile does not bound what one read unpacks with the other methods.
            if (method := members[0].compress_type) not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Error(f"the ZIP archive uses method {method}, and aps5conv unpacks only Deflate", unzip_it)
            with archive.open(members[0]) as member:
                return read_within(member, MODULE_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError):
        raise Error("the ZIP archive is damaged or encrypted", "add the file to the store again") from None
