"""Trace events: calls with their durations, or the samples that some tracers put among them."""

import json
from collections import defaultdict
from collections.abc import Hashable
from functools import cache
from operator import itemgetter
from typing import Any

from aps5conv.api import Capture, CaptureBuilder, Context, Frame, Location, Source, Thread
from aps5conv_plugins.inputs.json_profiles import checked
from aps5conv_plugins.inputs.json_profiles.cpuprofile import VALUES, Calls, Sampled, capture_of, remark_on_lines
from aps5conv_plugins.inputs.json_profiles.rows import TIME, Threads, interned
from aps5conv_plugins.inputs.json_profiles.spans import Pairing, Span, Sweep, add_pieces
from aps5conv_plugins.inputs.json_profiles.trace_profiles import ThreadKey, thread_key, v8_profiles
from aps5conv_plugins.inputs.json_profiles.tree import Budget, Tree

_UNNAMED = "(unnamed)"
_TIME_OF = itemgetter("ts")
_compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode


def read(root: Any, source: Source, context: Context) -> Capture:
    if isinstance(root, list):
        root = {"traceEvents": root}
    events, samples = root["traceEvents"], root.get("samples", []) if "stackFrames" in root else []
    trace = _Trace(events, source)
    profiles = v8_profiles(events, source, context)
    calls = [event for event in events if event.get("ph") in ("B", "E", "X")]
    if not (profiles or samples or calls):
        if source.is_cut_off:
            raise checked.DamagedError("it has no events")
        raise source.error(
            None, "the trace has no samples, and no B, E or X events", "record calls with their durations"
        )
    values = ["time"]
    if profiles or samples:
        values = [*VALUES, "events"] if calls else [*VALUES]
    value = source.choose_value(values, "time")
    if value == "events" or not (profiles or samples):
        return trace.of_calls(calls, context)
    if not profiles and len({_name(sample.get("name")) for sample in samples}) > 1:
        context.warn(f"{source.name}: its samples have different names, so they may be of unlike events; all are added")
    if profiles:
        remark_on_lines(source, context)
    sampled = trace.of_profiles(profiles) if profiles else trace.of_samples(samples, root["stackFrames"])
    start = min((each.microseconds[0] for each in sampled if each.microseconds), default=0)
    return capture_of(trace.threads, sampled, start, value)


class _Trace:
    def __init__(self, events: list[Any], source: Source) -> None:
        self._source, self._builder, self._budget = source, CaptureBuilder(), Budget(source)
        self.threads = Threads(self._builder)
        self._location = cache(self._new_location)
        self._has_args = False
        self._process_names: dict[Hashable, str] = {}
        self._thread_names: dict[ThreadKey, str] = {}
        for event in events:
            if event.get("ph") == "M" and event.get("name") == "process_name":
                self._process_names[thread_key(event)[0]] = _name(event.get("args", {}).get("name"))
            elif event.get("ph") == "M" and event.get("name") == "thread_name":
                self._thread_names[thread_key(event)] = _name(event.get("args", {}).get("name"))

    def of_calls(self, events: list[Any], context: Context) -> Capture:
        for event in events:
            event["ts"] = _number(event["ts"], "a time")
        start = min(map(_TIME_OF, events))
        sweep, pieces, unended, unbegun = Sweep(self._budget), {}, 0, 0
        location_of = self._location_by_name if context.settings.names == "short" else self._location_with_args
        for key, own in _by_thread(events).items():
            pairing, spans = Pairing(), []
            for order, event in enumerate(sorted(own, key=_TIME_OF)):
                at = round(1000 * (event["ts"] - start))
                if event["ph"] == "X":
                    spans.append(Span(at, at + _nanoseconds(event), order, location_of(event)))
                elif event["ph"] == "B":
                    pairing.begin(event.get("name") or "", at, order, location_of(event))
                else:
                    pairing.end(event.get("name") or None, at)
            last = max(at, max((span.end for span in spans), default=0))
            pieces[self._thread(key)] = sweep.pieces(spans + pairing.spans(last))
            unended, unbegun = unended + pairing.unended, unbegun + pairing.unbegun
        if self._has_args:
            context.note(f"{self._source.name}: an event's args are part of its name; --names short leaves them out")
        if unended:
            context.note(f"{self._source.name}: B events without an E last until their thread's end ({unended})")
        if unbegun:
            context.note(f"{self._source.name}: E events without a B are left out ({unbegun})")
        clock = add_pieces(self._builder, pieces)
        self.threads.set_rate(TIME, None)
        return self.threads.build(TIME, clock=clock)

    def of_profiles(self, profiles: list[tuple[ThreadKey, Any]]) -> list[Sampled]:
        calls = Calls(self._builder, [profile for _, profile in profiles], self._budget)
        return [calls.sampled(self._thread(key), profile) for key, profile in profiles]

    def of_samples(self, samples: list[Any], frames: dict[str, Any]) -> list[Sampled]:
        def node_at(id: str) -> tuple[str | None, int]:
            if id not in frames:
                raise checked.DamagedError(f"there is no stack frame {id:.40}")
            parent = frames[id].get("parent")
            return None if parent is None else str(parent), self._location(frames[id].get("name"))

        stack_at = Tree(node_at, self._budget).stack
        sampled = []
        for key, own in _by_thread(samples).items():
            rows = sorted((_number(sample["ts"], "a time"), str(sample["sf"])) for sample in own)
            stack_ids, leaves = interned([leaf for _, leaf in rows])
            times = [time for time, _ in rows]
            sampled.append(Sampled(self._thread(key), times, stack_ids, list(map(stack_at, leaves))))
        return sampled

    def _new_location(self, name: Any) -> int:
        """A name is not taken apart. Its `+1` is no offset, and its line is where the function begins."""
        function = self._builder.function_called(_name(name) or _UNNAMED, None)
        return self._builder.named(Location(None, None, False), [Frame(function)])

    def _location_by_name(self, event: Any) -> int:
        return self._location(event.get("name"))

    def _location_with_args(self, event: Any) -> int:
        """As in speedscope. Many tracers name only the kind of work, and say in `args` which function or file it is."""
        if not event.get("args"):
            return self._location(event.get("name"))
        self._has_args = True
        return self._location(f"{_name(event.get('name')) or _UNNAMED} {_compact(event['args'])}")

    def _thread(self, key: ThreadKey) -> Thread:
        pid, tid = key
        name = self._thread_names.get(key) or (_name(tid) if checked.id_of(tid) is None else "")
        process = self._process_names.get(pid) or (_name(pid) if checked.id_of(pid) is None else "")
        return self.threads.new(tid, name, pid, process)


def _by_thread(events: list[Any]) -> dict[ThreadKey, list[Any]]:
    as_written = defaultdict(list)
    for event in events:
        as_written[event.get("pid"), event.get("tid")].append(event)
    by_thread: dict[ThreadKey, list[Any]] = defaultdict(list)
    for own in as_written.values():
        by_thread[thread_key(own[0])] += own
    return by_thread


def _name(value: Any) -> str:
    return str(value) if isinstance(value, int | float) else checked.text(value)


def _number(value: Any, what: str) -> float:
    """Some tracers, such as Hermes, write numbers as text."""
    return checked.number(float(value) if isinstance(value, str) else value, what)


def _nanoseconds(event: Any) -> int:
    duration = _number(event.get("dur", event.get("tdur", 0)), "a duration")
    if duration < 0:
        raise checked.DamagedError(f"a duration is {duration}")
    return round(1000 * duration)
