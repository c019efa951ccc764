"""Cabinets in LZX, which symstore.exe writes. No well-kept library reads it, so a program does."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from aps5conv.api import Error

_SECONDS = 300


def expand(cabinet: bytes, method: str) -> bytes:
    """The one file in a cabinet whose size has been checked. The name that the cabinet gives it is not used."""
    try:
        with tempfile.TemporaryDirectory(prefix="aps5conv-") as folder:
            packed = Path(folder, "entry.ca_")
            packed.write_bytes(cabinet)
            return _unpack(packed, method)
    except OSError as failure:
        problem = f"the {method} cabinet cannot be copied to a temporary folder: {failure.strerror}"
        raise Error(problem, "free some space, or set TMPDIR to another folder") from None


def _unpack(packed: Path, method: str) -> bytes:
    try:
        if sys.platform == "win32":
            unpacked = packed.with_name("entry")
            # By its path, because Git for Windows has another program of that name.
            _run(Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32/expand.exe"), packed, unpacked)
            return unpacked.read_bytes()
        if cabextract := shutil.which("cabextract"):
            return _run(cabextract, "--quiet", "--pipe", packed)
    except (OSError, subprocess.SubprocessError):
        raise Error(
            f"the {method} cabinet is damaged, or cannot be unpacked", "add the file to the store again"
        ) from None
    raise Error(f"the cabinet is compressed with {method}", "install cabextract")


def _run(*command: str | Path) -> bytes:
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True).stdout
