"""`aps5conv CAPTURE...`"""

import argparse
from collections.abc import Sequence

import aps5conv
from aps5conv.cli import options
from aps5conv.hooks import Registry
from aps5conv.writing.descriptors import Output

_USAGE = """\
aps5conv CAPTURE... [--to FORMAT] [-o PATH] [--libs DIR] [--open] [options]
       aps5conv diff BEFORE AFTER         compare two runs, or two builds
       aps5conv doctor CAPTURE            why is this module not named?
       aps5conv watch CAPTURE --into DIR  keep each rewrite as a snapshot
       aps5conv plugins                   what is installed, and from where"""
_DESCRIPTION = """\
Names the frames in AnyPS5's CPU samples, and writes them for a profile viewer.
A CAPTURE is a file, a run's folder, or a folder of snapshots.
Modules are found in --libs, the capture's folder, this folder, and their libs/.
"""
_EXAMPLES = (
    "aps5conv cpu.collapsed.txt                          what is hot?",
    "aps5conv cpu.collapsed.txt --to flamegraph --open   show me",
    "aps5conv cpu.collapsed.txt --to callers --focus Allocate",
    "aps5conv run1 --to timeline                         what began when?",
    "aps5conv late.txt --since early.txt --to pprof --libs build/libs",
)


def parser_for(registry: Registry) -> options.Parser:
    formats = options.describe_formats(registry.all(Output))
    parser = options.Parser("", _USAGE, f"{_DESCRIPTION}\n{formats}", _EXAMPLES)
    parser.add_argument("captures", nargs="+", metavar="CAPTURE", help=argparse.SUPPRESS)
    options.add_output_options(parser)
    options.add_input_options(parser, registry)
    options.add_symbol_options(parser)
    options.add_question_options(parser)
    for always_on in ("--demangle", "--require-matching-window"):  # Flags of symbolize_samples.py.
        parser.add_argument(always_on, action="store_true", help=argparse.SUPPRESS)
    options.add_other_options(parser, registry)
    return parser


def run(words: Sequence[str], registry: Registry) -> int:
    arguments = parser_for(registry).parse_intermixed_args(words)
    keywords, console = options.keywords_of(arguments, registry)
    to = options.formats_of(arguments)
    if arguments.json and not arguments.to and arguments.out not in (None, "-"):
        keywords["printed"], to = "json", []  # As in symbolize_samples.py, the JSON takes the summary's place.
    aps5conv.convert(arguments.captures, to, arguments.out, open=arguments.open, **keywords)
    return console.status()
