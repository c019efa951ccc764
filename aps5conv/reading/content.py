"""A capture's bytes: fetched, decompressed, and refused if they are plainly something else."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aps5conv.base import limits
from aps5conv.base.errors import Error, explain
from aps5conv.base.files import TooLargeError, read_file, read_stream

STANDARD_STREAM = Path("-")
GIVE_A_CAPTURE = "give a file that a sampler wrote, such as cpu.collapsed.txt"

GZIP = b"\x1f\x8b"
_BINARIES = {b"MZ": "a DLL or program", b"\x7fELF": "an ELF binary", b"Microsoft C/C++ MSF": "a PDB"}
_ARCHIVES = {
    b"PK\x03\x04": "a zip archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!": "a RAR archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
}


def display_path(path: Path) -> str:
    return "<stdin>" if path == STANDARD_STREAM else str(path)


def fetch(path: Path) -> bytes:
    """The bytes of a file or of standard input."""
    name = display_path(path)
    if os.path.isdir(path) and path != STANDARD_STREAM:
        raise Error("this is a folder", "give a file in it", path=name)
    with failures_explained(name):
        if path != STANDARD_STREAM:
            return read_file(path, limits.INPUT_BYTES)
        if sys.stdin is None or not isinstance(sys.stdin.buffer, io.BufferedIOBase):
            raise Error("there is no standard input", GIVE_A_CAPTURE)
        return read_stream(sys.stdin.buffer, limits.INPUT_BYTES)


@contextmanager
def failures_explained(name: str) -> Iterator[None]:
    """Around the reading of a capture."""
    try:
        yield
    except TooLargeError as failure:
        raise Error(f"the input is {explain(failure)}", "sample a shorter run", path=name) from None
    except FileNotFoundError:
        raise Error("no such file", "check the path", path=name) from None
    except OSError as failure:
        raise Error(f"cannot read it: {explain(failure)}", "check the path and its permissions", path=name) from None


def decompress(data: bytes, name: str) -> tuple[bytes, bool]:
    """The data without its gzip wrapping, if any, and whether the wrapping was whole."""
    if not data.startswith(GZIP):
        return data, True
    import gzip
    import zlib

    plain = io.BytesIO()
    try:
        return read_stream(gzip.GzipFile(fileobj=io.BytesIO(data)), limits.INPUT_BYTES, plain), True
    except EOFError:
        return plain.getvalue(), False
    except TooLargeError as failure:
        raise Error(f"the decompressed input is {explain(failure)}", "sample a shorter run", path=name) from None
    except (OSError, zlib.error) as failure:
        raise Error(f"the gzip data is damaged ({explain(failure)})", "copy the file again", path=name) from None


def binary_kind(start: bytes) -> str | None:
    """What a file that begins so is, if it is a module or a PDB."""
    return next((kind for magic, kind in _BINARIES.items() if start.startswith(magic) and b"\0" in start), None)


def not_a_capture(data: bytes, name: str) -> Error:
    """The error for data that is not text and that no input plugin claims."""
    if kind := binary_kind(data[:512]):
        return Error(f"this is {kind}, not a capture", f"{GIVE_A_CAPTURE}, and this one's folder to --libs", path=name)
    for magic, kind in _ARCHIVES.items():
        if data.startswith(magic):
            return Error(f"this is {kind}, not a capture", "unpack it first", path=name)
    return Error("this is binary data: no capture, or a damaged pprof file", GIVE_A_CAPTURE, path=name)
