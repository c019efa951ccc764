"""Small profiles in each format, and what a loaded one holds."""

import json
from collections import Counter


def stacks_of(profile, thread=None):
    """Counts by stack, spelled as in a folded file."""
    found = Counter()
    for stack, count in profile.function_stacks(thread).items():
        found[";".join(profile.functions[index].spelling for index in stack)] += count
    return found


def saved(write, document, name="in.json"):
    return write(json.dumps(document), name)


def speedscope(*profiles, frames="abc"):
    frames = [{"name": frame} if isinstance(frame, str) else frame for frame in frames]
    return {"shared": {"frames": frames}, "profiles": list(profiles)}


def sampled(samples, weights, unit="none", name="one"):
    return {"type": "sampled", "name": name, "unit": unit, "samples": samples, "weights": weights}


def evented(*events, unit="milliseconds"):
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "name": "one", "unit": unit, "startValue": 0, "events": events}


def node(id, name, children=(), url="", line=-1):
    frame = {"functionName": name, "scriptId": "1", "url": url, "lineNumber": line, "columnNumber": 0}
    return {"id": id, "callFrame": frame, "children": list(children)}


NODES = [
    node(1, "(root)", [2, 4, 5, 6]),
    node(2, "main", [3]),
    node(3, "work"),
    node(4, "(idle)"),
    node(5, "(program)"),
    node(6, "(garbage collector)"),
]


def cpuprofile(samples=(2, 3, 3, 2), deltas=(5, 10, 20, 30), nodes=NODES):
    return {"nodes": nodes, "startTime": 100, "endTime": 999, "samples": list(samples), "timeDeltas": list(deltas)}


def event(phase, name, ts, dur=None, tid=1, **more):
    fields = {"ph": phase, "name": name, "ts": ts, "dur": dur, "pid": 7, "tid": tid, **more}
    return {key: value for key, value in fields.items() if value is not None}


def chunked_profile(start, name, length=10, id="0x1", tid=1, **about):
    data = {"cpuProfile": {"nodes": [node(2, name)], "samples": [2, 2]}, "timeDeltas": [0, length]}
    return [
        event("P", "Profile", start, id=id, tid=tid, args={"data": about}),
        event("P", "ProfileChunk", start + 20, id=id, tid=99, args={"data": data}),
    ]


def table(**columns):
    length = len(next(iter(columns.values())))
    return {name: cells if isinstance(cells, list) else [cells] * length for name, cells in columns.items()} | {
        "length": length
    }


