"""`aps5conv diff BEFORE AFTER`"""

import argparse
from collections.abc import Sequence

from aps5conv.base.errors import Error
from aps5conv.cli import options
from aps5conv.cli.status import CHECK_FAILED, say
from aps5conv.hooks import Registry
from aps5conv.pipeline import diff
from aps5conv.writing.descriptors import Output

_DESCRIPTION = "Names two captures, each with its own binaries, and compares their functions.\n"
_EXAMPLES = (
    "aps5conv diff old/cpu.collapsed.txt new/cpu.collapsed.txt",
    "aps5conv diff good.pb.gz cpu.collapsed.txt --fail-above 2",
    "aps5conv diff a.txt b.txt --before-libs old --after-libs new --to flamegraph",
)
_BY_SIDE = ("before_libs", "after_libs", "before_since", "after_since")


def parser_for(registry: Registry) -> options.Parser:
    formats = options.describe_formats([output for output in registry.all(Output) if output.write_diff])
    parser = options.Parser("diff", "aps5conv diff BEFORE AFTER [options]", f"{_DESCRIPTION}\n{formats}", _EXAMPLES)
    add = parser.add_argument_group("diff").add_argument
    for side in ("before", "after"):
        add(side, metavar=side.upper(), help=argparse.SUPPRESS)
        add(f"--{side}-libs", action="append", default=[], metavar="DIR", help=f"the modules of {side.upper()}")
        add(f"--{side}-since", action="append", default=[], metavar="FILE", help=f"subtract this from {side.upper()}")
    add("--fail-above", type=float, metavar="POINTS", help="exit with 1 on a significant rise of more than this")
    options.add_output_options(parser)
    options.add_input_options(parser, registry, with_since=False)
    options.add_symbol_options(parser)
    options.add_question_options(parser)
    options.add_other_options(parser, registry)
    return parser


def run(words: Sequence[str], registry: Registry) -> int:
    arguments = parser_for(registry).parse_args(words)
    limit = arguments.fail_above
    if limit is not None and not limit >= 0:
        raise Error(f"--fail-above cannot be {limit:g}", "give a number of percentage points, such as 2")
    keywords, console = options.keywords_of(arguments, registry)
    keywords |= {name: getattr(arguments, name) for name in _BY_SIDE}
    to = options.formats_of(arguments) or ([] if arguments.out else ["summary"])
    comparison = diff(arguments.before, arguments.after, to, arguments.out, open=arguments.open, **keywords)
    if limit is not None and (rises := comparison.rises(limit)):
        measure, worst = rises[0]
        say(
            f"aps5conv: --fail-above {limit:g}: {worst.function.spelling} rose by {worst.points:.1f} points ({measure})"
        )
        return CHECK_FAILED
    return console.status()
