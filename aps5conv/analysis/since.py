"""Subtracts an earlier copy of a capture from a later one, leaving the time between them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TypeVar

from aps5conv.analysis.merge import move_threads
from aps5conv.context import Context
from aps5conv.errors import Error
from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Sampling, Thread

K = TypeVar("K")

_ANOTHER_RUN = "one is from another run: give --since an earlier copy from the same run"
_RESTARTED = "the game was started again in between: choose a window within one run"
_SWAPPED = "the files may be swapped (--since takes the earlier one), or from another run"
_SAVED_DIFFERENTLY = ", or saved with different binaries or filters"


def subtract(late: Capture, early: Capture, context: Context) -> Capture:
    place = _place(early)
    if_fell = _RESTARTED if context.settings.window else _SWAPPED + _SAVED_DIFFERENTLY * bool(late.reports)
    _check_same_run(late, early, place, if_fell)
    late, early = _marked_if_cut_off(late, early, context), _marked_if_cut_off(early, late, context)
    builder = CaptureBuilder()
    late_ids = [builder.separate_module(module, late.reports.get(module)) for module in late.modules]
    by_name = {module.name.lower(): index for module, index in zip(late.modules, late_ids, strict=True)}
    by_value = dict(zip(late.modules, late_ids, strict=True))
    early_ids = [by_value.get(m, by_name.get(m.name.lower(), -1)) for m in early.modules]
    early_ids = [builder.separate_module(m) if i < 0 else i for m, i in zip(early.modules, early_ids, strict=True)]
    late_threads = move_threads(late, builder, late_ids)
    before = {_key(thread): thread for thread in move_threads(early, builder, early_ids) if thread.total}
    window = builder.build(_sampling_between(late.sampling, early.sampling))

    def fell(what: str, old: int, new: int) -> Error:
        return Error(f"{what} fell from {old} here to {new} in the later file", if_fell, path=place)

    def describe(index: int) -> str:
        module, rva, _ = window.locations[index]
        if frames := window.frames[index]:
            return window.functions[frames[-1].function].spelling
        return f"{window.modules[module or 0].name}+{rva:#x}"

    def minus(new: Mapping[K, int], old: Mapping[K, int], thread: Thread, name: Callable[[K], str]) -> dict[K, int]:
        for key, count in old.items():
            if new.get(key, 0) < count and (key in new or not thread.is_partial):
                raise fell(name(key), count, new.get(key, 0))
        return {key: rest for key, count in new.items() if (rest := count - old.get(key, 0))}

    threads = []
    for thread in late_threads:
        old = before.pop(_key(thread), None)
        if old is None:
            threads.append(thread)
            continue
        if thread.total < old.total:
            raise fell(
                "the total" if thread.id is None else f"the total of thread {thread.id}", old.total, thread.total
            )
        stacks = minus(thread.stacks, old.stacks, thread, lambda stack: f"a count of {describe(stack[-1])}")
        returns = thread.returns and minus(thread.returns, old.returns or {}, thread, describe)
        waiting = thread.waiting and {s: min(n, stacks[s]) for s, n in thread.waiting.items() if s in stacks}
        total = thread.total - old.total if thread.is_flat else sum(stacks.values())
        has_new_rows = stacks.keys() - old.stacks.keys() or (returns or {}).keys() - (old.returns or {}).keys()
        if (old.is_partial and has_new_rows) or (_excess(early, old) < _excess(late, thread) <= 0):
            cause = "keeps only each thread's top 40 addresses" if old.is_flat and old.id is not None else "is cut off"
            context.warn(f"{place} {cause}, so the counts of the rows that it lacks may be overstated")
        threads.append(replace(thread, total=total, stacks=stacks, returns=returns, waiting=waiting))
    for gone in before.values():
        context.warn(f"thread {gone.id} is in {place} and not in the later file, so it is left out")
    return replace(window, threads=threads, title=late.title, paths=late.paths + early.paths)


def _place(capture: Capture) -> str:
    return str(capture.paths[0]) if capture.paths else capture.title


def _marked_if_cut_off(capture: Capture, other: Capture, context: Context) -> Capture:
    """A flat file ends with its module lines, so it has lost its end if only the other copy has any."""
    has_records, other_has_records = (any(module.records for module in each.modules) for each in (capture, other))
    if not (capture.is_flat and capture.total and other_has_records) or has_records:
        return capture
    context.warn(f"{_place(capture)} is cut off before its module lines, so the window may be wrong; copy it again")
    return replace(capture, threads=[replace(thread, is_partial=True) for thread in capture.threads])


def _excess(capture: Capture, thread: Thread) -> int:
    """The samples in a thread's rows less those that the file says were taken. In a whole file it can only fall."""
    stated = thread.total if thread.is_flat else capture.sampling.attempts
    return 0 if stated is None else sum(thread.stacks.values()) - stated


def _key(thread: Thread) -> tuple[str, int | None, str]:
    return thread.source, thread.id, thread.name if thread.id is None else ""


def _check_same_run(late: Capture, early: Capture, place: object, if_fell: str) -> None:
    records: dict[str, set[object]] = {}
    for module in late.modules:
        records.setdefault(module.name.lower(), set()).update(module.records)
    for module in early.modules:
        later = records.get(module.name.lower())
        if later and not later.issuperset(module.records):
            problem = f"the identity of {module.name} changed: {module.records[0]} here, {min(map(str, later))} later"
            raise Error(problem, _ANOTHER_RUN, path=place)
    if not early.total:
        return
    if late.total and _kind(late) != _kind(early):
        problem = f"this file holds {_kind(early)}, and the later one {_kind(late)}"
        raise Error(problem, "give --since an earlier copy of the same file", path=place)
    if late.total and bool(late.reports) != bool(early.reports):
        raise Error(
            "only one of the two files is a saved profile", "give --since an earlier copy of the same file", path=place
        )
    if late.total < early.total:
        raise Error(f"the total fell from {early.total} here to {late.total} in the later file", if_fell, path=place)
    if {_key(thread) for thread in late.threads}.isdisjoint(map(_key, early.threads)):
        raise Error("the two files have no thread in common", _ANOTHER_RUN, path=place)


def _kind(capture: Capture) -> str:
    by_thread = " by thread" if any(thread.id is not None for thread in capture.threads) else ""
    return ("addresses" if capture.is_flat else "stacks") + by_thread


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
