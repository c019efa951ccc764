"""The Firefox Profiler's processed format, at a version that the viewer upgrades by itself."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from aps5conv.api import CallTree, Context, Frame, Module, Profile, Stack, project
from aps5conv_plugins.outputs.tables import Strings

# The viewer drops weights when several threads are selected, so up to here each sample gets a row of its own.
_MOST_ROWS = 2_000_000
_COLOURS = ("orange", "green", "purple", "yellow", "red", "brown", "magenta", "blue")
_OTHER, _WAITING, _FIRST_MODULE = 0, 1, 2


def write(profile: Profile, context: Context) -> str:
    frames = _Frames(profile)
    labels = profile.thread_labels()
    tracks = [
        (label, t.id, frames.stacks(t.stacks, t.waiting or {}))
        for label, t in zip(labels, profile.threads, strict=True)
    ]
    tracks = [track for track in tracks if track[2]] or tracks[:1]
    merged: dict[Stack, int] = {}
    for _, _, stacks in tracks:
        for stack, count in stacks.items():
            merged[stack] = merged.get(stack, 0) + count
    row_per_sample = len(tracks) > 1 and profile.total <= _MOST_ROWS
    selected = list(range(len(tracks))) if row_per_sample else [0]
    if len(tracks) > 1 and not row_per_sample:
        tracks.insert(0, ("All threads", None, merged))
    tids = _distinct([thread_id for _, thread_id, _ in tracks])

    tree = CallTree(merged)
    interval = profile.sampling.interval_ms or 1
    document = {
        "meta": _meta(profile, frames.modules, len(tracks), selected),
        "libs": [_lib(module) for module in frames.modules],
        "pages": [],
        "shared": frames.shared_tables(tree),
        "threads": [
            _thread(label, tid, _samples({tree.node_of[s]: n for s, n in stacks.items()}, interval, row_per_sample))
            for (label, _, stacks), tid in zip(tracks, tids, strict=True)
        ],
    }
    return json.dumps(document, separators=(",", ":"), check_circular=False)


def _distinct(ids: Sequence[int | None]) -> list[int | str]:
    """The viewer needs a different id for each track."""
    uses = Counter(ids)
    distinct: list[int | str] = []
    for index, tid in enumerate(ids):
        if tid is None:
            distinct.append(str(index))
        else:
            distinct.append(tid if uses[tid] == 1 else f"{tid}.{index}")
    return distinct


class _Frames:
    """One frame for each level of inlining at each source line, and a second one for a leaf that waits."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.modules = sorted({function.module for function in profile.functions if function.module}, key=str)
        self._rows: list[tuple[Frame, int, int, bool]] = []
        """Each frame, its host function, its inline depth, and whether it waits."""
        ids = {frames: self._add(frames) for frames in sorted(set(profile.frames))}
        self._table = list(map(ids.__getitem__, profile.frames))
        self._waiting_twin: dict[int, int] = {}

    def stacks(self, every: Mapping[Stack, int], waiting: Mapping[Stack, int]) -> dict[Stack, int]:
        stacks = project(every, self._table)
        for stack, count in sorted(project(waiting, self._table).items()):
            if stack[-1] not in self._waiting_twin:
                self._waiting_twin[stack[-1]] = len(self._rows)
                self._rows.append((*self._rows[stack[-1]][:3], True))
            stacks[(*stack[:-1], self._waiting_twin[stack[-1]])] = count
            stacks[stack] -= count
            if not stacks[stack]:
                del stacks[stack]
        return stacks

    def shared_tables(self, tree: CallTree) -> dict[str, Any]:
        functions, rows, strings = self._profile.functions, self._rows, Strings()
        module_index = {module: index for index, module in enumerate(self.modules)}
        resources = [module_index[function.module] if function.module else -1 for function in functions]
        names = [strings[name] for name in self._profile.viewer_names()]
        files = Strings()
        source_of = {frame.function: files[frame.file] for frame, *_ in rows if frame.file}
        hosts = sorted({host for _, host, depth, _ in rows if depth and resources[host] >= 0})
        symbol_of = {host: index for index, host in enumerate(hosts)}
        category_of = [_OTHER if resource < 0 else _FIRST_MODULE + resource for resource in resources]
        return {
            "stackTable": _table(frame=tree.item, prefix=[None if parent < 0 else parent for parent in tree.parent]),
            "frameTable": _table(
                address=[start if (start := functions[row[1]].start) is not None else -1 for row in rows],
                inlineDepth=[depth for _, _, depth, _ in rows],
                category=[_WAITING if waits else category_of[host] for _, host, _, waits in rows],
                subcategory=0,
                func=[frame.function for frame, *_ in rows],
                nativeSymbol=[symbol_of.get(host) for _, host, _, _ in rows],
                innerWindowID=None,
                line=[frame.line or None for frame, *_ in rows],
                column=None,
            ),
            "funcTable": _table(
                name=names,
                isJS=False,
                relevantForJS=False,
                resource=resources,
                source=list(map(source_of.get, range(len(functions)))),
                lineNumber=None,
                columnNumber=None,
            ),
            "resourceTable": _table(
                lib=list(range(len(self.modules))), name=[strings[m.name] for m in self.modules], host=None, type=1
            ),
            "nativeSymbols": _table(
                libIndex=[resources[host] for host in hosts],
                address=[functions[host].start or 0 for host in hosts],
                name=[names[host] for host in hosts],
                functionSize=None,
            ),
            "sources": _table(filename=[strings[file] for file in files], uuid=None),
            "stringArray": list(strings),
        }

    def _add(self, frames: Sequence[Frame]) -> Stack:
        first = len(self._rows)
        self._rows += [(frame, frames[0].function, depth, False) for depth, frame in enumerate(frames)]
        return tuple(range(first, len(self._rows)))


