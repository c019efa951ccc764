"""Subtracts an earlier copy of a capture from a later one, leaving the time between them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from aps5conv.analysis.merge import move_threads
from aps5conv.analysis.units import in_one_unit
from aps5conv.base.errors import Error
from aps5conv.model import samples
from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Sampling, Thread
from aps5conv.model.clock import Clock, Stack
from aps5conv.model.function import UNLISTED
from aps5conv.run.context import Context

_ANOTHER_RUN = "one is from another run: give --since an earlier copy from the same run"
_SAME_FILE = "give --since an earlier copy of the same file"
_SWAPPED = "the files may be swapped (--since takes the earlier one), or from another run"


def subtract(late: Capture, early: Capture, context: Context, *, if_fell: str = "") -> Capture:
    """`if_fell` is the advice for a later copy with a lower count or another build, where the caller knows better."""
    _check_same_builds(late, early, if_fell or _ANOTHER_RUN)
    if not if_fell:
        if_fell = f"{_SWAPPED}, or saved with different binaries or filters" if late.origin.is_saved else _SWAPPED
    late, early = in_one_unit([late, early], "subtracted")
    if any(len(set(map(thread_key, each.threads))) < len(each.threads) for each in (late, early)):
        raise Error(
            "two of its threads have one id, so --since cannot tell them apart", "use --window", path=_place(late)
        )
    _check_same_run(late, early, if_fell)
    late, early = _marked_if_cut_off(late, early, context), _marked_if_cut_off(early, late, context)
    window, late_threads, early_threads = _on_one_table(late, early)

    before = {thread_key(thread): thread for thread in early_threads if thread.captured}
    unlisted_stack = _unlisted_stack(window)
    threads = []
    for thread in late_threads:
        if old := before.pop(thread_key(thread), None):
            try:
                gained = samples.subtract(thread, old, unlisted_stack)
            except samples.CountFellError as fall:
                problem = f"{_what_fell(fall, thread, window)} fell from {fall.old} here to {fall.new}"
                raise Error(f"{problem} in the later file", if_fell, path=_place(early)) from None
            if _has_rows_missing(old, early, thread, late):
                cause = early.origin.omits or "is cut off"
                context.warn(f"{_place(early)} {cause}, so the counts of the rows that it lacks may be overstated")
            thread = _with_time_since(gained, thread, old, early.clock)
        threads.append(thread)
    for gone in before.values():
        context.warn(f"thread {gone.id} is in {_place(early)} and not in the later file, so it is left out")
    _note_any_lost_frames(late, early, threads, context)
    clock = _clock_since(late.clock, early.clock, threads)
    if clock is None:
        threads = [replace(thread, times=None) for thread in threads]
    return replace(
        window,
        threads=_with_ticks_since(threads, early_threads),
        clock=clock,
        title=late.title,
        paths=late.paths + early.paths,
        grouping=late.grouping,
    )


def thread_key(thread: Thread) -> tuple[object, ...]:
    """What stays the same of a thread from one copy to the next. A thread may be given its name late."""
    return thread.source, thread.process_label, thread.id, thread.name if thread.id is None else ""


def _place(capture: Capture) -> str:
    return str(capture.paths[0]) if capture.paths else capture.title


def _check_same_builds(late: Capture, early: Capture, fix: str) -> None:
    place = _place(early)
    records: dict[str, set[object]] = {}
    for module in late.modules:
        records.setdefault(module.name.lower(), set()).update(module.records)
    for module in early.modules:
        later = records.get(module.name.lower())
        if later and not later.issuperset(module.records):
            problem = f"the identity of {module.name} changed: {module.records[0]} here, {min(map(str, later))} later"
            raise Error(problem, fix, path=place)
    build_ids = {(module.name.lower(), module.build_id) for module in late.modules if module.build_id}
    with_ids = {name for name, _ in build_ids}
    for module in (module for module in early.modules if module.build_id):
        if module.name.lower() in with_ids and (module.name.lower(), module.build_id) not in build_ids:
            raise Error(f"the build id of {module.name} changed", fix, path=place)


def _check_same_run(late: Capture, early: Capture, if_fell: str) -> None:
    place = _place(early)
    if not early.total:
        return
    if late.total < early.total and (not late.total or _kind(late) == _kind(early)):
        raise Error(f"the total fell from {early.total} here to {late.total} in the later file", if_fell, path=place)
    if _kind(late) != _kind(early):
        raise Error(f"this file holds {_kind(early)}, and the later one {_kind(late)}", _SAME_FILE, path=place)
    # One would have names where the other has addresses.
    if late.origin.is_saved != early.origin.is_saved and (late.reports or early.reports):
        raise Error("only one of the two files is a saved profile", _SAME_FILE, path=place)
    if late.captured - late.total < early.captured - early.total:
        raise Error("the two files were saved with different filters", "save both in the same way", path=place)
    if late.grouping != early.grouping:
        raise Error("the two files were saved with different --by", "save both in the same way", path=place)
    if {thread_key(thread) for thread in late.threads}.isdisjoint(map(thread_key, early.threads)):
        raise Error("the two files have no thread in common", _ANOTHER_RUN, path=place)


def _kind(capture: Capture) -> str:
    rows = "addresses" if capture.is_flat else "stacks"
    return f"{rows} by thread" if any(thread.id is not None for thread in capture.threads) else rows


def _marked_if_cut_off(capture: Capture, other: Capture, context: Context) -> Capture:
    """A copy has lost its end if it lacks the mark that the other copy shows its writer to leave."""
    if capture.origin.ending != "unmarked" or other.origin.ending not in ("whole", "short") or not capture.total:
        return capture
    context.warn(f"{_place(capture)} is cut off before its last lines, so the window may be wrong; copy it again")
    return replace(capture, threads=[replace(thread, is_partial=True) for thread in capture.threads])


def _on_one_table(late: Capture, early: Capture) -> tuple[Capture, list[Thread], list[Thread]]:
    """A capture with no samples and the tables of both, and the threads of each in terms of those."""
    builder = CaptureBuilder()
    late_ids = [builder.separate_module(module, late.reports.get(module)) for module in late.modules]
    by_value = dict(zip(late.modules, late_ids, strict=True))
    by_name = {module.name.lower(): index for module, index in by_value.items()}
    early_ids = []
    for module in early.modules:
        index = by_value.get(module, by_name.get(module.name.lower()))
        early_ids.append(builder.separate_module(module) if index is None else index)
    late_threads = move_threads(late, builder, late_ids, together=(late, early))
    early_threads = move_threads(early, builder, early_ids, together=(late, early))
    tables = builder.build(_sampling_between(late.sampling, early.sampling), late.origin, unit=late.unit)
    return tables, late_threads, early_threads


def _note_any_lost_frames(late: Capture, early: Capture, gained: Sequence[Thread], context: Context) -> None:
    if context.settings.wants_frames:
        return
    if any(thread.frame_times for thread in late.threads) and not any(thread.frame_times for thread in gained):
        context.note(f"the frames of {_place(late)} are left out: {_place(early)} does not say which of them it covers")


def _unlisted_stack(tables: Capture) -> Stack:
    """Empty if there is none."""
    for location, frames in enumerate(tables.frames):
        if frames and tables.functions[frames[0].function] == UNLISTED:
            return (location,)
    return ()


def _with_time_since(gained: Thread, late: Thread, early: Thread, early_clock: Clock | None) -> Thread:
    """Keep the times and the frames that lie after the earlier copy, if both copies tell which those are."""
    if late.times is not None and early_clock:
        # A sample at the very end of the earlier copy may be in it or not.
        for start_s in (early_clock.end_s, math.nextafter(early_clock.end_s, math.inf)):
            after = samples.between(late, start_s, math.inf)
            if after.stacks == gained.stacks:
                gained = replace(gained, times=after.times)
                break
    frames = None
    if late.frame_times and early.frame_times and late.frame_times.run == early.frame_times.run:
        frames = late.frame_times.between(early.frame_times.end_s, late.frame_times.end_s)
    if frames:
        return replace(gained, frame_times=frames, frame_ms=frames.mean_ms)
    was_given = not late.frame_times and late.frame_ms == early.frame_ms
    return replace(gained, frame_times=None, frame_ms=late.frame_ms if was_given else None)


def _clock_since(late: Clock | None, early: Clock | None, threads: Sequence[Thread]) -> Clock | None:
    if not late or not early or any(thread.captured and thread.times is None for thread in threads):
        return None
    starts = [early.end_s, late.end_s, *(row.start_s for thread in threads for row in thread.times or ())]
    return replace(late, start_s=min(starts), hitches=late.hitches[len(early.hitches) :])


def _what_fell(fall: samples.CountFellError, thread: Thread, tables: Capture) -> str:
    if fall.location is None:
        return "the total" if thread.id is None else f"the total of thread {thread.id}"
    if frames := tables.frames[fall.location]:
        return f"a count of {tables.functions[frames[-1].function].spelling}"
    module, rva, _ = tables.locations[fall.location]
    return f"a count of {tables.modules[module or 0].name}+{rva:#x}"


def _has_rows_missing(old: Thread, early: Capture, new: Thread, late: Capture) -> bool:
    """Whether the earlier copy of a thread may lack rows that already had samples."""
    has_new_rows = new.stacks.keys() - old.stacks.keys() or (new.returns or {}).keys() - (old.returns or {}).keys()
    if old.is_partial and has_new_rows:
        return True
    # Failed walks only ever add up, so in whole files the shortfall cannot shrink.
    return 0 <= _shortfall(new, late) < _shortfall(old, early)


def _shortfall(thread: Thread, capture: Capture) -> int:
    """The samples that the file says were taken, less those in the thread's rows before any filter."""
    if thread.is_flat:
        return thread.total - sum(thread.stacks.values())
    return 0 if capture.sampling.attempts is None else capture.sampling.attempts - thread.captured


