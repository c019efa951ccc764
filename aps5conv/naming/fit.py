"""How well a file that passed the gate fits the capture's addresses, for choosing between such files."""

from typing import NamedTuple

from aps5conv.model.evidence import Evidence
from aps5conv.naming import calls, sampled
from aps5conv.naming.binary import Binary
from aps5conv.naming.wanted import Wanted

CLEAR_MARGIN = 2  # One stray word of a truncated stack may happen to follow a call in the wrong build.
_FEWEST_SAMPLED_TO_CHOOSE = 16  # Fewer, if they were never sampled, may all fit a wrong build by luck.


class Standing(NamedTuple):
    """How much speaks against a file, and how much for it."""

    against: int
    support: int = 0

    def clearly_beats(self, other: "Standing") -> bool:
        """A file that has data where a recording's callers lie has nothing against it, but nothing for it either."""
        return self.against + CLEAR_MARGIN <= other.against and self.support + CLEAR_MARGIN > other.support


class Fit(NamedTuple):
    calls: Evidence
    sampled: Evidence

    @property
    def is_doubted(self) -> bool:
        return self.calls.raises_a_doubt or self.sampled.raises_a_doubt

    @property
    def standing(self) -> Standing:
        """Of two builds that the samples both speak against, neither is the better for it."""
        against = self.calls.strays
        if self.sampled.raises_a_doubt and self.sampled.checked >= _FEWEST_SAMPLED_TO_CHOOSE:
            against += CLEAR_MARGIN
        return Standing(against, self.calls.checked - self.calls.strays)


def fit_of(binary: Binary, wanted: Wanted) -> Fit:
    return Fit(calls.weigh(binary, wanted), sampled.weigh(binary, wanted))
