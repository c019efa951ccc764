"""Hitches: samples that a fork takes only while a step is slow. Each has its own time, and is leaf first.

hitch 1 packet 0x15 41.50 ms at 9000.2 ms, 3 samples        or ... ms, caller 700
  1.25 F;F;F                                                 thread 700 NAME

Where the slow steps of two threads overlap, each hitch lists the samples that they share.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aps5conv.api import Capture, CaptureBuilder, Clock, Context, Hitch, Source, Timed
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.siblings import borrow_records
from aps5conv_plugins.inputs.sampler.timed import NUMBER, last_run, stack_of, whole_lines

_THREAD = re.compile(r"thread +([0-9]{1,18})(?: +(.*))?", re.I)
_SAMPLE = re.compile(rf"{NUMBER}(?: +(.*))?")
_DEEPEST_OF_ONE_THREAD, _DEEPEST_OF_ALL_THREADS = 48, 24
_STEPS_A_SECOND = 10_000  # A hitch's start is rounded to these.


class _Sample(NamedTuple):
    number: int
    """Of its line."""
    thread_id: int | None
    thread_name: str
    seconds: float
    frames: str


@dataclass
class _Record:
    hitch: Hitch
    stated: int | None
    samples: list[_Sample] = field(default_factory=list)


def read_hitches(source: Source, context: Context) -> Capture:
    builder = CaptureBuilder()
    borrow_records(builder, source, context)
    records = last_run(_runs(source), source, context)
    end = 0.0
    for record in records:
        if record.stated is not None and record.stated != len(record.samples):
            found = f"has {len(record.samples)} of its {record.stated} samples"
            context.warn(f"{source.name}: the hitch at {record.hitch.start_s:g} s {found}; the file may be cut off")
        end = max(end, record.hitch.end_s)
    for number, thread_id, name, seconds, frames in _each_sample_once(records):
        deepest = _DEEPEST_OF_ONE_THREAD if thread_id is None else _DEEPEST_OF_ALL_THREADS
        if stack := stack_of(builder, frames.split(";") if frames else [], deepest=deepest):
            builder.add(builder.thread(thread_id, name), Timed(seconds, seconds, stack, 1))
            end = max(end, seconds)
        else:
            source.reject(number, "expected `MS FRAME;FRAME;...`")
    hitches = tuple(record.hitch for record in records)
    return builder.build(clock=Clock(start_s=0.0, end_s=end, is_continuous=False, hitches=hitches))


def _each_sample_once(records: Sequence[_Record]) -> Iterator[_Sample]:
    """A thread's samples are at least a millisecond apart."""
    listed_in: dict[tuple[int | None, int], _Record] = {}
    for record in records:
        for sample in record.samples:
            step = round(sample.seconds * _STEPS_A_SECOND)
            nearby = (listed_in.get((sample.thread_id, other), record) for other in range(step - 2, step + 3))
            if all(other is record for other in nearby):
                listed_in[sample.thread_id, step] = record
                yield sample


def _runs(source: Source) -> list[list[_Record]]:
    runs: list[list[_Record]] = [[]]
    previous = -1
    record, thread_id, name = None, None, ""
    for number, text in whole_lines(source, "hitches"):
        if heading := re.match(grammar.HITCH_HEADING, text):
            if int(heading["number"]) <= previous:
                runs.append([])
            previous, start = int(heading["number"]), float(heading["at"]) / 1000
            hitch = Hitch(start, start + float(heading["ms"]) / 1000, " ".join(heading["label"].split()))
            record, thread_id, name = _Record(hitch, int(heading["samples"]) if heading["samples"] else None), None, ""
            runs[-1].append(record)
        elif record and (thread := _THREAD.fullmatch(text)):
            thread_id, name = int(thread[1]), thread[2] or ""
        elif record and (sample := _SAMPLE.fullmatch(text)):
            seconds = record.hitch.start_s + float(sample[1]) / 1000
            record.samples.append(_Sample(number, thread_id, name, seconds, sample[2]))
        elif not text.startswith("#"):
            source.reject(number, "expected `hitch N LABEL 0xVALUE MS ms at MS ms, ...` or `MS FRAME;FRAME;...`")
            if text.lower().startswith("hitch"):  # The samples that follow are not the previous hitch's.
                record = None
    return runs
