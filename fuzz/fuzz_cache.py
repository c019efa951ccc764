"""Fuzz the table cache's entries, and the gate's own reading of a PDB.

    pip install atheris
    python fuzz/fuzz_cache.py TARGET [-max_total_time=300] [other libFuzzer flags]

A finding is a hang, too much memory, any exception but aps5conv.Error, a damaged entry that is believed, or a PDB
that the gate passes and purepdb does not. `table` and `answers` get a right checksum, to reach their readers.
"""

import os
import tempfile
from dataclasses import replace

import atheris

with atheris.instrument_imports(include=["aps5conv", "aps5conv_plugins"]):
    from aps5conv.naming import cache
    from aps5conv.naming.headers.pdb import _identity_if_sound
    from aps5conv_plugins.symbols import inline_cache, pdb, pdb_table
    from aps5conv_plugins.symbols.replies import Level

from purepdb import PDB

from fuzz import ADDRESSES, CONTEXT, EXAMPLES, example, main

FOLDER = tempfile.TemporaryDirectory()
os.environ["APS5CONV_TABLE_CACHE"] = FOLDER.name
cache.SMALLEST_INPUT = 0
MODULE = replace(example("libs/msvc style.dll"), pdb=(EXAMPLES / "libs/msvc style.pdb").read_bytes())
PLAIN = cache.CacheEntry(inputs=[b"plain"], code=[])
TABLE = pdb_table.cache_entry(MODULE)
VALUE = ["main", 4096]


def plant(entry, text):
    entry._path.write_bytes(cache._HEADER + cache._digest([entry._key, text]) + text)


def text_of(entry):
    return entry._path.read_bytes()[len(cache._HEADER) + cache._CHECKSUM_BYTES :]


def whole_entry(data):
    PLAIN._path.write_bytes(data)
    assert PLAIN.read(list) in (None, VALUE)


def whole_entry_seeds():
    PLAIN.write(VALUE)
    return [PLAIN._path.read_bytes()]


def table(data):
    plant(TABLE, data)
    module = replace(MODULE)  # A module keeps the table that it has read.
    for start, end, name, _ in pdb.names(module, ADDRESSES, CONTEXT):
        assert (type(start), type(end), type(name)) == (int, int, str)
    for bounds in pdb.bounds(module, ADDRESSES, CONTEXT):
        assert tuple(map(type, bounds)) == (int, int, int)


def table_seeds():
    pdb.names(MODULE, ADDRESSES, CONTEXT)
    return [text_of(TABLE)]


def kept_answers():
    return inline_cache.KeptAnswers([b"a module"], ["json"])


def answers(data):
    kept = kept_answers()
    plant(kept._entry, data)
    for chain in kept.recall(ADDRESSES).values():
        assert all(tuple(map(type, level)) == (str, str, int, int, str) for level in chain)
    kept.add({1: [Level("new", "new.c", 1)]})
    assert kept_answers().recall([1]) in ({}, {1: (("new", "new.c", 1, 0, ""),)})


def answers_seeds():
    kept = kept_answers()
    kept.add({ADDRESSES[0]: [Level("outer", "a.c", 20), Level("inner", "a.h", 5)], ADDRESSES[1]: []})
    return [text_of(kept._entry)]


def identity(data):
    if found := _identity_if_sound(data):
        opened = PDB.from_bytes(data)
        assert found == (opened.info().guid, opened.dbi.age)


TARGETS = {
    "cache_entry": (whole_entry, whole_entry_seeds),
    "table": (table, table_seeds),
    "answers": (answers, answers_seeds),
    "pdb_identity": (identity, lambda: [MODULE.pdb]),
}

if __name__ == "__main__":
    main(TARGETS, __doc__)
