"""`aps5conv plugins`"""

from collections.abc import Sequence

from aps5conv.cli import options
from aps5conv.cli.console import columns, show
from aps5conv.descriptors import SymbolSource
from aps5conv.registry import KINDS, Registry

_DESCRIPTION = "Lists the plugins of each kind in the order in which they are tried, and any that\nfailed to load."


def parser_for(registry: Registry) -> options.Parser:
    parser = options.Parser("plugins", "aps5conv plugins", _DESCRIPTION, ["aps5conv plugins"])
    options.add_other_options(parser, registry)
    return parser


def run(words: Sequence[str], registry: Registry) -> int:
    _, console = options.keywords_of(parser_for(registry).parse_args(words), registry)
    rows = [["kind", "name", "distribution", "version", "what it does"]]
    for word in KINDS.values():
        rows += [
            [kind, descriptor.name, origin.distribution, origin.version, descriptor.help]
            for descriptor, kind, origin in registry.entries
            if kind == word
        ]
    lines = [*columns(rows), "", "symbol chain:"]
    for stage in ("bounds", "names", "inlines"):
        chain = [source.name for source in registry.all(SymbolSource) if getattr(source, stage)]
        lines.append(f"  {stage + ':':<9}{', '.join(chain)}")
    problems = list(registry.problems())
    show([*lines, "", "problems:", *(f"  {problem}" for problem in problems)] if problems else lines)
    return console.status(unsaid_warnings=len(problems))
