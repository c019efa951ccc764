"""`aps5conv doctor CAPTURE`"""

import argparse
import json
from collections.abc import Iterator, Sequence
from typing import Any

from aps5conv.base.text import percent
from aps5conv.cli import options
from aps5conv.cli.console import columns, show
from aps5conv.hooks import Registry
from aps5conv.model.module import ModuleReport, Rejection
from aps5conv.model.unit import Unit
from aps5conv.pipeline.convert import load
from aps5conv.reports.doctor import Diagnosis, ModuleFinding, diagnose

_DESCRIPTION = "Says for each module which file named it, or why none did, and what to try next."
_EXAMPLES = ("aps5conv doctor cpu.collapsed.txt --libs build/libs",)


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
    profile = load(arguments.captures, **keywords)
    diagnosis = diagnose(profile)
    if arguments.json:
        show(json.dumps(_as_json(diagnosis), indent=2).split("\n"))
    else:
        show(_as_text(diagnosis, is_flat=profile.is_flat))
    return console.status()


def _as_json(diagnosis: Diagnosis) -> dict[str, Any]:
    """As schemas/doctor.schema.json describes it."""
    unit = diagnosis.unit
    return {
        "samples": unit.number(diagnosis.samples),
        "truncated": diagnosis.truncated and unit.number(diagnosis.truncated),
        "failed_walks": diagnosis.failed_walks,
        "suspended_us_mean": diagnosis.suspended_us_mean,
        "suspended_us_max": diagnosis.suspended_us_max,
        "overhead_percent": diagnosis.overhead_percent,
        "modules": [_module_as_json(finding, unit) for finding in diagnosis.modules],
        "unit": unit.name,
    }


def _module_as_json(finding: ModuleFinding, unit: Unit) -> dict[str, Any]:
    report = finding.report
    return {
        "name": finding.module.name,
        "status": finding.status,
        "self": unit.number(finding.own),
        "inclusive": unit.number(finding.inclusive),
        "named_percent": finding.named_percent,
        "identities": [record._asdict() for record in finding.module.records],
        "build_id": finding.module.build_id or None,
        "file": str(report.path) if report.path else None,
        "pdb": str(report.pdb_path) if report.pdb_path else None,
        "companion": str(report.companion_path) if report.companion_path else None,
        "sources": _busiest_first(report.sources),
        "failures": report.failures,
        "rejected": [{"file": str(each.path), "reason": each.reason} for each in _rejections(report)],
        "next": finding.next_step,
    }


def _rejections(report: ModuleReport) -> list[Rejection]:
    return report.rejected + report.rejected_pdbs + report.rejected_companions


def _busiest_first(sources: dict[str, int]) -> dict[str, int]:
    return {name: sources[name] for name in sorted(sources, key=lambda name: (-sources[name], name))}


def _as_text(diagnosis: Diagnosis, *, is_flat: bool) -> list[str]:
    total = diagnosis.samples
    rows = [["self", "inclusive", "named", "module", "status", "sources"]]
    for finding in diagnosis.modules:
        own, named = f"{percent(finding.own, total):.1f}%", f"{finding.named_percent:.1f}%"
        inclusive = "-" if is_flat else f"{percent(finding.inclusive, total):.1f}%"
        sources = ", ".join(_busiest_first(finding.report.sources))
        rows.append([own, inclusive, named, finding.module.name, finding.status, sources])
    heading, *table = columns(rows, right=frozenset({0, 1, 2}))
    lines = [diagnosis.unit.amount(total), *_sampler_lines(diagnosis), "", heading]
    indent = " " * (heading.index("module") + 2)
    for line, finding in zip(table, diagnosis.modules, strict=True):
        lines.append(line)
        lines += [f"{indent}{label:<9} {detail}" for label, detail in _details(finding) if detail]
    return lines


def _details(finding: ModuleFinding) -> Iterator[tuple[str, object]]:
    report = finding.report
    yield "file", report.path
    for record in finding.module.records:
        yield "identity", str(record)
    yield "build id", finding.module.build_id
    if report.calls_checked:
        yield (
            "calls",
            f"{report.calls_checked - report.calls_missed} of {report.calls_checked} return addresses follow one",
        )
    if report.sampled_checked:
        fitting = report.sampled_checked - report.sampled_missed
        yield "sampled", f"{fitting} of {report.sampled_checked} addresses start an instruction"
    yield "pdb", report.pdb_path
    yield "companion", report.companion_path
    if report.patched_bytes:
        yield "patched", f"{report.patched_bytes:,} bytes of its code differ from the companion's"
    for rejection in _rejections(report):
        yield "rejected", f"{rejection.path} is {rejection.reason}"
    for source, reason in report.failures.items():
        yield "failed", f"{source}: {reason}"
    yield "next", finding.next_step


def _sampler_lines(diagnosis: Diagnosis) -> Iterator[str]:
    if (truncated := diagnosis.truncated) is not None:
        share = percent(truncated, diagnosis.samples)
        yield f"truncated: {diagnosis.unit.amount(truncated)} ({share:.1f}%) lack outer callers"
    if diagnosis.failed_walks:
        yield f"failed walks: {diagnosis.failed_walks} more samples have no stack"
    if diagnosis.suspended_us_mean is None:
        yield "sampler overhead: not recorded in this file"
        return
    overhead = f"sampler overhead: the thread was suspended for {diagnosis.suspended_us_mean:.1f} us a sample"
    if diagnosis.suspended_us_max is not None:
        overhead += f", {diagnosis.suspended_us_max:.1f} us at most"
    if diagnosis.overhead_percent is None:
        yield f"{overhead} (--interval gives the share)"
    else:
        yield f"{overhead}, which is {diagnosis.overhead_percent:.2f}% of the time"
