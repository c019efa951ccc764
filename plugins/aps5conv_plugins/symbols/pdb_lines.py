"""A PDB's lines and inlined frames, by way of the cache. purepdb is imported only for addresses that are new."""

from collections.abc import Sequence

from aps5conv.api import Binary
from aps5conv_plugins.symbols import pdb_table, replies
from aps5conv_plugins.symbols.inline_cache import KeptAnswers
from aps5conv_plugins.symbols.replies import Chain

_STEPS = ("annotations", "chains", "inlinees", "procedures", "records", "stretches", "tables")
_READING_CODE = (
    __name__,
    pdb_table.__name__,
    replies.__name__,
    "purepdb",
    *(f"aps5conv_plugins.symbols.codeview.{step}" for step in _STEPS),
)


def chains_from_pdb(binary: Binary, addresses: Sequence[int]) -> dict[int, Chain]:
    kept = KeptAnswers(pdb_table.cache_inputs(binary), _READING_CODE)
    known = kept.recall(addresses)
    if new := [address for address in addresses if address not in known]:
        from aps5conv_plugins.symbols.codeview.chains import chains_in

        found = chains_in(pdb_table.opened(binary), new)
        answers = {address: found.get(address, ()) for address in new}
        kept.add(answers)
        known |= answers
    return {address: known[address] for address in addresses if known[address]}
