"""What every report says about a profile besides its functions, in the same words."""

from collections.abc import Iterator

from aps5conv.api import Comparison, Measure, Profile, percent

MEASURES: tuple[Measure, Measure] = ("self", "inclusive")


def remarks(profile: Profile) -> Iterator[str]:
    total = profile.total
    if total < profile.captured:
        yield filtered(profile)
    if interval := profile.sampling.interval_ms:
        yield f"wall time: {duration(total * interval)} at {interval:.4g} ms a sample"
    for label, count, meaning in (
        ("waiting", profile.waiting, "--busy leaves them out"),
        ("truncated", profile.truncated, "their outer callers are missing"),
        ("unlisted", profile.unlisted, "the file has no row for them"),
    ):
        if count:
            yield f"{label}: {count} samples ({percent(count, total):.1f}%); {meaning}"
    if not profile.has_inclusive:
        yield "no inclusive counts: without stacks, the callers of the samples that are left are unknown"
    elif profile.is_flat:
        yield "no stacks: inclusive counts each occurrence, so under recursion it is an upper bound"


def filtered(profile: Profile) -> str:
    share = percent(profile.total, profile.captured)
    return f"filtered: {profile.total} of {profile.captured} samples are left ({share:.1f}%)"


def diff_remarks(comparison: Comparison) -> Iterator[str]:
    yield f"* marks a change beyond sampling noise ({comparison.method} in {comparison.tests} comparisons)"
    for side, profile in (("before", comparison.before), ("after", comparison.after)):
        if profile.total < profile.captured:
            yield f"{side}, {filtered(profile)}"
    if comparison.before.is_flat or comparison.after.is_flat:
        yield "no stacks: only self counts are tested, because inclusive ones count each occurrence"


def duration(ms: float) -> str:
    return f"{ms / 1000:.2f} s" if ms >= 1000 else f"{ms:.1f} ms"
