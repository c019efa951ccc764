"""speedscope's own format: one sampled profile a thread."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from aps5conv.api import Context, Profile, Stack, Thread
from aps5conv_plugins.outputs.tables import sampled_lines


def write(profile: Profile, context: Context) -> Iterator[str]:
    # A frame is a whole function, so its line is the first one that was sampled.
    places = {function: {"file": file, "line": first} for function, (file, first, _) in sampled_lines(profile).items()}
    frames = [
        {"name": name, **places.get(index, {"file": function.module.name} if function.module else {})}
        for index, (function, name) in enumerate(zip(profile.functions, profile.viewer_names(), strict=True))
    ]
    head = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": profile.title,
        "exporter": "aps5conv",
        "shared": {"frames": frames},
    }
    yield _compact(head)[:-1] + ',"profiles":['
    for index, each in enumerate(_profiles(profile)):
        if index:
            yield ","
        yield _compact(each)
    yield "]}\n"


def _profiles(profile: Profile) -> Iterator[dict[str, Any]]:
    """speedscope shows one at a time."""
    threads = [pair for pair in zip(profile.thread_labels(), profile.threads, strict=True) if pair[1].stacks]
    ms_a_sample = profile.sampling.interval_ms
    if len(threads) != 1:
        yield _by_stack("All threads", profile.function_stacks(), ms_a_sample)
    for label, thread in threads:
        if thread.times is None:
            yield _by_stack(label, profile.function_stacks(thread), ms_a_sample)
        else:
            yield _in_time_order(label, thread, profile)
    for label, thread in threads:
        if cost := profile.frame_ms_a_sample(thread):
            yield _by_stack(f"{label}: one mean frame", profile.function_stacks(thread), cost)


def _by_stack(name: str, counts: Mapping[Stack, int], ms_a_sample: float | None) -> dict[str, Any]:
    stacks = sorted(counts)
    return _sampled(name, stacks, map(counts.__getitem__, stacks), ms_a_sample)


def _in_time_order(name: str, thread: Thread, profile: Profile) -> dict[str, Any]:
    """Within a stretch the order is not known, so equal stacks stand together there."""
    clock, table = profile.clock, profile.function_table
    assert clock
    functions_of = cache(lambda stack: tuple(function for location in stack for function in table[location]))
    counts: Counter[tuple[float, float, Stack]] = Counter()
    for row in thread.times or ():
        if row.stack and row.state != "returns":
            counts[row.start_s, row.end_s, functions_of(row.stack)] += row.samples
    ms_a_sample = profile.sampling.interval_ms
    if clock.is_continuous and thread.ticks:
        ms_a_sample = ms_a_sample or 1000 * (clock.end_s - clock.start_s) / thread.ticks
    if longest := max(end - start for start, end, _ in counts):
        name = f"{name} (in time order to within {longest:.1f} s)"
    if thread.total < thread.captured:  # The format has no gaps.
        name = f"{name}, with what the filters dropped cut out"
    rows = sorted(counts)
    return _sampled(name, [stack for _, _, stack in rows], map(counts.__getitem__, rows), ms_a_sample)


def _sampled(name: str, stacks: list[Stack], counts: Iterable[int], ms_a_sample: float | None) -> dict[str, Any]:
    weights = [count * (ms_a_sample or 1) for count in counts]
    return {
        "type": "sampled",
        "name": name,
        "unit": "milliseconds" if ms_a_sample else "none",
        "startValue": 0,
        "endValue": sum(weights),
        "samples": stacks,
        "weights": weights,
    }


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), check_circular=False)