def _with_ticks_since(threads: Sequence[Thread], earlier: Sequence[Thread]) -> list[Thread]:
    """The sampler ran at least as often as its busiest thread was sampled, though that may be another by now."""
    ticks_before = {thread.source: thread.ticks for thread in earlier}
    ticks: Counter[str] = Counter()
    for thread in threads:
        gained = thread.ticks - ticks_before.get(thread.source, 0)
        ticks[thread.source] = max(ticks[thread.source], thread.captured, gained)
    return [replace(thread, ticks=ticks[thread.source]) for thread in threads]


def _sampling_between(late: Sampling, early: Sampling) -> Sampling:
    """A maximum cannot be subtracted; the means can, by their weights."""
    new, old = late.attempts, early.attempts
    if new is None or old is None or new <= old:
        return Sampling(interval_ms=late.interval_ms)

    def mean(of_late: float | None, of_early: float | None) -> float | None:
        if of_late is None or of_early is None or of_late == of_early or of_late * new <= of_early * old:
            return of_late
        return (of_late * new - of_early * old) / (new - old)

    return Sampling(
        attempts=new - old,
        interval_ms=mean(late.interval_ms, early.interval_ms),
        suspended_us_mean=mean(late.suspended_us_mean, early.suspended_us_mean),
    )
