"""`aps5conv doctor CAPTURE`"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from aps5conv.cli import options
from aps5conv.cli.console import columns, show
from aps5conv.model.module import NO_MODULE, Identity, Module, Rejection
from aps5conv.model.profile import Profile, tally
from aps5conv.pipeline import load
from aps5conv.registry import Registry
from aps5conv.symbols.advice import next_step
from aps5conv.text import percent

_DESCRIPTION = "Says for each module which file named it, or why none did, and what to try next."
_EXAMPLES = ("aps5conv doctor cpu.collapsed.txt --libs build/libs",)
_NOT_SEARCHED = {
    "no module": "nothing can name code that lies in no module, such as generated code",
    "given": None,
}


def parser_for(registry: Registry) -> options.Parser:
    parser = options.Parser("doctor", "aps5conv doctor CAPTURE [options]", _DESCRIPTION, _EXAMPLES)
    parser.add_argument("captures", nargs="+", metavar="CAPTURE", help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--interval", type=float, metavar="MS", help="the time between samples, for the overhead")
    options.add_input_options(parser, registry)
    options.add_symbol_options(parser)
    options.add_other_options(parser, registry)
    return parser


def run(words: Sequence[str], registry: Registry) -> int:
    arguments = parser_for(registry).parse_intermixed_args(words)
    keywords, console = options.keywords_of(arguments, registry)
    findings = examine(load(arguments.captures, **keywords))
    show(json.dumps(findings, indent=2).split("\n") if arguments.json else _as_text(findings))
    return console.status()


def examine(profile: Profile) -> dict[str, Any]:
    """The findings, as schemas/doctor.schema.json describes them."""
    sampling, total = profile.sampling, profile.total
    mean, interval = sampling.suspended_us_mean, sampling.interval_ms
    has_one_walk_a_tick = len(profile.threads) == 1 and profile.threads[0].id is None and not profile.is_flat
    return {
        "samples": total,
        "truncated": None if profile.is_flat else profile.truncated,
        "failed_walks": max(0, sampling.attempts - total) if sampling.attempts and has_one_walk_a_tick else None,
        "suspended_us_mean": mean,
        "suspended_us_max": sampling.suspended_us_max,
        "overhead_percent": percent(mean, interval * 1000) if mean is not None and interval else None,
        "modules": _modules(profile),
    }


def _modules(profile: Profile) -> list[dict[str, Any]]:
    rows = profile.module_rows()
    place = {row.module: index for index, row in enumerate(rows)}
    homes = [(place[function.module],) if function.module else () for function in profile.functions]
    table = [homes[frames[0].function] if frames else () for frames in profile.frames]
    inclusive = tally(profile.threads, table, len(rows)).inclusive
    addresses: Counter[tuple[Module | None, bool]] = Counter()
    for frames in filter(None, profile.frames):
        function = profile.functions[frames[0].function]
        addresses[function.module, function.kind == "named"] += 1

    findings = []
    for (module, own, named), in_stacks in zip(rows, inclusive, strict=True):
        report = profile.reports.get(module)
        status = report.status if report else "no module" if module.name == NO_MODULE else "given"
        named_addresses, other_addresses = addresses[module, True], addresses[module, False]
        findings.append(
            {
                "name": module.name,
                "status": status,
                "self": own,
                "inclusive": in_stacks,
                "named_percent": percent(named, own)
                if own
                else percent(named_addresses, named_addresses + other_addresses),
                "identities": [record._asdict() for record in module.records],
                "file": report and report.path and str(report.path),
                "pdb": report and report.pdb_path and str(report.pdb_path),
                "sources": dict(sorted(report.sources.items(), key=lambda item: (-item[1], item[0]))) if report else {},
                "failures": report.failures if report else {},
                "rejected": _rejections(report.rejected + report.rejected_pdbs) if report else [],
                "next": next_step(report, is_fully_named=not other_addresses) if report else _NOT_SEARCHED[status],
            }
        )
    return findings


def _rejections(rejections: Iterable[Rejection]) -> list[dict[str, str]]:
    return [{"file": str(rejection.path), "reason": rejection.reason} for rejection in rejections]


def _as_text(findings: dict[str, Any]) -> list[str]:
    total, modules = findings["samples"], findings["modules"]
    rows = [["self", "inclusive", "named", "module", "status", "sources"]]
    for module in modules:
        shares = percent(module["self"], total), percent(module["inclusive"], total), module["named_percent"]
        rows.append(
            [*(f"{share:.1f}%" for share in shares), module["name"], module["status"], ", ".join(module["sources"])]
        )
    heading, *table = columns(rows, right=frozenset({0, 1, 2}))
    lines = [f"{total} samples", *_sampler_lines(findings), "", heading]
    indent = " " * (heading.index("module") + 2)
    for line, module in zip(table, modules, strict=True):
        lines += [line, *(f"{indent}{label:<9} {text}" for label, text in _details(module) if text)]
    return lines


def _details(module: dict[str, Any]) -> Iterable[tuple[str, str | None]]:
    yield "file", module["file"]
    yield from (("identity", str(Identity(**record))) for record in module["identities"])
    yield "pdb", module["pdb"]
    yield from (("rejected", f"{each['file']} is {each['reason']}") for each in module["rejected"])
    yield from (("failed", f"{source}: {reason}") for source, reason in module["failures"].items())
    yield "next", module["next"]


def _sampler_lines(findings: dict[str, Any]) -> Iterable[str]:
    if (truncated := findings["truncated"]) is not None:
        yield f"truncated: {truncated} samples ({percent(truncated, findings['samples']):.1f}%) lack outer callers"
    if findings["failed_walks"]:
        yield f"failed walks: {findings['failed_walks']} more samples have no stack"
    if (mean := findings["suspended_us_mean"]) is None:
        yield "sampler overhead: not recorded in this file"
        return
    longest, share = findings["suspended_us_max"], findings["overhead_percent"]
    yield (
        f"sampler overhead: the thread was suspended for {mean:.1f} us a sample"
        + ("" if longest is None else f", {longest:.1f} us at most")
        + (" (--interval gives the share)" if share is None else f", which is {share:.2f}% of the time")
    )
