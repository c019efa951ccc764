"""A real build from Microsoft's compiler has the lines and inlined frames that Sentry's symbolic reads in its PDB."""

import json

import pytest

from tests.support.viewers import TOOLS, output_of

MODULE = TOOLS / "msvc" / "python311.dll"
ADDRESSES = range(0x1000, 0x2C0000, 281)
READ_WITH_SYMBOLIC = f"""
import json, sys
from symbolic.debuginfo import Archive

table = next(Archive.open(sys.argv[1]).iter_objects()).make_symcache()
print(json.dumps([[(level.symbol, level.line) for level in table.lookup(at)][::-1] for at in {ADDRESSES}]))
"""


def own_name(name):
    """Without symbolic's argument list, and without the file that tells namesakes apart."""
    return name.partition("(")[0].partition(" [")[0]


@pytest.mark.needs("folder:msvc", "folder:symbolic", "python3")
def test_cpythons_lines_are_those_that_symbolic_reads(frames_in):
    pdb = MODULE.with_suffix(".pdb")
    theirs = json.loads(output_of("python3", "-c", READ_WITH_SYMBOLIC, pdb, PYTHONPATH=str(TOOLS / "symbolic")))
    ours = frames_in(MODULE, *ADDRESSES, inline=True)

    def comparable(levels):
        """The called function may be one of several that share their code."""
        return levels[0][1], [(own_name(name), line) for name, line in levels[1:]]

    pairs = [(comparable(our), comparable(their)) for our, their in zip(ours, theirs, strict=True) if their]
    assert sum(1 for _, (_, inlined) in pairs if inlined) > len(ADDRESSES) / 3
    assert [(our, their) for our, their in pairs if our != their] == []
