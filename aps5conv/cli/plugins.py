"""`aps5conv plugins`"""

from collections.abc import Sequence

from aps5conv.cli import options
from aps5conv.cli.console import columns, show
from aps5conv.hooks import KIND_OF_HOOK, Registry
from aps5conv.naming.descriptors import SymbolSource

_DESCRIPTION = "Lists the plugins of each kind in the order in which they are tried, and any that\nfailed to load."


def parser_for(registry: Registry) -> options.Parser:
    parser = options.Parser("plugins", "aps5conv plugins", _DESCRIPTION, ["aps5conv plugins"])
    options.add_other_options(parser, registry)
    return parser


def run(words: Sequence[str], registry: Registry) -> int:
    _, console = options.keywords_of(parser_for(registry).parse_args(words), registry)
    rows = [["kind", "name", "distribution", "version", "what it does"]]
    for kind in KIND_OF_HOOK.values():
        for descriptor, provider in registry.entries:
            if isinstance(descriptor, kind):
                rows.append([kind._kind, descriptor.name, provider.distribution, provider.version, descriptor.help])
    sources = registry.all(SymbolSource)
    lines = [
        *columns(rows),
        "",
        "symbol chain:",
        "  bounds:  " + ", ".join(source.name for source in sources if source.bounds),
        "  names:   " + ", ".join(source.name for source in sources if source.names),
        "  inlines: " + ", ".join(source.name for source in sources if source.inlines),
    ]
    problems = list(registry.problems())
    if problems:
        lines += ["", "problems:", *(f"  {problem}" for problem in problems)]
    show(lines)
    return console.status(unsaid_warnings=len(problems))
