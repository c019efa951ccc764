"""The callgrind format: each function's own cost, and the cost of each call that it makes."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from aps5conv.api import Context, Error, Profile


def write(profile: Profile, context: Context) -> Iterator[str]:
    event = context.options.get("event", "Samples")
    if not (event.isascii() and event.isalnum() and event[0].isalpha()):
        raise Error(f"--callgrind-event cannot be {event!r}", "give one word, such as Ticks")
    own, inclusive = profile.totals()
    two_events = profile.is_flat and profile.has_inclusive
    events = "Self Inclusive" if two_events else "Self" if profile.is_flat else event
    calls = {} if profile.is_flat else _calls(profile)
    yield f"# callgrind format\nversion: 1\ncreator: aps5conv\ncmd: {profile.title}\n"
    if (one := profile.unit.amount(1)) != "1 samples":
        yield f"desc: One count: {one}\n"
    yield f"positions: line\nevents: {events}\n"
    yield f"summary: {profile.total}{f' {profile.total}' * two_events}\n"

    names = profile.viewer_names()
    modules = [function.module.name if function.module else "???" for function in profile.functions]
    if len(names) in calls:
        names, modules, own = [*names, "[all]"], [*modules, "???"], [*own, 0]
    module_ids = {module: index for index, module in enumerate(dict.fromkeys(modules), 1)}

    def position(index: int, keys: tuple[str, str, str]) -> str:
        # With an id before it, a name that begins like `(1)` is not taken for one.
        module = f"({module_ids[modules[index]]}) {modules[index]}"
        return f"{keys[0]}={module}\n{keys[1]}={module}\n{keys[2]}=({index + 1}) {names[index]}\n"

    for index in range(len(names)):
        yield "\n" + position(index, ("ob", "fl", "fn"))
        yield f"0 {own[index]} {inclusive[index]}\n" if two_events else f"0 {own[index]}\n"
        for callee, samples in sorted(calls.get(index, {}).items()):
            yield f"{position(callee, ('cob', 'cfi', 'cfn'))}calls={samples} 0\n0 {samples}\n"


def _calls(profile: Profile) -> dict[int, Counter[int]]:
    """Samples by caller and callee.

    Readers add up the calls into a function for its inclusive cost, so only the first call in a stack counts.
    For the same reason, if a root is also called somewhere, one more function at the end calls every root.
    """
    calls: dict[int, Counter[int]] = defaultdict(Counter)
    roots: Counter[int] = Counter()
    for stack, samples in profile.function_stacks().items():
        roots[stack[0]] += samples
        seen = {stack[0]}
        for caller, callee in pairwise(stack):
            if callee not in seen:
                seen.add(callee)
                calls[caller][callee] += samples
    if any(roots.keys() & callees.keys() for callees in calls.values()):
        calls[len(profile.functions)] = roots
    return calls
