"""The comment in which a pprof file keeps what the format has no field for."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from aps5conv.api import Function, Module, ModuleReport, Profile, Stack
from aps5conv_plugins import pprof_format, pprof_time

_THREAD_FIELDS = ("id", "name", "source", "total", "is_flat", "is_partial", "captured", "ticks")
_RECORDED_THREAD_FIELDS = ("pid", "process", "never_waits", "ticks_a_second")
_ORIGIN_FIELDS = ("ending", "is_cut_off", "lacks_samples", "omits", "for_stacks")


class Written(NamedTuple):
    """The rows of the file, to which the comment refers."""

    mapping_ids: Mapping[Module, int]
    functions: Sequence[tuple[Function, str]]
    """Each with the name that it has in the file."""
    returns: list[int]
    """The ids of the locations that are return addresses."""
    sample_count: int
    sample_of: Mapping[Stack, int]
    """For the stacks that have times, the index of a sample."""
    has_inclusive: bool
    """Whether a sample's second value is its inclusive count."""


def comment_for(profile: Profile, written: Written) -> str:
    modules = written.mapping_ids
    extras: pprof_format.Extras = {
        "modules": [_module_facts(module, profile.reports.get(module)) for module in modules],
        "functions": [_function_facts(function, name, modules) for function, name in written.functions],
        "threads": {
            label: {field: getattr(thread, field) for field in (*_THREAD_FIELDS, *_RECORDED_THREAD_FIELDS)}
            for label, thread in zip(profile.thread_labels(), profile.threads, strict=True)
        },
        "has_inclusive": written.has_inclusive,
        "sampling": asdict(profile.sampling),
        "grouping": profile.grouping,
        "returns": written.returns,
        "guessed_callers": sorted(index + 1 for index in profile.guessed_callers),
        "origin": {field: getattr(profile.origin, field) for field in _ORIGIN_FIELDS},
        "time": pprof_time.encode(profile, written.sample_of),
        "unit": asdict(profile.unit),
        "recorded": list(map(_recorded_facts, modules)),
    }
    if any(module.code_mapping for module in modules):
        extras["code_mappings"] = [module.code_mapping for module in modules]
    if profile.origin.share_left_out:
        extras["share_left_out"] = profile.origin.share_left_out
    if profile.origin.lacks_frames:
        extras["lacks_frames"] = True
    if profile.origin.is_on_demand:
        extras["is_on_demand"] = True
    if profile.origin.filters is not None:
        extras["filters"] = list(profile.origin.filters)
    names = [name for _, name in written.functions] + [module.name for module in modules]
    own_total = sum(sum(thread.stacks.values()) for thread in profile.threads)
    return pprof_format.as_comment(extras, written.sample_count, own_total, names)


def _function_facts(function: Function, name: str, mapping_ids: Mapping[Module, int]) -> list[Any]:
    module = function.module
    is_qualified = module is not None and name.startswith(f"{module.name}!") and name != function.name
    return [mapping_ids[module] if module else 0, function.start, function.kind, is_qualified, *function.aliases]


def _module_facts(module: Module, report: ModuleReport | None) -> list[Any]:
    """Without paths, which a file that is passed around should not give away."""
    if report is None:
        return [module.records, None, module.checksum]
    in_version_1 = [module.records, report.status, module.checksum, report.has_symbols, list(report.failures)]
    sampled = [report.sampled_checked, report.sampled_missed] if report.sampled_checked else []
    return [*in_version_1, report.is_guest, report.calls_checked, report.calls_missed, *sampled]


def _recorded_facts(module: Module) -> dict[str, str]:
    """A path marks a recording's module, whose addresses are other evidence than a sampler's. Its folders stay out."""
    facts = {"build_id": module.build_id, "addresses": module.addresses}
    if module.path:
        facts["path"] = module.name
    return facts
