"""How well a file that passed the gate fits the capture's addresses, for choosing between such files."""

from typing import NamedTuple

from aps5conv.model.evidence import Evidence
from aps5conv.naming import calls, sampled
from aps5conv.naming.binary import Binary
from aps5conv.naming.wanted import Wanted

CLEARLY_WORSE = 2  # One stray word of a truncated stack may happen to follow a call in the wrong build.
_FEWEST_SAMPLED_TO_CHOOSE = 16  # Fewer, if they were never sampled, may all fit a wrong build by luck.


class Fit(NamedTuple):
    calls: Evidence
    sampled: Evidence

    @property
    def is_doubted(self) -> bool:
        return self.calls.raises_a_doubt or self.sampled.raises_a_doubt

    @property
    def misfit(self) -> int:
        """Of two builds that the samples both speak against, neither is the better for it."""
        if self.sampled.raises_a_doubt and self.sampled.checked >= _FEWEST_SAMPLED_TO_CHOOSE:
            return self.calls.strays + CLEARLY_WORSE
        return self.calls.strays

    def clearly_beats(self, other: "Fit") -> bool:
        return self.misfit + CLEARLY_WORSE <= other.misfit


def fit_of(binary: Binary, wanted: Wanted) -> Fit:
    return Fit(calls.weigh(binary, wanted), sampled.weigh(binary, wanted))
