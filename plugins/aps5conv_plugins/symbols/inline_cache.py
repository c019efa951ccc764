"""What a program or a PDB has said of one module, address by address, so that only new addresses are looked up."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any

from aps5conv.api import CacheEntry
from aps5conv_plugins.symbols.replies import Chain, Level

# Every run reads them all, so beyond this many the oldest are dropped.
MOST_ADDRESSES = 200_000


class KeptAnswers:
    """An entry has `addresses`, their `chains`, and `texts`. A chain is `SYMBOL FILE LINE FIRST_LINE FIRST_FILE` for
    each level, where all but the lines are indexes into `texts`. It is empty if nothing is known of the address.
    """

    def __init__(self, inputs: Sequence[bytes], askers: Sequence[str]) -> None:
        """`inputs` are all that an answer depends on, and `askers` the modules that get it."""
        self._entry = CacheEntry(inputs=inputs, code=[__name__, *askers], slow_at_any_size=True)
        self._texts: list[str] = []
        self._chains: dict[int, str] = {}

    def recall(self, addresses: Sequence[int]) -> dict[int, Chain]:
        """The chains of those addresses that were asked about before."""

        def parse(value: Any) -> dict[int, Chain]:
            texts, chains = value["texts"], dict(zip(value["addresses"], value["chains"], strict=True))
            if type(texts) is not list or set(map(type, texts)) - {str}:
                raise ValueError("not a list of texts")
            unpacked = cache(partial(_unpacked, texts))  # Many addresses have the same chain.
            known = {address: unpacked(chains[address]) for address in addresses if address in chains}
            self._texts, self._chains = texts, chains
            return known

        return self._entry.read(parse) or {}

    def add(self, answers: Mapping[int, Chain]) -> None:
        """Keep these beside all that `recall` found in the entry."""
        indexes = {text: index for index, text in enumerate(self._texts)}

        def index_of(text: str) -> int:
            if text not in indexes:
                indexes[text] = len(self._texts)
                self._texts.append(text)
            return indexes[text]

        @cache
        def packed(level: Level) -> str:
            symbol, file, line, first_line, first_file = level
            return f"{index_of(symbol)} {index_of(file)} {line} {first_line} {index_of(first_file)}"

        for address, chain in answers.items():
            self._chains[address] = " ".join(map(packed, chain))
        newest = dict(islice(self._chains.items(), max(0, len(self._chains) - MOST_ADDRESSES), None))
        self._entry.write({"addresses": list(newest), "chains": list(newest.values()), "texts": self._texts})


def _unpacked(texts: Sequence[str], chain: str) -> Chain:
    numbers = list(map(int, chain.split()))
    levels = zip(numbers[::5], numbers[1::5], numbers[2::5], numbers[3::5], numbers[4::5], strict=True)
    return tuple(
        Level(texts[symbol], texts[file], line, first_line, texts[first_file])
        for symbol, file, line, first_line, first_file in levels
    )
