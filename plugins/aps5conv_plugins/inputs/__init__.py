"""The built-in capture formats."""

from collections.abc import Iterable, Iterator
from functools import partial

from aps5conv.api import Input, Source, TextRules, hookimpl, lazy
from aps5conv_plugins.precedence import giving_way

_ZIP = b"PK\x03\x04"
_JSON_PROFILES = {
    "firefox": "the Firefox Profiler's JSON, from samply, Firefox or aps5conv",
    "speedscope": "speedscope's JSON, from py-spy, aps5conv and others",
    "cpuprofile": "a .cpuprofile from Node.js or Chrome",
    "trace": "trace events, as for chrome://tracing and Perfetto",
}


@hookimpl
def aps5conv_inputs() -> Iterable[Input]:
    sampler_text = TextRules(
        kind_of=lazy("aps5conv_plugins.inputs.sampler.text:kind_of"),
        encoding=lazy("aps5conv_plugins.inputs.sampler.text:encoding"),
    )
    return giving_way(
        [*_of_other_recorders(sampler_text), *_of_forks(sampler_text), *_of_the_samplers(sampler_text)],
        always_ours=("pprof", "threads", "addresses", "collapsed"),
    )


def _of_other_recorders(sampler_text: TextRules) -> Iterator[Input]:
    """Those over priority 50 leave a format to any installed plugin that reads it too."""
    yield Input(
        name="pprof",
        help="a pprof profile, ours or another program's",
        priority=20,
        detect=_is_pprof,
        read=lazy("aps5conv_plugins.inputs.pprof:read_pprof"),
    )
    yield Input(
        name="perf",
        help="perf.data, as perf record writes it",
        priority=51,
        is_its_start=_starts_perf_data,
        detect=lambda source: _starts_perf_data(source.start),
        read=lazy("aps5conv_plugins.inputs.perf.data:read_data"),
    )
    yield Input(
        name="etw",
        help="a trace from WPR, xperf or PerfView: .etl or .etl.zip",
        priority=51,
        is_its_start=_starts_a_trace,
        detect=_is_etw,
        read=lazy("aps5conv_plugins.inputs.etw.read:read_etw"),
    )
    for name, about in _JSON_PROFILES.items():
        yield Input(
            name=name,
            help=about,
            priority=52,
            detect=partial(_is_json_profile, name),
            read=partial(lazy("aps5conv_plugins.inputs.json_profiles:read"), name),
        )
    yield Input(
        name="perf-script",
        help="the text that perf script prints",
        priority=58,
        text=TextRules(kind_of=sampler_text.kind_of),  # Always UTF-8, though Linux may cut a thread's name short.
        detect=_is_perf_script,
        read=lazy("aps5conv_plugins.inputs.perf.script:read_script"),
    )


def _of_forks(sampler_text: TextRules) -> Iterator[Input]:
    is_dialect = lazy("aps5conv_plugins.inputs.sampler.detect:is_dialect")
    yield Input(
        name="hitches",
        help="a fork's samples of slow steps, each with its time",
        priority=55,
        text=sampler_text,
        detect=partial(is_dialect, "hitches"),
        read=lazy("aps5conv_plugins.inputs.sampler.hitches:read_hitches"),
    )
    yield Input(
        name="windows",
        help="a fork's stacks for each ten seconds",
        priority=55,
        text=sampler_text,
        detect=partial(is_dialect, "windows"),
        read=lazy("aps5conv_plugins.inputs.sampler.windows:read_windows"),
    )
    yield Input(
        name="chains",
        help="a fork's commonest stacks, with guessed callers",
        priority=55,
        text=sampler_text,
        detect=partial(is_dialect, "chains"),
        read=lazy("aps5conv_plugins.inputs.sampler.chains:read_chains"),
    )
    yield Input(
        name="buckets",
        help="a fork's stacks for each half second",
        priority=55,
        text=sampler_text,
        detect=partial(is_dialect, "buckets"),
        read=lazy("aps5conv_plugins.inputs.sampler.buckets:read_buckets"),
    )
    yield Input(
        name="intervals",
        help="a fork's addresses for each thread and interval",
        priority=55,
        text=sampler_text,
        detect=partial(is_dialect, "intervals"),
        read=lazy("aps5conv_plugins.inputs.sampler.intervals:read_intervals"),
    )


def _of_the_samplers(sampler_text: TextRules) -> Iterator[Input]:
    yield Input(
        name="threads",
        help="the hottest addresses of each thread",
        priority=60,
        text=sampler_text,
        detect=lazy("aps5conv_plugins.inputs.sampler.detect:is_threads"),
        read=lazy("aps5conv_plugins.inputs.sampler.flat:read_threads"),
    )
    yield Input(
        name="addresses",
        help="self and inclusive counts by address",
        priority=70,
        text=sampler_text,
        detect=lazy("aps5conv_plugins.inputs.sampler.detect:is_addresses"),
        read=lazy("aps5conv_plugins.inputs.sampler.flat:read_addresses"),
    )
    yield Input(
        name="collapsed",
        help="one stack a line, of addresses or names; takes any other text",
        priority=90,
        suffix=".collapsed.txt",
        text=sampler_text,
        detect=lambda source: source.is_text,
        read=lazy("aps5conv_plugins.inputs.sampler.collapsed:read_collapsed"),
    )


def _is_perf_script(source: Source) -> bool:
    # Every line of the samplers' formats, and of folded text, ends in a count.
    ends = [text[-1] for _, text in source.head if text[0] != "#"]
    if source.header or not source.head or "".join(ends).isdigit():
        return False
    from aps5conv_plugins.inputs.perf.script_lines import is_script

    return is_script(source)


def _is_etw(source: Source) -> bool:
    if source.start.startswith(_ZIP):
        from aps5conv_plugins.inputs.etw.archive import holds_a_trace

        return holds_a_trace(source)
    return _starts_a_trace(source.start)


def _starts_perf_data(start: bytes) -> bool:
    return start.startswith((b"PERFILE2", b"2ELIFREP", b"PERFFILE")) and b"\0" in start[8:16]


def _starts_a_trace(start: bytes) -> bool:
    # There is no magic number. After a buffer's header comes that of a kernel event, of group 0 and opcode 0.
    return start[73:76] in (b"\x00\x01\xc0", b"\x00\x02\xc0") and start[78:80] == b"\0\0"


def _is_pprof(source: Source) -> bool:
    # Field tags and small numbers are bytes that text does not have. Only then is protobuf worth importing.
    start = source.start
    if min(start[:64], default=9) >= 9 or start.startswith((b"\xff\xfe", b"\xfe\xff", b"MZ", b"\x7fELF", _ZIP)):
        return False
    if _starts_perf_data(start) or _starts_a_trace(start):  # These may be too large to hold.
        return False
    from aps5conv_plugins.inputs.pprof.message import keep_if_parsed

    return keep_if_parsed(source)


def _is_json_profile(name: str, source: Source) -> bool:
    # In any encoding, the first signs once blanks and a byte-order mark are gone.
    if not source.start[:4096].translate(None, b"\0 \t\r\n\xef\xbb\xbf\xfe\xff").startswith((b'{"', b'[{"')):
        return False
    from aps5conv_plugins.inputs.json_profiles import is_format

    return is_format(name, source)
