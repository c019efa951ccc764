"""The top of the page: a verdict, a few figures, and findings that lead to a function or a time."""

from collections.abc import Iterator

from aps5conv.api import Breakdown, Change, Comparison, Profile, Row, Shift, percent
from aps5conv_plugins.outputs.html.functions import FunctionList, Json
from aps5conv_plugins.outputs.remarks import count_heading, duration, filtered
from aps5conv_plugins.outputs.verdict import cause_name, frame_rows, headline, stands_out
from aps5conv_plugins.outputs.wording import onset_facts, short, when

_MOST_FINDINGS = 3
_LEAST_WAIT_MS = 0.05
_LEAST_PERCENT = 0.05
# In a table they stand below the row that gives their unit. A run's page has percentages under the same words.
_WITH_UNITS = {"waiting": "waiting, ms", "perhaps waiting": "perhaps waiting, ms"}


def run_summary(profile: Profile, found: Breakdown, functions: FunctionList) -> Json:
    hottest = _hottest_own_code(profile)
    onsets = found.timeline.onsets[:_MOST_FINDINGS] if found.timeline else []
    parts = [f"{profile.frame_ms:.1f} ms a frame"] if profile.frame_ms else []
    parts.append(f"{short(hottest.function)} {_cost(profile, hottest)}" if hottest else "no function has samples")
    parts += [f"{short(onset.function)} {when(onset)}" for onset in onsets[:1]]
    findings = [
        {
            "name": short(onset.function),
            "text": onset_facts(onset, profile.unit),
            "function": functions[onset.function],
            "seconds": [onset.earliest_s, onset.end_s],
        }
        for onset in onsets
    ]
    return {
        "headline": "; ".join(parts),
        "figures": list(_run_figures(profile)),
        "caveats": list(_caveats(profile)),
        "findings": [*findings, *_slowest(profile, found)],
        "firstChoice": functions[hottest.function] if hottest else -1,
    }


def change_summary(comparison: Comparison, functions: FunctionList) -> Json:
    time = comparison.time
    if time is None:
        return _summary_of_shares(comparison, functions)
    findings = [
        _shift_finding(cause_name(cause, short), cause.busy, when(cause.onset) if cause.onset else "")
        | {"function": functions[cause.function], "direction": 1 if cause.busy.ms > 0 else -1}
        for cause in time.causes
    ]
    findings += [
        _shift_finding(f"waiting in {short(caller)}", shift, "which is not judged") | {"function": functions[caller]}
        for caller, shift in list(time.waits.items())[:_MOST_FINDINGS]
        if abs(shift.ms) >= _LEAST_WAIT_MS
    ]
    largest = [cause.function for cause in time.causes] or [shift.function for shift in time.shifts("self", 1)]
    return {
        "headline": headline(time),
        "figures": [
            {"label": _WITH_UNITS.get(label, label), "before": before, "value": after, "change": change}
            for label, before, after, change in frame_rows(time)
        ],
        "findings": findings,
        "firstChoice": functions[largest[0]] if largest else -1,
    }


def _caveats(profile: Profile) -> Iterator[str]:
    """The page travels without the warnings of the run that wrote it."""
    if profile.total < profile.captured:
        yield filtered(profile)
    if profile.frame_times and profile.frame_times.is_in_doubt:
        yield "the frames may not be those in which the samples were taken, or not all of them"


def _hottest_own_code(profile: Profile) -> Row | None:
    """A library's function, such as a wait, only if no other is among the hottest."""
    rows = profile.hottest("self", 10)
    return next((row for row in rows if not row.function.is_library), rows[0] if rows else None)


def _cost(profile: Profile, row: Row) -> str:
    if row.ms_per_frame is not None:
        return f"takes {row.ms_per_frame:.1f} ms"
    return f"has {percent(row.samples, profile.total):.1f}% of {profile.unit.amount(profile.total, grouped=True)}"


def _run_figures(profile: Profile) -> Iterator[Json]:
    if profile.frame_ms:
        label = "mean frame, ms" if profile.runs == 1 else f"mean of {profile.runs} runs' frames, ms"
        yield {"label": label, "value": f"{profile.frame_ms:.1f}"}
        if frames := profile.frame_times:
            about = "" if frames.has_each_frame else "~"
            yield {"label": "median", "value": f"{about}{frames.median_ms:.1f}"}
            yield {"label": "p99", "value": f"{about}{frames.p99_ms:.1f}"}
        yield {"label": "FPS", "value": f"{1000 / profile.frame_ms:.1f}"}
    yield {"label": count_heading(profile.unit), "value": profile.unit.cell(profile.total, grouped=True)}
    if interval := profile.sampling.interval_ms:
        yield {"label": "sampled time", "value": duration(profile.total * interval)}
    if len(profile.threads) > 1:
        yield {"label": "threads", "value": f"{len(profile.threads):,}"}
    for label, count in (("waiting", profile.waiting), ("perhaps waiting", profile.maybe_waiting())):
        if percent(count, profile.total) >= _LEAST_PERCENT:
            yield {"label": label, "value": f"{percent(count, profile.total):.1f}%"}


def _slowest(profile: Profile, found: Breakdown) -> Iterator[Json]:
    """The longest hitches; or of the frames, which are many alike, the longest alone."""
    if not (found.timeline and profile.clock):
        return
    has_hitches = bool(profile.clock.hitches)
    for stretch in found.timeline.slowest[: _MOST_FINDINGS if has_hitches else 1]:
        text = f"takes {1000 * (stretch.end_s - stretch.start_s):.1f} ms, at {stretch.start_s:.2f} s"
        name = stretch.label or ("A hitch" if has_hitches else "The slowest frame")
        yield {"name": name, "text": text, "seconds": [stretch.start_s, stretch.end_s]}


def _shift_finding(name: str, shift: Shift, remark: str) -> Json:
    text = ", ".join(filter(None, [f"{shift.before:.2f} to {shift.after:.2f} ms a frame", remark]))
    return {"amount": f"{shift.ms:+.2f} ms", "name": name, "text": text}


def _summary_of_shares(comparison: Comparison, functions: FunctionList) -> Json:
    changes = sorted(comparison.changes("self"), key=lambda change: -abs(change.points))
    real = [change for change in changes if stands_out(change, comparison)]
    largest = [f"{short(change.function)} {change.points:+.1f} points" for change in real[:_MOST_FINDINGS]]
    nothing = "no function's share changed beyond noise" if comparison.is_tested else "no function's share changed"
    unit = comparison.after.unit
    before, after = (unit.cell(side.total, grouped=True) for side in (comparison.before, comparison.after))
    return {
        "headline": "; ".join(largest) or nothing.capitalize(),
        "figures": [{"label": count_heading(unit), "before": before, "value": after}],
        "findings": [_share_finding(change, functions) for change in real[:_MOST_FINDINGS]],
        "firstChoice": functions[(real or changes)[0].function] if changes else -1,
    }


def _share_finding(change: Change, functions: FunctionList) -> Json:
    return {
        "amount": f"{change.points:+.2f} points",
        "direction": 1 if change.points > 0 else -1,
        "name": short(change.function),
        "text": f"{change.before_percent:.1f}% to {change.after_percent:.1f}%",
        "function": functions[change.function],
    }
