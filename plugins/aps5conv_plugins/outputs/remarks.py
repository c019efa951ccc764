"""What every report says about a profile besides its functions, in the same words."""

from collections.abc import Callable, Iterable, Iterator

from aps5conv.api import FrameTimes, Function, Measure, Profile, Thread, Unit, percent

MEASURES: tuple[Measure, Measure] = ("self", "inclusive")
_MOST_TWINS = 3


def remarks(profile: Profile) -> Iterator[str]:
    total, unit = profile.total, profile.unit
    if total < profile.captured:
        yield filtered(profile)
    if interval := profile.sampling.interval_ms:
        kind = "processor" if all(thread.never_waits for thread in profile.threads) else "wall"
        yield f"{kind} time: {duration(total * interval)} at {interval * unit.count(1):.4g} ms a sample"
    if frames := profile.frame_times:
        yield f"frame time: {frame_facts(frames)}"
        if profile.runs > 1 and profile.frame_ms:
            yield f"rows are the mean of {profile.runs} runs, whose mean frames average {profile.frame_ms:.2f} ms"
    for label, count, meaning in (
        ("waiting", profile.waiting, "--busy leaves them out"),
        ("perhaps waiting", profile.maybe_waiting(), "they are in system code that has no names"),
        ("truncated", profile.truncated, "their outer callers are missing"),
        ("unlisted", profile.unlisted, "the file has no row for them"),
    ):
        if count:
            yield f"{label}: {unit.amount(count)} ({percent(count, total):.1f}%); {meaning}"
    if not profile.has_inclusive:
        yield "no inclusive counts: without stacks, the callers of the samples that are left are unknown"
    elif profile.is_flat:
        yield (
            "no stacks: inclusive counts each occurrence, so under recursion it is an upper bound; "
            "it is too low for callers beyond the sampler's depth"
        )


def shared_code(functions: Iterable[Function], spell: Callable[[str], str] = str) -> Iterator[str]:
    """For those of the functions that the linker folded others into."""
    for function in dict.fromkeys(function for function in functions if function.aliases):
        twins = [spell(twin.name) for twin in function.twins[:_MOST_TWINS]]
        if more := len(function.aliases) - len(twins):
            twins.append(f"{more} more")
        yield f"{spell(function.spelling)} shares its code with {', '.join(twins)}, so its samples may be theirs"


def frame_facts(frames: FrameTimes) -> str:
    about = "" if frames.has_each_frame else "about "
    percentiles = f"median {about}{frames.median_ms:.1f}, p99 {about}{frames.p99_ms:.1f}"
    return f"{frames.mean_ms:.2f} ms ({percentiles}), {1000 / frames.mean_ms:.1f} FPS over {frames.seconds:.1f} s"


def time_cells(ms: float | None, ms_per_frame: float | None) -> str:
    """The columns that stand before a row's name, for the times that are known."""
    cells = ""
    if ms is not None:
        cells += f"{duration(ms):>9}  "
    if ms_per_frame is not None:
        cells += f"{ms_per_frame:6.2f} ms/frame  "
    return cells


def waiting_share(profile: Profile, thread: Thread) -> str:
    """A range, if unnamed system code leaves it in doubt."""
    least = f"{percent(thread.waiting_total, thread.total):.1f}%"
    most = f"{percent(thread.waiting_total + profile.maybe_waiting(thread), thread.total):.1f}%"
    return least if most == least else f"{least} to {most}"


def busiest_threads(profile: Profile, top: int) -> list[tuple[str, Thread]]:
    """The `top` threads with the most samples, or all, with their labels and in the profile's order."""
    threads = profile.threads
    kept = set(sorted(threads, key=lambda thread: -thread.total)[: top or None])
    return [(label, thread) for label, thread in zip(profile.thread_labels(), threads, strict=True) if thread in kept]


def filtered(profile: Profile) -> str:
    share = percent(profile.total, profile.captured)
    left, captured = profile.unit.cell(profile.total), profile.unit.amount(profile.captured)
    return f"filtered: {left} of {captured} are left ({share:.1f}%)"


def count_cell(unit: Unit, count: int, width: int = 8) -> str:
    """Aligned to the right, in a column of at least this width."""
    return unit.cell(count).rjust(count_width(unit, width))


def count_width(unit: Unit, least: int = 8) -> int:
    return max(least, len("1023.99 MiB")) if unit.name == "bytes" else least


def count_heading(unit: Unit) -> str:
    """A word that fits above the counts."""
    return {"nanoseconds": "time", "bytes": "size"}.get(unit.name, unit.name)


def duration(ms: float) -> str:
    return f"{ms / 1000:.2f} s" if ms >= 1000 else f"{ms:.1f} ms"
