"""pprof's format. A comment holds what it has no field for, so that aps5conv can read the profile back exactly."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice

from aps5conv.api import Context, Error, Frame, Module, Profile, Stack, Thread, Unit
from aps5conv_plugins.outputs.tables import Strings
from aps5conv_plugins.outputs.viewers.pprof_extras import Written, comment_for
from aps5conv_plugins.outputs.viewers.wire import LengthPrefixes, number_tag, numbers, varint, varints

_ROWS_A_CHUNK = 1000
_MAPPING_SPACING = 1 << 32
_64_BITS = (1 << 64) - 1
_LARGEST_VALUE = (1 << 63) - 1
_LIBRARY = re.compile(r"\.(?:dll|s?prx|sys|drv|so)\b", re.I)

# The fields, as schemas/profile.proto numbers them. Of Profile:
_SAMPLE_TYPE, _SAMPLE, _MAPPING, _LOCATION, _FUNCTION, _STRING = map(LengthPrefixes, (1, 2, 3, 4, 5, 6))
_PERIOD_TYPE, _COMMENTS = LengthPrefixes(11), LengthPrefixes(13)
_PERIOD, _DEFAULT_SAMPLE_TYPE = number_tag(12), number_tag(14)
# Of Sample:
_LOCATION_IDS, _VALUES, _LABEL = map(LengthPrefixes, (1, 2, 3))
# Of Mapping, its last four: that it has functions, file names, lines and inlined frames.
_IS_NAMED = (True, True, True, True)
# Of Location, and its Line:
_ID, _MAPPING_ID, _ADDRESS, _LINE = number_tag(1), number_tag(2), number_tag(3), LengthPrefixes(4)
_FUNCTION_ID, _LINE_NUMBER = number_tag(1), number_tag(2)
# Of Function, after its id:
_NAME, _SYSTEM_NAME, _FILENAME = map(number_tag, (2, 3, 4))


def write(profile: Profile, context: Context) -> Iterator[bytes]:
    return _Writer(profile).parts()


class _Writer:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._location_ids = varints(len(profile.locations))[1:]
        self._strings = Strings({"": 0})
        self._has_inclusive = profile.is_flat and profile.has_inclusive
        self._period = round((profile.sampling.interval_ms or 0) * 1e6)
        self._time_name = "cpu" if all(thread.never_waits for thread in profile.threads) else "wall"
        if profile.total * self._period > _LARGEST_VALUE or self._period > _LARGEST_VALUE:
            raise Error("the wall time is too long for pprof's 64 bits", "check --interval")
        used = {function.module for function in profile.functions if function.module}
        # pprof takes the first mapping for the program, and warns if there is none.
        self._modules = sorted(used | profile.reports.keys(), key=_program_first) or [
            Module(profile.title or "profile")
        ]
        self._mapping_ids = {module: index for index, module in enumerate(self._modules, 1)}
        self._function_ids: dict[tuple[int, str], int] = {}
        self._returns: list[int] = []
        self._sample_count = 0
        self._sample_of: dict[Stack, int] = {}
        self._has_frame_time = any(map(profile.frame_ms_a_sample, profile.threads))
        for thread in profile.threads:
            if thread.total * self._frame_ns_a_sample(thread) > _LARGEST_VALUE:
                raise Error("the frame is too long for pprof's 64 bits", "check --frame-ms")

    def parts(self) -> Iterator[bytes]:
        types = [_value_type(self._profile.unit)]
        if self._has_inclusive:
            types.append(("inclusive", types[0][1]))
        if self._period:
            types.append((self._time_name, "nanoseconds"))
        if self._has_frame_time:
            types.append(("per_frame", "nanoseconds"))
        for name, unit in types:
            yield _SAMPLE_TYPE.holding(self._texts(name, unit))
        for thread, label in zip(self._profile.threads, self._profile.thread_labels(), strict=True):
            yield from _in_chunks(self._samples(thread, label))
        yield from _in_chunks(self._locations())
        yield from self._mappings()
        names = self._profile.viewer_names()
        yield from _in_chunks(self._functions(names))
        closing = self._closing_fields(names)  # These add the last strings.
        yield from _in_chunks(map(_STRING.holding, map(str.encode, self._strings)))
        yield from closing

    def _texts(self, first: str, second: str) -> bytes:
        """A ValueType or a Label."""
        return numbers(self._strings[first], self._strings[second])

    def _frame_ns_a_sample(self, thread: Thread) -> float:
        return (self._profile.frame_ms_a_sample(thread) or 0) * 1e6

    def _samples(self, thread: Thread, label: str) -> Iterator[bytes]:
        ids, frame_ns_a_sample = self._location_ids, self._frame_ns_a_sample(thread)
        is_timed = thread.times is not None
        labels = cache(partial(self._labels, thread, label))

        @cache
        def values_and_labels(own: int, inclusive: int, state: str) -> bytes:
            values = [own]
            if self._has_inclusive:
                values.append(inclusive)
            if self._period:
                values.append(own * self._period)
            if self._has_frame_time:
                values.append(round(own * frame_ns_a_sample))
            return _VALUES.packed(values) + labels(state)

        callers: Stack = ()
        caller_ids = b""
        index = self._sample_count
        for stack, own, inclusive, state in _rows(thread, self._has_inclusive):
            if stack[:-1] != callers:  # Neighbours often differ only in their leaf.
                callers = stack[:-1]
                caller_ids = b"".join([ids[location] for location in callers[::-1]])
            leaf_id, rest = ids[stack[-1]], values_and_labels(own, inclusive, state)
            sample = b"".join((_LOCATION_IDS[len(leaf_id) + len(caller_ids)], leaf_id, caller_ids, rest))
            yield _SAMPLE[len(sample)] + sample
            if is_timed:
                self._sample_of[stack] = index
            index += 1
        self._sample_count = index

    def _labels(self, thread: Thread, label: str, state: str) -> bytes:
        labels = {"thread": label}
        if thread.id is not None:
            labels["tid"] = str(thread.id)
        if thread.pid is not None:
            labels["pid"] = str(thread.pid)
        if thread.process:
            labels["process"] = thread.process
        if state:
            labels["state"] = state
        return b"".join(_LABEL.holding(self._texts(key, text)) for key, text in labels.items())

    def _locations(self) -> Iterator[bytes]:
        profile, ids = self._profile, self._location_ids
        templates = {frames: self._template(frames) for frames in sorted(set(profile.frames) - {()})}
        for index, (location, frames) in enumerate(zip(profile.locations, profile.frames, strict=True)):
            if frames:
                template, base = templates[frames]
                address = (base + location.rva) & _64_BITS if base and location.rva is not None else 0
                message = b"".join((template, ids[index], _ADDRESS, varint(address)))
                yield _LOCATION[len(message)] + message
                if location.is_return:
                    self._returns.append(index + 1)

    def _template(self, frames: tuple[Frame, ...]) -> tuple[bytes, int]:
        """What the locations with these frames begin with, up to their ids; and their mapping's address."""
        function_ids = self._function_ids
        module = self._profile.functions[frames[0].function].module
        mapping_id = self._mapping_ids[module] if module else 0
        template = _MAPPING_ID + varint(mapping_id) if mapping_id else b""
        for function, file, number in frames[::-1]:
            line = _FUNCTION_ID + varint(function_ids.setdefault((function, file), len(function_ids) + 1))
            if number:
                line += _LINE_NUMBER + varint(number & _64_BITS)
            template += _LINE[len(line)] + line
        return template + _ID, mapping_id * _MAPPING_SPACING

    def _mappings(self) -> Iterator[bytes]:
        for module, index in self._mapping_ids.items():
            start = index * _MAPPING_SPACING
            size = min(module.identity.size, _MAPPING_SPACING) if module.identity else _MAPPING_SPACING
            file_offset, filename, build_id = 0, self._strings[module.name], self._strings[_build_id(module)]
            yield _MAPPING.holding(numbers(index, start, start + size, file_offset, filename, build_id, *_IS_NAMED))

    def _functions(self, names: list[str]) -> Iterator[bytes]:
        functions, strings = self._profile.functions, self._strings
        for (index, file), function_id in self._function_ids.items():
            name, symbol = names[index], functions[index].symbol
            message = _ID + varint(function_id)
            if name:
                message += _NAME + varint(strings[name])
            if symbol and symbol != name and symbol.isprintable():
                message += _SYSTEM_NAME + varint(strings[symbol])
            if file:
                message += _FILENAME + varint(strings[file])
            yield _FUNCTION[len(message)] + message

    def _closing_fields(self, names: list[str]) -> list[bytes]:
        profile, strings = self._profile, self._strings
        functions = [(profile.functions[index], names[index]) for index, _ in self._function_ids]
        written = Written(
            self._mapping_ids, functions, self._returns, self._sample_count, self._sample_of, self._has_inclusive
        )
        comment, default_type = strings[comment_for(profile, written)], strings[_value_type(profile.unit)[0]]
        fields = []
        if self._period:
            fields.append(_PERIOD_TYPE.holding(self._texts(self._time_name, "nanoseconds")))
            fields.append(_PERIOD + varint(self._period))
        return [*fields, _COMMENTS.packed([comment]), _DEFAULT_SAMPLE_TYPE + varint(default_type)]


