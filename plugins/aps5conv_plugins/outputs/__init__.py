"""The built-in output formats."""

from collections.abc import Iterable, Iterator

from aps5conv.api import Error, Option, Output, hookimpl, lazy
from aps5conv_plugins.precedence import giving_way


@hookimpl
def aps5conv_outputs() -> Iterable[Output]:
    return giving_way(
        [*_tables(), *_trees(), *_times(), *_listings(), *_for_viewers()],
        always_ours=(
            "summary",
            "json",
            "markdown",
            "tree",
            "callers",
            "flamegraph",
            "pprof",
            "speedscope",
            "firefox",
            "collapsed",
        ),
    )


def _tables() -> Iterator[Output]:
    yield Output(
        name="summary",
        help="the hottest functions (the default)",
        suffix=".summary",
        priority=10,
        to_stdout=True,
        shows_inclusive=True,
        write=lazy("aps5conv_plugins.outputs.text.summary:write"),
        write_diff=lazy("aps5conv_plugins.outputs.text.summary_diff:write_diff"),
    )
    yield Output(
        name="json",
        help="the summary as JSON",
        suffix=".json",
        priority=11,
        to_stdout=True,
        shows_inclusive=True,
        write=lazy("aps5conv_plugins.outputs.text.json:write"),
        write_diff=lazy("aps5conv_plugins.outputs.text.json_diff:write_diff"),
    )
    yield Output(
        name="markdown",
        help="the summary for a pull request",
        suffix=".md",
        priority=12,
        to_stdout=True,
        shows_inclusive=True,
        write=lazy("aps5conv_plugins.outputs.text.markdown:write"),
        write_diff=lazy("aps5conv_plugins.outputs.text.markdown_diff:write_diff"),
    )


def _trees() -> Iterator[Output]:
    least = Option(name="min", help="leave out branches below this percentage (default 1)", parse=float, default=1.0)
    yield Output(
        name="tree",
        help="what each function calls, top-down",
        suffix=".tree",
        priority=20,
        to_stdout=True,
        needs_stacks=True,
        options=[least],
        write=lazy("aps5conv_plugins.outputs.text.tree:write_tree"),
    )
    yield Output(
        name="callers",
        help="who calls each function, bottom-up",
        suffix=".callers",
        priority=21,
        to_stdout=True,
        needs_stacks=True,
        options=[least],
        write=lazy("aps5conv_plugins.outputs.text.tree:write_callers"),
    )


def _times() -> Iterator[Output]:
    yield Output(
        name="timeline",
        help="what ran in each stretch of time, and what began when",
        suffix=".timeline",
        priority=22,
        to_stdout=True,
        needs_times=True,
        write=lazy("aps5conv_plugins.outputs.text.timeline:write"),
    )
    yield Output(
        name="waits",
        help="who waits, by the first caller that is not system code",
        suffix=".waits",
        priority=23,
        to_stdout=True,
        needs_stacks=True,
        write=lazy("aps5conv_plugins.outputs.text.waits:write"),
    )


def _listings() -> Iterator[Output]:
    yield Output(
        name="source",
        help="samples beside source lines",
        suffix=".source",
        priority=24,
        to_stdout=True,
        needs_inlines=True,
        shows_inclusive=True,
        options=[Option(name="context", help="lines around each sample (default 3)", parse=_count, default=3)],
        write=lazy("aps5conv_plugins.outputs.text.source:write"),
    )
    yield Output(
        name="disasm",
        help="samples beside instructions",
        suffix=".disasm",
        priority=25,
        to_stdout=True,
        prefers_inlines=True,
        shows_inclusive=True,
        options=[Option(name="context", help="instructions around each sample (default 40)", parse=_count, default=40)],
        write=lazy("aps5conv_plugins.outputs.text.disasm:write"),
    )


def _count(text: str) -> int:
    if not text.isdecimal():
        raise Error("give a whole number, 0 or more")
    return int(text)


def _for_viewers() -> Iterator[Output]:
    yield Output(
        name="flamegraph",
        help="an interactive flame graph",
        suffix=".svg",
        priority=30,
        options=[Option(name="title", help="the flame graph's title")],
        write=lazy("aps5conv_plugins.outputs.flamegraph.single:write"),
        write_diff=lazy("aps5conv_plugins.outputs.flamegraph.diff:write_diff"),
        how_to_open="open it in a browser",
        open=lazy("aps5conv_plugins.outputs.opening:open_in_browser"),
    )
    yield Output(
        name="html",
        help="the whole report, on one page that needs no network",
        suffix=".html",
        priority=30,
        shows_inclusive=True,
        shows_code=True,
        options=[Option(name="title", help="the page's title")],
        write=lazy("aps5conv_plugins.outputs.html.page:write"),
        write_diff=lazy("aps5conv_plugins.outputs.html.page:write_diff"),
        how_to_open="open it in a browser",
        open=lazy("aps5conv_plugins.outputs.opening:open_in_browser"),
    )
    yield Output(
        name="pprof",
        help="for pprof, and for keeping: it converts later without binaries",
        suffix=".pb.gz",
        priority=31,
        gzip=True,
        write=lazy("aps5conv_plugins.outputs.viewers.pprof:write"),
        how_to_open="open it with: pprof -http=localhost: {path}",
        open=lazy("aps5conv_plugins.outputs.opening:open_in_pprof"),
    )
    yield Output(
        name="speedscope",
        help="for speedscope",
        suffix=".speedscope.json",
        priority=32,
        write=lazy("aps5conv_plugins.outputs.viewers.speedscope:write"),
        how_to_open="drop it on https://www.speedscope.app",
        open=lazy("aps5conv_plugins.outputs.opening:open_in_speedscope"),
    )
    yield Output(
        name="firefox",
        help="for the Firefox Profiler",
        suffix=".firefox.json.gz",
        priority=33,
        gzip=True,
        write=lazy("aps5conv_plugins.outputs.viewers.firefox:write"),
        how_to_open="drop it on https://profiler.firefox.com",
        open=lazy("aps5conv_plugins.outputs.opening:open_in_firefox_profiler"),
    )
    yield Output(
        name="collapsed",
        help="named stacks, one a line",
        suffix=".folded",
        priority=34,
        write=lazy("aps5conv_plugins.outputs.viewers.collapsed:write"),
        how_to_open="open it with flamegraph.pl, inferno or speedscope",
    )
