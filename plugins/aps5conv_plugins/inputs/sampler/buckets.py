"""Buckets: root-first stacks for each half second in which a fork's gate was open. They are appended across runs.

# overlap polls=4000 ... cadence_ms=5 bucket_ms=500
# module ...
# bucket 7200 begin_ns 3600000000000 samples 4
F;F;F 4
"""

import math
import re

from aps5conv.api import Capture, Clock, Context, Source, Timed
from aps5conv_plugins.inputs.sampler import grammar
from aps5conv_plugins.inputs.sampler.file import SamplerFile
from aps5conv_plugins.inputs.sampler.timed import last_run, stack_of, whole_lines

_BUCKET = re.compile(r"# *bucket +[0-9]+ +begin_ns +([0-9]{1,19}) +samples +([0-9]+)", re.I)
_STACK = re.compile(r"(.*\S) +([0-9]+)")
_USUAL_BUCKET_MS = 500


def read_buckets(source: Source, context: Context) -> Capture:
    file = SamplerFile(source, context)
    builder, thread = file.builder, file.builder.thread()
    lines = last_run(_runs(source), source, context)
    begins = [int(bucket[1]) for _, text in lines if (bucket := _BUCKET.fullmatch(text))]
    zero_ns = min(begins, default=0)
    length, stated, end = _USUAL_BUCKET_MS / 1000, 0, 0.0
    start, dropped = None, 0.0
    for number, text in lines:
        if re.match(grammar.BUCKETS_HEADER, text):
            fields = _fields(text)
            length, dropped = fields.get("bucket_ms", _USUAL_BUCKET_MS) / 1000, fields.get("dropped", 0)
        elif bucket := _BUCKET.fullmatch(text):
            start = (int(bucket[1]) - zero_ns) / 1e9
            stated, end = stated + source.count(number, bucket[2]), max(end, start + length)
        elif grammar.RECORD_START.match(text) or (text.startswith("#") and not text.lower().startswith("# bucket ")):
            file.comment(number, text)
        elif (
            start is not None
            and (line := _STACK.fullmatch(text))
            and (stack := stack_of(builder, line[1].split(";")[::-1]))
        ):
            count = source.count(number, line[2])
            if source.is_unfinished(number) and thread.total + count < stated:
                source.cut_off(number)
            else:
                builder.add(thread, Timed(start, min(start + length, end), stack, count))
        else:
            source.reject(number, "expected `# bucket K begin_ns NS samples N` or `FRAME;FRAME;... COUNT`")
    if thread.total < stated and not source.is_cut_off:
        context.warn(f"{source.name}: its stacks hold {thread.total} of {stated} samples; it may be cut off")
    if dropped:  # A running total.
        cause = "it keeps only a run's first 200,000, and none while the file is locked"
        context.warn(f"{source.name}: the sampler dropped {dropped:,.0f} samples; {cause}")
    return builder.build(clock=Clock(start_s=0.0, end_s=end, steady_zero_s=zero_ns / 1e9, is_continuous=False))


def _fields(header: str) -> dict[str, float]:
    return {key.lower(): float(value) for key, value in grammar.HEADER_FIELD.findall(header)}


class _Flush:
    """What the sampler appended at one time."""

    def __init__(self, lines: list[tuple[int, str]]) -> None:
        self.lines = lines
        self.fields = _fields(lines[0][1])
        self.builds: dict[str, tuple[str, str]] = {}
        self.begins_ns: list[int] = []
        self.samples = 0.0
        for _, text in lines:
            if bucket := _BUCKET.fullmatch(text):
                self.begins_ns.append(int(bucket[1]))
                self.samples += float(bucket[2])
            elif start := grammar.RECORD_START.match(text):
                self._note_build(text[start.end() :].lower())

    def _note_build(self, text: str) -> None:
        if record := grammar.RECORD.fullmatch(text):
            name, size, timestamp = record.group(1, 2, 3)
            self.builds[name] = size, timestamp


class _Run:
    def __init__(self) -> None:
        self.lines: list[tuple[int, str]] = []
        self._polls = -1.0
        self._builds: dict[str, tuple[str, str]] = {}
        self._first_ns: int | None = None
        self._captured = 0.0

    def may_go_on_with(self, flush: _Flush) -> bool:
        """Within a run a module stays one build, the clock goes forward, and the header's counts are running totals."""
        if any(self._builds.get(name, build) != build for name, build in flush.builds.items()):
            return False
        if self._first_ns is not None and max(flush.begins_ns, default=self._first_ns) < self._first_ns:
            return False
        if self._captured and flush.fields.get("captured") == flush.samples:  # It counts no sample but its own.
            return False
        polls = flush.fields.get("polls", math.inf)
        return polls > self._polls or (polls == self._polls and not flush.samples)  # The game may end before a poll.

    def add(self, flush: _Flush) -> None:
        self.lines += flush.lines
        self._polls = flush.fields.get("polls", self._polls)
        self._captured = flush.fields.get("captured", self._captured)
        self._builds |= flush.builds
        if self._first_ns is None:
            self._first_ns = min(flush.begins_ns, default=None)


def _runs(source: Source) -> list[list[tuple[int, str]]]:
    flushes: list[list[tuple[int, str]]] = [[]]
    for line in whole_lines(source, "buckets"):
        if re.match(grammar.BUCKETS_HEADER, line[1]):
            flushes.append([])
        flushes[-1].append(line)
    runs = [_Run()]
    for flush in map(_Flush, filter(None, flushes)):
        if not runs[-1].may_go_on_with(flush):
            runs.append(_Run())
        runs[-1].add(flush)
    return [run.lines for run in runs]