def _table(**columns: object) -> dict[str, Any]:
    """The first column gives the length, and a value that is no list fills its column."""
    length = next(len(column) for column in columns.values() if isinstance(column, list))
    return {**{name: c if isinstance(c, list) else [c] * length for name, c in columns.items()}, "length": length}


def _samples(counts: Mapping[int, int], interval: float, row_per_sample: bool) -> dict[str, Any]:
    if not counts:  # The viewer cannot summarise a thread without rows.
        return {**_table(stack=[None], timeDeltas=0), "weight": [0], "weightType": "samples"}
    nodes = sorted(counts)
    if row_per_sample:
        nodes = list(chain.from_iterable(repeat(node, counts[node]) for node in nodes))
    weights = None if row_per_sample else [counts[node] for node in nodes]
    steps = [interval] * len(nodes) if weights is None else [weight * interval for weight in weights]
    return {**_table(stack=nodes, timeDeltas=[0, *steps][:-1]), "weight": weights, "weightType": "samples"}


def _thread(name: str, tid: int | str, samples: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "isMainThread": False,
        "processType": "default",
        "processName": "AnyPS5",
        "pid": "0",
        "tid": tid,
        "processStartupTime": 0,
        "processShutdownTime": None,
        "registerTime": 0,
        "unregisterTime": None,
        "pausedRanges": [],
        "samples": samples,
        "markers": _table(data=[], name=[], startTime=[], endTime=[], phase=[], category=[]),
    }


def _lib(module: Module) -> dict[str, Any]:
    identity = module.identity
    code_id = f"{identity.timestamp:08X}{identity.size:x}" if identity and identity.timestamp is not None else None
    names = dict.fromkeys(("name", "path", "debugName", "debugPath"), module.name)
    return {"arch": "x86_64", **names, "breakpadId": "", "codeId": code_id}


def _meta(profile: Profile, modules: Sequence[Module], tracks: int, selected: list[int]) -> dict[str, Any]:
    categories = [("Other", "grey"), ("Waiting", "lightblue")]
    categories += [(module.name, _COLOURS[index % len(_COLOURS)]) for index, module in enumerate(modules)]
    unknown_time = "" if profile.sampling.interval_ms else "; 1 ms stands for one sample"
    return {
        "version": 32,
        "preprocessedProfileVersion": 60,
        "interval": profile.sampling.interval_ms or 1,
        "startTime": 0,
        "processType": 0,
        "stackwalk": 1,
        "product": f"{profile.title} (the order of samples is not time{unknown_time})",
        "importedFrom": "aps5conv",
        "categories": [{"name": name, "color": colour, "subcategories": ["Other"]} for name, colour in categories],
        "markerSchema": [],
        "initialVisibleThreads": list(range(tracks)),
        "initialSelectedThreads": selected,
        "symbolicated": True,
        "symbolicationNotSupported": True,
        "usesOnlyOneStackType": True,
        "sourceCodeIsNotOnSearchfox": True,
        "keepProfileThreadOrder": True,
    }
