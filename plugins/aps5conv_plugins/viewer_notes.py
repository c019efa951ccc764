"""What our speedscope and Firefox files say besides what the viewers read, so that they come back as they were.

The notes stand under the key `aps5conv`: one for the file, and one in each of its threads. A track without one only
repeats the samples of others.
"""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from aps5conv.api import CaptureBuilder, Clock, Function, Hitch, Identity, Module, Profile, Thread

KEY = "aps5conv"
VERSION = 1
ALL_THREADS = "All threads"
DECIMALS_OF_A_TIME = 6
"""In a Firefox file, whose times are milliseconds."""

Notes = dict[str, Any]

THREAD_FIELDS = {
    "id": int,
    "name": str,
    "source": str,
    "pid": int,
    "process": str,
    "is_flat": bool,
    "is_partial": bool,
    "never_waits": bool,
    "captured": int,
    "ticks": int,
    "ticks_a_second": float,
    "run": int,
    "frame_ms": float,
}


def of_profile(profile: Profile, names: Sequence[str], **more: object) -> Notes:
    """`names` are those in the file's own table of functions."""
    modules = dict.fromkeys(function.module for function in profile.functions if function.module)
    index_of = {module: index for index, module in enumerate(modules)}
    notes = {
        "version": VERSION,
        "unit": asdict(profile.unit),
        "interval_ms": profile.sampling.interval_ms,
        "grouping": profile.grouping,
        "clock": asdict(profile.clock) if profile.clock else None,
        # Without paths, which a file that is passed around should not give away.
        "modules": [[module.name, module.records, module.checksum, module.build_id] for module in modules],
        "functions": [
            [f.symbol, index_of[f.module] if f.module else None, f.start, f.kind, f.style, f.given_name, *f.aliases]
            for f in (row.whole for row in profile.functions)  # The core makes the rows of `--by line` again.
        ],
        **more,
    }
    if profile.origin.share_left_out:
        notes["share_left_out"] = profile.origin.share_left_out
    if profile.origin.is_on_demand:
        notes["is_on_demand"] = True
    if profile.origin.filters is not None:
        notes["filters"] = list(profile.origin.filters)
    # The functions are the bulk, and have no fractions.
    plain = _with_plain_numbers(notes | {"functions": None}) | {"functions": notes["functions"]}
    return notes | {"checksum": _checksum(plain, names)}


def of_thread(thread: Thread, profile: Profile, **more: object) -> Notes:
    blank = Thread()
    fields = {field: getattr(thread, field) for field in THREAD_FIELDS}
    fields["frame_ms"] = thread.frame_ms or profile.frame_ms
    return {field: value for field, value in fields.items() if value != getattr(blank, field)} | more


def are_intact(notes: Notes, names: Sequence[str]) -> bool:
    """False if another program has changed them, or the functions that they speak of."""
    rest = {key: notes[key] for key in notes if key != "checksum"}
    return notes.get("checksum") == _checksum(_with_plain_numbers(rest), names)


def functions_in(notes: Notes, builder: CaptureBuilder) -> list[tuple[int, int | None]]:
    """The builder's index of each function, and of its module."""
    modules = []
    for name, records, checksum, build_id in notes["modules"]:
        module = Module(name, tuple(Identity(*record) for record in records), checksum)
        modules.append(builder.separate_module(module.as_recorded(build_id=build_id)))
    functions = []
    for symbol, module_index, start, kind, style, given_name, *aliases in notes["functions"]:
        home = None if module_index is None else modules[module_index]
        function = Function(symbol, None, start, kind, style, given_name).with_aliases(tuple(aliases))
        functions.append((builder.function(function, home), home))
    return functions


def clock_in(notes: Notes) -> Clock | None:
    if notes["clock"] is None:
        return None
    return Clock(**notes["clock"] | {"hitches": tuple(Hitch(*hitch) for hitch in notes["clock"]["hitches"])})


def _checksum(notes: Notes, names: Sequence[str]) -> int:
    """It stays the same if the file is indented, or its keys are sorted."""
    return zlib.crc32(json.dumps([notes, names], sort_keys=True, check_circular=False).encode())


def _with_plain_numbers(notes: Notes) -> Notes:
    """A program that saves the file again may write `1.0` as `1`."""
    plain: Notes = json.loads(json.dumps(notes), parse_float=lambda digits: _plain(float(digits)))
    return plain


def _plain(number: float) -> float:
    return int(number) if number.is_integer() else number
