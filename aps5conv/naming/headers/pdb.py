"""The identity of a PDB."""

from aps5conv.naming.binary import PdbIdentity


def identity_of(data: bytes) -> PdbIdentity:
    """The age that a module asks for is the DBI stream's, not the info stream's."""
    from purepdb import PDB

    pdb = PDB.from_bytes(data)
    return PdbIdentity(bytes(pdb.info().guid), pdb.dbi.age)
