"""How many of a capture's addresses must be out of place in a file to show that it is not the build that ran."""

from collections.abc import Collection, Sequence, Set
from typing import NamedTuple

_FEWEST_STRAYS_TO_REFUSE, _SHARE_TO_REFUSE = 3, 1 / 3
_SHARE_TO_DOUBT = 1 / 20


class Evidence(NamedTuple):
    checked: int
    strays: int

    @property
    def refutes(self) -> bool:
        return self.strays >= max(_FEWEST_STRAYS_TO_REFUSE, _SHARE_TO_REFUSE * self.checked)

    @property
    def raises_a_doubt(self) -> bool:
        """As when only a part of the code has moved."""
        share = _SHARE_TO_DOUBT if self.strays > 1 else 1 / 2
        return self.strays > 0 and self.strays >= share * self.checked

    @property
    def raises_a_strong_doubt(self) -> bool:
        """One that a stray word or two cannot explain."""
        return self.raises_a_doubt and self.strays >= _FEWEST_STRAYS_TO_REFUSE


def of_captures(checked: Sequence[Collection[int]], strays: Set[int]) -> Evidence:
    """Of all captures together, unless one of them tells against the file: the others would drown its evidence."""
    each = (Evidence(len(addresses), len(strays & set(addresses))) for addresses in checked)
    together = Evidence(len(set[int]().union(*checked)), len(strays))
    return next((evidence for evidence in each if evidence.refutes), together)
