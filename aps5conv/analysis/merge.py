"""Puts several captures on one set of tables."""

import os
from collections.abc import Sequence
from dataclasses import replace

from aps5conv.model.builder import CaptureBuilder
from aps5conv.model.capture import Capture, Sampling, Thread
from aps5conv.model.function import Function
from aps5conv.model.stacks import project


def merge(captures: Sequence[Capture], labels: Sequence[str]) -> Capture:
    """One capture in which each of these keeps its own threads. Two builds of a module stay two modules."""
    builder = CaptureBuilder()
    modules: dict[object, int] = {}
    spellings: dict[str, str] = {}
    module_paths = {}
    threads = []
    for capture, label in zip(captures, labels, strict=True):
        module_ids = []
        folders = frozenset(os.path.abspath(path.parent) for path in capture.paths)
        for module in capture.modules:
            report = capture.reports.get(module)
            module = module._replace(name=spellings.setdefault(module.name.lower(), module.name))
            # Only its file can show which build a weak record stands for. Naming joins those whose files are equal.
            is_open = not report and not (module.identity and module.identity.is_strong)
            key = (module, folders if is_open else None)
            if key not in modules:
                modules[key] = builder.separate_module(module, report)
                if is_open:
                    module_paths[modules[key]] = capture.paths
            module_ids.append(modules[key])
        for thread in move_threads(capture, builder, module_ids):
            threads.append(replace(thread, source=f"{label}: {thread.source}" if thread.source else label))
    intervals = {capture.sampling.interval_ms for capture in captures}
    sampling = Sampling(interval_ms=intervals.pop() if len(intervals) == 1 else None)
    paths = tuple(path for capture in captures for path in capture.paths)
    merged = builder.build(sampling)
    return replace(merged, threads=threads, title=", ".join(labels), paths=paths, module_paths=module_paths)


def move_threads(capture: Capture, builder: CaptureBuilder, module_ids: Sequence[int]) -> list[Thread]:
    """A capture's threads in terms of the builder's tables, given the builder's index for each of its modules."""
    index_of = dict(zip(capture.modules, module_ids, strict=True))
    functions = [
        builder.function(function._replace(module=None), index_of[function.module] if function.module else None)
        for function in (map(_fully_named, capture.functions) if capture.reports else capture.functions)
    ]
    table = []
    for location, frames in zip(capture.locations, capture.frames, strict=True):
        module = None if location.module is None else module_ids[location.module]
        if frames or module is None or location.rva is None:
            moved = [frame._replace(function=functions[frame.function]) for frame in frames]
            table.append((builder.named(location._replace(module=module), moved),))
        else:
            table.append((builder.address(module, location.rva, location.is_return),))
    return [
        replace(
            thread,
            stacks=project(thread.stacks, table),
            waiting=thread.waiting and project(thread.waiting, table),
            returns=thread.returns and {table[location][0]: count for location, count in thread.returns.items()},
        )
        for thread in capture.threads
    ]


def _fully_named(function: Function) -> Function:
    """Profiles may have been saved with different `--names`, and must agree before their functions can be joined."""
    has_symbol = function.module and function.kind in ("named", "guess")
    return function._replace(style="full", given_name="") if has_symbol else function
