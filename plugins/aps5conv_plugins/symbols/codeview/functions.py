"""Joins a PDB's procedures and public symbols by their addresses."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from purepdb import PDB, ModuleInfo, PdbError

from aps5conv.api import Error
from aps5conv_plugins.symbols.codeview.records import pieces_in, publics_of, records_of


class Functions:
    """What can be read of them. Each table is by the start of the code."""

    def __init__(self, pdb: PDB) -> None:
        self.sizes: dict[int, int] = {}
        self.parents: dict[int, int] = {}
        """Where the function starts that this code was split off."""
        self.public_names: dict[int, list[str]] = defaultdict(list)
        self.global_names: dict[int, list[str]] = defaultdict(list)
        self.local_names: dict[int, list[str]] = defaultdict(list)
        self.is_whole = not pdb.dbi.substream_overrun and pdb.dbi.module_list_stopped_at is None
        """Whether there is no sign that any is missing."""
        with self._noting_damage():
            for start, name in publics_of(pdb):
                self.public_names[start].append(name)
        for unit in pdb.dbi.modules:
            with self._noting_damage():
                self._add_procedures(pdb, unit)

    def _add_procedures(self, pdb: PDB, unit: ModuleInfo) -> None:
        records = records_of(pdb, unit)
        if not unit.module_name or (unit.has_symbols and len(records) != unit.sym_byte_size):
            self.is_whole = False
        for procedure, number, start, size in pieces_in(pdb, records):
            # A public thunk gets no size, so that it is the same row as where only public symbols are known.
            if procedure.kind != "thunk" or start not in self.public_names:
                self.sizes[start] = self.sizes.get(start) or size
            if number:
                self.parents.setdefault(start, procedure.start)
            elif procedure.kind == "local":
                self.local_names[start].append(procedure.name)
            else:
                self.global_names[start].append(procedure.name)

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except (PdbError, struct.error, ValueError, Error):
            self.is_whole = False
