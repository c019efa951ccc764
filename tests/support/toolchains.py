"""Modules from real compilers and linkers: those in tests/data/toolchains, and what binutils say of fresh ones."""

import gzip
import re
import shutil
from pathlib import Path

from tests.support.corpus import ROOT
from tests.support.viewers import find, output_of

PREBUILT = ROOT / "tests" / "data" / "toolchains"
# The functions and lines in inlined.c of the statement that stores 0x11223344.
INNERMOST = [("outer", 20), ("middle", 10), ("inner", 5)]


def unpack(name, folder=".", as_name=None):
    """A prebuilt DLL in a folder, with its PDB."""
    folder = Path(folder).resolve()
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.pdb").write_bytes(gzip.decompress((PREBUILT / f"{name}.pdb.gz").read_bytes()))
    return Path(shutil.copy(PREBUILT / f"{name}.dll", folder / (as_name or f"{name}.dll")))


def linking_with(linker):
    """The flag with which gcc runs this program as its linker."""
    Path(linker).mkdir()
    Path(linker, "ld").symlink_to(find(linker))
    return f"-B{linker}"


def instructions(path, *flags, objdump="objdump"):
    """Each one's address, the label that objdump puts above it, and its text."""
    label = None
    for line in output_of(objdump, "-dw", *flags, path).splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = heading[1]
        elif instruction := re.fullmatch(r" +([0-9a-f]+):\t(.*)", line):
            yield int(instruction[1], 16), label, instruction[2]


def address_of(text, path, **options):
    """Where the only instruction with this text is."""
    (address,) = (address for address, _, found in instructions(path, **options) if text in found)
    return address
