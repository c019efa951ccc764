"""What `--to source` and `--to disasm` share."""

from collections.abc import Iterator

from aps5conv.api import Context, Error, Function, Profile, chosen_functions, percent
from aps5conv_plugins.outputs.remarks import shared_code

_WIDTH = 9
COLUMNS = f"{'self':>{_WIDTH}} {'inclusive':>{_WIDTH}}"
GAP = f"{'':{len(COLUMNS)}}     ...\n"
_FEW = 5


def functions_to_show(profile: Profile, context: Context, format: str) -> list[Function]:
    if profile.grouping in ("module", "address"):
        fix = f"leave out --by {profile.grouping}, or use a profile that was saved without it"
        raise Error(f"--to {format} shows functions, and {profile.title} is counted by {profile.grouping}", fix)
    return chosen_functions(profile, context, min(_FEW, context.settings.top or _FEW))


def heading(profile: Profile, title: str, own: int, inclusive: int) -> str:
    def share(count: int) -> str:
        return f"{profile.unit.cell(count)} ({percent(count, profile.total):.1f}%)"

    rest = f", inclusive {share(inclusive)}" if profile.has_inclusive else ""
    return f"== {title}: self {share(own)}{rest} of {profile.unit.amount(profile.total)}\n"


def about_shared_code(function: Function) -> Iterator[str]:
    return (f"-- {remark}\n" for remark in shared_code([function]))


def counts(profile: Profile, own: int, inclusive: int, *, none: str = "") -> str:
    """The inclusive count is in brackets, so that nobody takes it for a self count."""
    own_cell = profile.unit.cell(own) if own else none
    inclusive_cell = f"({profile.unit.cell(inclusive)})" if inclusive and profile.has_inclusive else ""
    return f"{own_cell:>{_WIDTH}} {inclusive_cell:>{_WIDTH}}"
