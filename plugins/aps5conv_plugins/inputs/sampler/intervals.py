"""Intervals: flat rows for every thread, appended across runs. Names escape bytes as `\\xHH`.

# interval startMs=0 endMs=20004 intervalRounds=5 pid=88 run=3600000000000 sequence=1
thread 700 created 134000000000000000 name "worker" samples 5 empty 0 failedContext 0
  MODULE 0xRVA SELF INCLUSIVE
# complete pid=88 run=3600000000000 sequence=1
"""

import re
from dataclasses import dataclass, field

from aps5conv.api import Capture, CaptureBuilder, Clock, Context, Origin, Sampling, Source, Thread, Timed
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.siblings import borrow_records
from aps5conv_plugins.inputs.sampler.timed import add_flat_rows, last_run, own_lines, unescape

_FIELD = re.compile(r"\b(\w+) *= *([0-9]{1,19})\b")
_COMPLETE = re.compile(r"# *complete\b", re.I)
_THREAD = re.compile(r'thread +([0-9]{1,18}) +created +([0-9]+) +name +"([^"]*)" +samples +([0-9]+)\b.*', re.I)
_KEY = ("pid", "run", "sequence")

_Line = tuple[int, re.Match[str]]


@dataclass
class _Record:
    fields: dict[str, int]
    threads: list[tuple[_Line, list[_Line]]] = field(default_factory=list)
    """Each heading with its rows."""
    bad_lines: list[int] = field(default_factory=list)


def read_intervals(source: Source, context: Context) -> Capture:
    builder = CaptureBuilder()
    borrow_records(builder, source, context)
    records = last_run(_runs(source, context), source, context)
    threads: dict[tuple[int, str], Thread] = {}
    for record in records:
        stretch = record.fields["startms"] / 1000, record.fields["endms"] / 1000
        for number in record.bad_lines:
            source.reject(number, 'expected `thread ID created TIME name "NAME" samples N` or a row')
        for (number, heading), rows in record.threads:
            thread = _thread(builder, threads, int(heading[1]), heading[2], unescape(heading[3]))
            before = thread.total
            add_flat_rows(builder, thread, rows, stretch, source)
            if (empty := source.count(number, heading[4]) - (thread.total - before)) > 0:
                builder.add(thread, Timed(*stretch, (builder.label("[unlisted]"),), empty))
    origin = Origin(for_stacks="sample the thread into a collapsed file (STEM.collapsed.txt)")
    if not records:
        return builder.build(origin=origin)
    rounds = sum(record.fields.get("intervalrounds", 0) for record in records)
    ms = sum(record.fields["endms"] - record.fields["startms"] for record in records)
    clock = Clock(
        start_s=min(record.fields["startms"] for record in records) / 1000,
        end_s=max(record.fields["endms"] for record in records) / 1000,
        steady_zero_s=records[0].fields["run"] / 1e9,
    )
    return builder.build(Sampling(attempts=rounds or None, interval_ms=ms / rounds if rounds else None), origin, clock)


def _thread(builder: CaptureBuilder, known: dict[tuple[int, str], Thread], id: int, created: str, name: str) -> Thread:
    """Windows gives an ended thread's id to a later one, which is then told apart by when it was created."""
    if (id, created) not in known:
        is_reused = builder.thread(id).is_flat
        thread = known[id, created] = builder.thread(id, source=f"created {created}" if is_reused else "")
        thread.is_flat, thread.returns = True, {}
    thread = known[id, created]
    thread.name = "".join(filter(str.isprintable, name)) or thread.name
    return thread


def _runs(source: Source, context: Context) -> list[list[_Record]]:
    """The complete records of each run. Of those with one key, the last counts."""
    runs: dict[tuple[int, int], dict[int, _Record]] = {}
    record = None
    incomplete: list[int] = []
    for number, text in own_lines(source, "intervals"):
        if re.match(grammar.INTERVAL_HEADER, text):
            incomplete.append(number)
            record = _Record(_fields(text))
        elif _COMPLETE.match(text) and record:
            fields, key = record.fields, [_fields(text).get(name) for name in _KEY]
            is_whole = {"startms", "endms", *_KEY} <= fields.keys() and fields["startms"] <= fields["endms"]
            if is_whole and key == [fields[name] for name in _KEY]:
                runs.setdefault((fields["pid"], fields["run"]), {})[fields["sequence"]] = record
                incomplete.pop()
            record = None
        elif text.startswith("#"):
            continue
        elif record is None:
            source.reject(number, "expected `# interval ...`")
        elif heading := _THREAD.fullmatch(text):
            record.threads.append(((number, heading), []))
        elif record.threads and (row := grammar.FLAT_ROW.fullmatch(text)):
            record.threads[-1][1].append((number, row))
        else:
            record.bad_lines.append(number)
    if incomplete:
        context.warn(
            f"{source.name}:{incomplete[0]}: records that are not complete are left out, {len(incomplete)} in all"
        )
    return [[run[sequence] for sequence in sorted(run)] for run in runs.values()]


def _fields(text: str) -> dict[str, int]:
    return {key.lower(): int(value) for key, value in _FIELD.findall(text)}