def _in_chunks(rows: Iterator[bytes]) -> Iterator[bytes]:
    while chunk := b"".join(islice(rows, _ROWS_A_CHUNK)):
        yield chunk


def _rows(thread: Thread, has_inclusive: bool) -> Iterator[tuple[Stack, int, int, str]]:
    """Each sample's stack, self count, inclusive count, and its state unless it works."""
    parts = [(state, part) for state, part in (("waiting", thread.waiting), ("undecided", thread.undecided)) if part]
    leaves_to_ask = {stack[-1] for _, part in parts for stack in part}  # It is slow to look up every whole stack.
    for stack, count in thread.stacks.items():
        if stack[-1] in leaves_to_ask:
            for state, part in parts:
                if in_state := part.get(stack):
                    yield stack, in_state, in_state, state
                    count -= in_state
        if count:
            yield stack, count, count, ""
    if has_inclusive and thread.returns:
        for location, count in thread.returns.items():
            yield (location,), 0, count, ""


def _value_type(unit: Unit) -> tuple[str, str]:
    """pprof's values are whole, so weights with fractions are given in the last decimal's unit."""
    if unit.decimals:
        return unit.of or "weight", f"x{10**-unit.decimals:g}"
    if unit.name == "samples":
        return "samples" if unit.is_time else unit.of, "count"
    return unit.of or {"nanoseconds": "time", "bytes": "space"}.get(unit.name, unit.name), unit.name


def _program_first(module: Module) -> tuple[bool, bool, str]:
    return module.name == "?", bool(_LIBRARY.search(module.name)), str(module)


def _build_id(module: Module) -> str:
    if module.build_id:
        return module.build_id
    return f"{module.identity.timestamp or 0:08x}{module.identity.size:x}" if module.identity else ""
