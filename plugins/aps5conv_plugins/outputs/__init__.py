"""The built-in output formats, one module each."""

from collections.abc import Iterable
from typing import Any

from aps5conv.api import Option, Output, hookimpl, lazy


def _output(name: str, help: str, suffix: str, priority: int, **more: Any) -> Output:
    more.setdefault("write", lazy(f"{__name__}.{name}:write"))
    return Output(name=name, help=help, suffix=suffix, priority=priority, **more)


def _table(name: str, help: str, suffix: str, priority: int) -> Output:
    write_diff = lazy(f"{__name__}.{name}:write_diff")
    return _output(name, help, suffix, priority, to_stdout=True, shows_inclusive=True, write_diff=write_diff)


def _tree(name: str, help: str, priority: int) -> Output:
    least = Option(name="min", help="leave out branches below this percentage (default 1)", parse=float, default=1.0)
    write = lazy(f"{__name__}.tree:write_{name}")
    return _output(name, help, f".{name}", priority, write=write, to_stdout=True, needs_stacks=True, options=[least])


@hookimpl
def aps5conv_outputs() -> Iterable[Output]:
    yield _table("summary", "the hottest functions (the default)", ".summary", 10)
    yield _table("json", "the summary as JSON", ".json", 11)
    yield _table("markdown", "the summary for a pull request", ".md", 12)
    yield _tree("tree", "what each function calls, top-down", 20)
    yield _tree("callers", "who calls each function, bottom-up", 21)
    yield _output(
        "flamegraph",
        "an interactive flame graph",
        ".svg",
        30,
        write_diff=lazy(f"{__name__}.flamegraph:write_diff"),
        options=[Option(name="title", help="the flame graph's title")],
        how_to_open="open it in a browser",
        open=lazy(f"{__name__}.viewers:open_in_browser"),
    )
    yield _output(
        "pprof",
        "for pprof, and for keeping: it converts later without binaries",
        ".pb.gz",
        31,
        gzip=True,
        how_to_open="open it with: pprof -http=localhost: {path}",
        open=lazy(f"{__name__}.viewers:open_in_pprof"),
    )
    yield _output(
        "speedscope",
        "for speedscope",
        ".speedscope.json",
        32,
        how_to_open="drop it on https://www.speedscope.app",
        open=lazy(f"{__name__}.viewers:open_in_speedscope"),
    )
    yield _output(
        "firefox",
        "for the Firefox Profiler",
        ".firefox.json.gz",
        33,
        gzip=True,
        how_to_open="drop it on https://profiler.firefox.com",
        open=lazy(f"{__name__}.viewers:open_in_firefox_profiler"),
    )
    yield _output(
        "collapsed",
        "named stacks, one a line",
        ".folded",
        34,
        how_to_open="open it with flamegraph.pl, inferno or speedscope",
    )
