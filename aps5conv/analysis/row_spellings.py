"""Lets a pattern find the same code on both sides of a diff, however each spells it.

| before            | after             | row           | the pattern   | finds                         |
|-------------------|-------------------|---------------|---------------|-------------------------------|
| bind, bind.cold   | bind.isra.0       | bind          | `bind$`       | all three                     |
| bind, bind.cold   | bind.isra.0       | bind          | `cold`        | that clone alone              |
| run.func1         | run.func2         | run.func*     | `func1`       | both                          |
| m!sub_10          | m!sub_18          | m![unnamed]   | `m![unnamed]` | both                          |
| m!sub_10          | m!sub_18          | m![unnamed]   | `sub_10`      | that one: nothing pairs them  |
"""

from collections import defaultdict
from collections.abc import Sequence

from aps5conv.analysis.grouping import function_named_in
from aps5conv.analysis.joining import rows_to_be
from aps5conv.analysis.patterns import OtherSpellings, matching
from aps5conv.analysis.text_profiles import is_mere_text
from aps5conv.model.function import UNNAMED_CODE, WHOLE_MODULE, Function, in_one_style
from aps5conv.model.names import without_clones
from aps5conv.model.profile import Profile
from aps5conv.run.context import Context
from aps5conv.run.settings import Settings


def other_spellings(sides: Sequence[Profile], context: Context) -> OtherSpellings:
    if not context.settings._patterns:
        return {}
    members: dict[Function, list[Function]] = defaultdict(list)
    for side, rows in zip(sides, rows_to_be(sides, context), strict=True):
        for function, row in zip(side.functions, rows, strict=True):
            members[row].append(function)
    style = context.settings.names or "full"
    kept_apart: set[Function] = set()
    if any(_may_have_lost_clones(side, context.settings) for side in sides):
        kept_apart.update(*map(_clones_beside_their_functions, sides))
    found: dict[Function, set[str]] = defaultdict(set)
    for row, functions in members.items():
        shared = _shared_spellings(row, functions, context.settings._patterns)
        for function, restyled in zip(functions, in_one_style(functions, style), strict=True):
            found[function].add(function_named_in(restyled).spelling)
            if function not in kept_apart:
                found[function] |= shared
    return dict(found)


def _may_have_lost_clones(side: Profile, settings: Settings) -> bool:
    """Whether --focus or --root met it before it had rows. They must then keep no more of the other side."""
    given = [patterns for patterns in (settings.focus, settings.root) if patterns]
    if not given:
        return False
    if any(each.startswith(("--focus", "--root")) for each in side.origin.filters or ()):
        return True
    if side.origin.filters is not None and not is_mere_text(side):
        return False
    stacks = side.function_stacks()  # Its file does not say, but then they would drop none of these.
    return not any(any(map(matching(side, patterns).isdisjoint, stacks)) for patterns in given)


def _clones_beside_their_functions(side: Profile) -> set[Function]:
    spellings = {function.spelling for function in side.functions}
    clones = (function for function in side.functions if without_clones(function.spelling) != function.spelling)
    return {clone for clone in clones if without_clones(clone.spelling) in spellings}


def _shared_spellings(row: Function, functions: Sequence[Function], patterns: Sequence[str]) -> set[str]:
    if row.symbol in (WHOLE_MODULE, UNNAMED_CODE):  # A pattern such as `name` is not meant for such a row.
        is_asked_for = any(row.symbol in pattern.replace("\\", "") for pattern in patterns)
        return {row.spelling} if is_asked_for else set()
    return {row.spelling, *(without_clones(function.spelling) for function in functions)}