def firefox(version=49, stack=(0, 1, 1, 2, None), weight=None, weight_type="samples", prefix=(None, 0, 1)):
    """`main` calls `draw`, into which `bind` is inlined, in the layout of this version."""
    strings = ["main", "draw", "bind", "game.exe", "draw.cpp"]
    stacks = table(frame=[0, 1, 2], prefix=list(prefix), category=0, subcategory=0)
    frames = table(func=[0, 1, 2], address=[0x1010, 0x2020, 0x2020], inlineDepth=[0, 0, 1], line=[None, 57, 43])
    frames |= table(category=[0] * 3, subcategory=0, nativeSymbol=None, innerWindowID=0, column=None)
    frames["implementation"] = [None] * 3
    functions = table(name=[0, 1, 2], resource=0, fileName=[None, 4, 4], lineNumber=None, columnNumber=None)
    functions |= table(isJS=[False] * 3, relevantForJS=False)
    resources = table(name=[3], lib=0, host=None, type=1)
    samples = table(stack=list(stack), time=[10 + 2 * row for row in range(len(stack))])
    thread = {
        "name": "Render", "tid": "8", "pid": "7", "processName": "game.exe", "processType": "default",
        "isMainThread": False, "processStartupTime": 0, "registerTime": 0, "pausedRanges": [],
        "processShutdownTime": None, "unregisterTime": None,
        "samples": samples | {"weight": weight, "weightType": weight_type},
        "markers": table(name=[], data=[], startTime=[], endTime=[], phase=[], category=[]),
    }  # fmt: skip
    shared = {}
    (shared if version >= 56 else thread)["stringArray"] = strings
    if version >= 58:
        shared["sources"] = table(filename=[4], id=None, startLine=1, startColumn=1, sourceMapURL=None, content=None)
        functions["source"] = [None, 0, 0]
        del functions["fileName"]
    if version >= 64:
        shared["sourceLocationTable"] = table(source=[], line=[], column=[])
        functions["originalLocation"], frames["originalLocation"] = [None] * 3, [None] * 3
    if version >= 66:
        stacks["prefixOffset"] = [0 if up is None else row - up for row, up in enumerate(stacks.pop("prefix"))]
    if version >= 70:
        frames["lib"] = resources.pop("lib") * 3
    if version >= 71:
        frames |= {"flags": [2 | 4, 2 | 4 | 16, 1 | 2 | 4 | 16], "line": [99, 57, 43]}
        frames |= dict.fromkeys(("nativeSymbol", "column", "originalLocation"), (0, 0, 0))
        del frames["inlineDepth"]
    if version >= 75:
        functions |= {"flags": [4, 4 | 8, 4 | 8]}
        functions |= dict.fromkeys(("source", "lineNumber", "columnNumber", "originalLocation"), (0, 0, 0))
    (shared if version >= 60 else thread).update(
        stackTable=stacks,
        frameTable=frames,
        funcTable=functions,
        resourceTable=resources,
        nativeSymbols=table(libIndex=[], address=[], name=[], functionSize=[]),
    )
    meta = {"preprocessedProfileVersion": version, "version": 24, "interval": 2, "startTime": 0, "product": "game"}
    meta |= {"categories": [{"name": "Other", "color": "grey", "subcategories": ["Other"]}], "markerSchema": []}
    lib = dict.fromkeys(("name", "path", "debugName", "debugPath"), "game.exe") | {"breakpadId": "", "codeId": None}
    return {"meta": meta | {"symbolicated": True}, "libs": [lib], "shared": shared, "threads": [thread]}


def gecko(*texts, libs=()):
    """One stack of these frames, sampled three times, and then its root alone."""
    stacks = [[row - 1 if row else None, row] for row in range(len(texts))]
    leaf = len(texts) - 1
    frame_schema = {"location": 0, "implementation": 1, "optimizations": 2, "line": 3, "column": 4, "category": 5}
    sample_schema = {"stack": 0, "time": 1, "responsiveness": 2}
    thread = {
        "name": "GeckoMain", "tid": 8, "pid": 7, "processType": "tab", "registerTime": 0, "unregisterTime": None,
        "stringTable": list(texts),
        "markers": {"schema": {"name": 0, "time": 1, "data": 2}, "data": []},
        "frameTable": {"schema": frame_schema, "data": [[row] for row in range(len(texts))]},
        "stackTable": {"schema": {"prefix": 0, "frame": 1}, "data": stacks},
        "samples": {"schema": sample_schema, "data": [[leaf, 1], [leaf, 2.5], [leaf, 3], [0, 5]]},
    }  # fmt: skip
    meta = {"version": 12, "interval": 1, "startTime": 1000}
    return {"meta": meta, "libs": list(libs), "threads": [thread], "processes": []}


def from_the_panel(profile):
    return {"duration": 5, "profile": profile, "systemHost": {"name": "Firefox"}}


EACH_FORMAT = {
    "speedscope": speedscope(sampled([[0, 1], [0]], [3, 2]), sampled([[2]], [4], name="two")),
    "cpuprofile": cpuprofile(),
    "trace": {"traceEvents": [event("X", "a", 0, 9), event("B", "b", 2), event("E", "b", 5), event("X", "c", 9, 1)]},
    "chunks": {"traceEvents": chunked_profile(100, "main") + chunked_profile(105, "other", 3, id="0x2")},
    "firefox": firefox(),
    "gecko": gecko("(root)", "f (http://host/a.js:3:1)"),
}
