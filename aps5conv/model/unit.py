"""What a profile's counts are counts of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from aps5conv.base import limits

_SIGNIFICANT_DIGITS = 12
_TIMES = ((1e9, "s", 2), (1e6, "ms", 1), (1e3, "us", 1))
_SIZES = ((1 << 40, "TiB"), (1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"))


@dataclass(frozen=True, kw_only=True)
class Unit:
    """Counts are always whole numbers. Show them through these methods.

    | name        | of          | is_time | decimals | count   | `number` | `cell` | `amount`                  |
    |-------------|-------------|---------|----------|---------|----------|--------|---------------------------|
    | samples     |             | True    | 0        | 15      | 15       | 15     | 15 samples                |
    | samples     |             | True    | 1        | 15      | 1.5      | 1.5    | 1.5 samples               |
    | samples     | page-faults | False   | 0        | 15      | 15       | 15     | 15 samples of page-faults |
    | nanoseconds | cpu         | True    | 0        | 9000000 | 9000000  | 9.0 ms | 9.0 ms                    |
    | bytes       | inuse_space | False   | 0        | 2048    | 2048     | 2 KiB  | 2 KiB of inuse_space      |
    """

    name: str = "samples"
    """`samples`, `nanoseconds` for any time, `bytes` for any size, `count` for things, or the file's own word."""
    of: str = ""
    """The file's name for what was measured, which `--value` picks."""
    is_time: bool = True
    """Whether a count stands for time that the code took, however that was measured. Bytes never do."""
    decimals: int = 0
    """For weights with fractions: each count is the weight times ten to this power."""

    def __post_init__(self) -> None:
        if self.name == "bytes":
            object.__setattr__(self, "is_time", False)

    @classmethod
    def fitting(cls, weights: Iterable[float]) -> Self:
        """Samples, with the decimals that keep these weights to twelve digits of their sum."""
        total, fractions = 0.0, set()
        for weight in weights:
            total += weight
            if weight % 1:
                fractions.add(weight)
        if not fractions:
            return cls()
        most = min(limits.DECIMALS, max(0, _SIGNIFICANT_DIGITS - math.ceil(math.log10(total))))
        return cls(decimals=max(len(f"{weight:.{most}f}".partition(".")[2].rstrip("0")) for weight in fractions))

    def count(self, weight: float) -> int:
        """The count that stands for a weight."""
        whole: int = round(weight * 10**self.decimals)
        return whole

    @property
    def is_samples(self) -> bool:
        """Whether each count is one sample. Only those have a noise that can be told from their number."""
        return self.name == "samples" and not self.decimals

    @property
    def label(self) -> str:
        """Words for the unit alone: `samples`, or `bytes of inuse_space`."""
        return self.of if self.name == "count" and self.of else self.name + self._subject

    def is_like(self, other: "Unit") -> bool:
        """Whether the two may be added and compared, once they have the same decimals."""
        if self.is_time and other.is_time:
            return self.name == other.name
        return replace(self, decimals=0) == replace(other, decimals=0)

    def number(self, count: int) -> int | float:
        """For a program to read."""
        return count / 10**self.decimals if self.decimals else count

    def cell(self, count: int, *, grouped: bool = False) -> str:
        """For a table's column. `grouped` puts commas between thousands."""
        if self.name == "nanoseconds":
            return _time(self.number(count))
        if self.name == "bytes":
            return _size(self.number(count))
        whole, fraction = divmod(count, 10**self.decimals)
        digits = f"{whole:,}" if grouped else str(whole)
        return f"{digits}.{fraction:0{self.decimals}d}".rstrip("0") if fraction else digits

    def amount(self, count: int, *, grouped: bool = False) -> str:
        """For a sentence or a heading."""
        cell = self.cell(count, grouped=grouped)
        if self.name in ("nanoseconds", "bytes"):
            return cell + self._subject
        return f"{cell} {self.label}"

    @property
    def _subject(self) -> str:
        return f" of {self.of}" if self.of and self.of != self.name and not self.is_time else ""


def _time(nanoseconds: float) -> str:
    for size, symbol, decimals in _TIMES:
        if nanoseconds >= size:
            return f"{nanoseconds / size:.{decimals}f} {symbol}"
    return f"{nanoseconds:g} ns"


def _size(size_in_bytes: float) -> str:
    for size, symbol in _SIZES:
        if size_in_bytes >= size:
            return f"{round(size_in_bytes / size, 2):g} {symbol}"
    return f"{size_in_bytes:g} B"
