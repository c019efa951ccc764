"""What the page holds of one profile."""

from collections.abc import Sequence
from itertools import pairwise

from aps5conv.api import Breakdown, Context, Detail, Function, Profile, diagnose, percent
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.html.code import code_data, line_remarks, without_paths
from aps5conv_plugins.outputs.html.functions import FunctionList, Json
from aps5conv_plugins.outputs.html.summary import run_summary
from aps5conv_plugins.outputs.html.timeline import timeline_data
from aps5conv_plugins.outputs.remarks import remarks

_KINDS = ("working", "waiting", "perhaps waiting", "returns")


def run_data(detail: Detail, functions: FunctionList, context: Context, changed: Sequence[Function] = ()) -> Json:
    """`changed` are functions whose code is wanted, however cold they are on this side."""
    profile, found = detail.counted, detail.breakdown()
    index_of = [functions[function] for function in detail.drawn.functions]
    return {
        "title": profile.title,
        "summary": run_summary(profile, found, functions),
        "remarks": [*remarks(profile), *line_remarks([detail])],
        "rowHeading": profile.grouping.capitalize(),
        "isFlat": profile.is_flat,
        "hasInclusive": profile.has_inclusive,
        "countsInlined": any(len(frames) > 1 for frames in profile.frames),
        "intervalMs": profile.sampling.interval_ms,
        "tree": {
            "function": [-1, *(index_of[function] for function in found.function)],
            "depth": [0, *(depth + 1 for depth in found.depth)],
            "inlined": [0, *map(int, found.is_inlined)],
        },
        "parts": _parts(found),
        "threads": _threads(profile, found),
        "timeline": timeline_data(profile, found, context.settings),
        "modules": _modules(detail.named),
        "code": code_data(detail, functions, context, changed),
    }


def _parts(found: Breakdown) -> Json:
    """As columns. Each node is given as the step from the one before, which compresses to a fraction."""
    parts = found.parts
    return {
        "thread": [part.thread for part in parts],
        "slice": [part.slice for part in parts],
        "kind": [_KINDS.index(part.kind) for part in parts],
        "size": [len(part.counts) for part in parts],
        # The page's tree has a root of its own, before the first node.
        "step": [node - previous for part in parts for previous, node in pairwise([-1, *part.counts])],
        "count": [count for part in parts for count in part.counts.values()],
    }


def _threads(profile: Profile, found: Breakdown) -> list[Json]:
    rows = zip(profile.threads, profile.thread_labels(), found.captured, found.recorded_within, strict=True)
    return [
        {
            "label": label,
            "process": thread.process_label,
            "source": thread.source,
            "neverWaits": thread.never_waits,
            "run": thread.run,
            "ticksASecond": thread.ticks_a_second,
            "recordedWithin": recorded_within,
            "frameMsASample": profile.frame_ms_a_sample(thread),
            "captured": captured,
        }
        for thread, label, captured, recorded_within in rows
    ]


def _modules(profile: Profile) -> list[Json]:
    has_names = profile.grouping not in ("module", "address")
    return [
        {
            "name": finding.module.name,
            "colour": colours.of_module(finding.module),
            "own": percent(finding.own, profile.total),
            "inclusive": percent(finding.inclusive, profile.total) if not profile.is_flat else None,
            "named": finding.named_percent if has_names else None,
            "status": finding.status,
            "sources": ", ".join(sorted(finding.report.sources)),
            "next": without_paths(finding.next_step or "", "see aps5conv doctor"),
        }
        for finding in diagnose(profile).modules
    ]
