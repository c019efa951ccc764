"""`aps5conv diff BEFORE AFTER`"""

import argparse
import math
from collections.abc import Sequence
from typing import NamedTuple

from aps5conv.base.errors import Error
from aps5conv.cli import options
from aps5conv.cli.console import Console
from aps5conv.cli.status import CHECK_FAILED, DONE, SKIP, say
from aps5conv.hooks import Registry
from aps5conv.pipeline.diff import diff
from aps5conv.reports.comparison import HOW_TO_GET_TIME, Comparison
from aps5conv.reports.judging import Judgement
from aps5conv.reports.time_comparison import TimeComparison
from aps5conv.writing.descriptors import Output

_DESCRIPTION = """\
Names two captures, each with its own binaries, and compares their functions:
in milliseconds a frame if both have frame times, and else in shares.
"""
_EXAMPLES = (
    "aps5conv diff good-run new-run",
    'aps5conv diff "main-*/" "pr-*/" --runs --to markdown',
    "aps5conv diff good.pb.gz cpu.collapsed.txt --fail-above 1ms --bisect",
    "aps5conv diff a.txt b.txt --before-libs old --after-libs new --to flamegraph",
)
_WITHOUT_SAMPLES = "give the limit in points, or pass --value samples if the files have those"
_BY_SIDE = (
    "before_libs",
    "after_libs",
    "before_since",
    "after_since",
    "before_window",
    "after_window",
    "before_frame_ms",
    "after_frame_ms",
)


class _Limit(NamedTuple):
    text: str
    value: float
    is_ms: bool


def parser_for(registry: Registry) -> options.Parser:
    formats = options.describe_formats([output for output in registry.all(Output) if output.write_diff])
    parser = options.Parser("diff", "aps5conv diff BEFORE AFTER [options]", f"{_DESCRIPTION}\n{formats}", _EXAMPLES)
    add = parser.add_argument_group("diff").add_argument
    for side in ("before", "after"):
        add(side, metavar=side.upper(), help=argparse.SUPPRESS)
        add(f"--{side}-libs", action="append", default=[], metavar="DIR", help=f"the modules of {side.upper()}")
        add(f"--{side}-since", action="append", default=[], metavar="FILE", help=f"subtract this from {side.upper()}")
        add(f"--{side}-window", metavar="FROM:TO", help=f"these seconds of {side.upper()}")
        add(f"--{side}-frame-ms", type=float, metavar="MS", help=f"the time of a frame in {side.upper()}")
    add("--runs", action="store_true", help="the captures of a side are repeats of one run")
    add("--fail-above", metavar="LIMIT", help="exit with 1 on a significant rise of more than 1ms, say, or 2 points")
    add("--bisect", action="store_true", help="exit with 125 where a side cannot be read or judged")
    options.add_output_options(parser)
    options.add_input_options(parser, registry, with_since=False)
    options.add_symbol_options(parser)
    options.add_question_options(parser)
    options.add_other_options(parser, registry)
    return parser


def run(words: Sequence[str], registry: Registry) -> int:
    arguments = parser_for(registry).parse_args(words)
    limit = None if arguments.fail_above is None else _limit(arguments.fail_above)
    keywords, console = options.keywords_of(arguments, registry)
    keywords |= {name: getattr(arguments, name) for name in _BY_SIDE}
    if limit and limit.is_ms:
        keywords["per_frame"] = True
    to = options.formats_of(arguments) or ([] if arguments.out else ["summary"])
    try:
        comparison = diff(arguments.before, arguments.after, to, arguments.out, open=arguments.open, **keywords)
        if limit:
            return _gate(comparison, limit, console, is_bisect=arguments.bisect)
    except Error as failure:
        if not arguments.bisect:
            raise
        say(f"aps5conv: error: {failure}")
        return SKIP
    if arguments.bisect:
        console.on_message("warning", "without --fail-above, every commit that can be read is good")
        if comparison._doubt:
            return SKIP
    return _status_of_a_pass(console, is_bisect=arguments.bisect)


def _gate(comparison: Comparison, limit: _Limit, console: Console, *, is_bisect: bool) -> int:
    """The exit status."""
    judgement = _judge(comparison, limit, console)
    if doubt := judgement.doubt or comparison._doubt:
        console.on_message("warning", f"{limit.text} cannot judge this for sure: {doubt}")
        if is_bisect:
            return SKIP
    if judgement.has_failed:
        say(f"aps5conv: {limit.text}: {judgement.finding}")
        return CHECK_FAILED
    if judgement.finding:
        console.on_message("note", f"{limit.text} passes: {judgement.finding}")
    return _status_of_a_pass(console, is_bisect=is_bisect)


def _status_of_a_pass(console: Console, *, is_bisect: bool) -> int:
    status = console.status()
    return SKIP if is_bisect and status != DONE else status  # A warning is no sign that a commit is bad.


def _limit(text: str) -> _Limit:
    number = text.strip().lower().removesuffix("ms")
    try:
        value = float(number)
    except ValueError:
        value = math.nan
    if not value >= 0:
        raise Error(f"--fail-above cannot be {text}", "give milliseconds a frame, such as 1ms, or points, such as 2")
    is_ms = number != text.strip().lower()
    return _Limit(f"--fail-above {value:g}{'ms' if is_ms else ''}", value, is_ms)


def _judge(comparison: Comparison, limit: _Limit, console: Console) -> Judgement:
    if limit.is_ms:
        if not comparison.is_tested:
            raise Error(f"{limit.text} needs samples: there is {comparison.method}", _WITHOUT_SAMPLES)
        if comparison.time is None:
            raise Error(f"{limit.text} needs milliseconds a frame for both sides", HOW_TO_GET_TIME)
        judgement = comparison.time.judge(limit.value)
        if not (judgement.has_failed or judgement.doubt):
            _note_slower_frames(comparison.time, limit, console)
        return judgement
    if comparison.time:
        console.on_message("note", f"{limit.text} judges shares; --fail-above 1ms would judge time")
    origins = comparison.before.origin, comparison.after.origin
    doubt = "a capture is cut off" if any(origin.is_cut_off for origin in origins) else ""
    if rises := comparison.rises(limit.value):
        measure, worst = rises[0]
        finding = f"{worst.function.spelling} rose by {worst.points:.1f} points ({measure})"
        return Judgement(finding, has_failed=True, doubt=doubt)
    return Judgement("", has_failed=False, doubt=doubt)


def _note_slower_frames(time: TimeComparison, limit: _Limit, console: Console) -> None:
    if not time.frame.significant or time.frame.ms <= limit.value:
        return
    slower = f"frames take {time.frame.ms:.1f} ms more"
    if time.wait_that_slows:
        slower += f", by waiting in {time.wait_that_slows[0].spelling}"
    console.on_message("note", f"{limit.text} judges only busy time, and {slower}")
