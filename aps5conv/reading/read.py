"""Reads one file with the input plugin that claims it, and checks what that returns."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from aps5conv.base import limits
from aps5conv.base.errors import PLUGIN_FAILURES, Error, explain_plugin
from aps5conv.base.files import open_file
from aps5conv.base.text import printable
from aps5conv.model import ticks
from aps5conv.model.capture import Capture
from aps5conv.model.validity import InvalidCaptureError, check
from aps5conv.reading.content import (
    GIVE_A_CAPTURE,
    GZIP,
    STANDARD_STREAM,
    display_path,
    failures_explained,
    fetch,
    not_a_capture,
)
from aps5conv.reading.descriptors import Input, usual_text_rules
from aps5conv.reading.expansion import check_expansion
from aps5conv.reading.plausibility import check_plausibility
from aps5conv.reading.source import START_BYTES, Source
from aps5conv.run.context import Context
from aps5conv.run.plugins import Plugins, context_for

_BLAME = "choose another with --from, or tell its author"


def read_path(path: Path, plugins: Plugins, context: Context) -> Capture:
    return read_source(_open(path, plugins, context), plugins, context)


def _open(path: Path, plugins: Plugins, context: Context) -> Source:
    """A pipe can be read only once, and gzip only from its start, so those are read whole now."""
    if path != STANDARD_STREAM and os.path.isfile(path) and os.path.getsize(path) > START_BYTES:
        with failures_explained(str(path)), open_file(path, limits.STREAMED_BYTES) as file:
            start = file.read(START_BYTES)
        if not start.startswith(GZIP):
            return Source._of_large_file(start, path, context, usual_text_rules(plugins))
    return source_for(fetch(path), path, plugins, context)


def source_for(data: bytes, path: Path, plugins: Plugins, context: Context) -> Source:
    file = None if path == STANDARD_STREAM else path
    return Source(data, display_path(path), context, path=file, rules=usual_text_rules(plugins))


def read_source(source: Source, plugins: Plugins, context: Context) -> Capture:
    if source._is_blank():
        raise source.error(None, "the file is empty", f"{GIVE_A_CAPTURE}, once it has written to it")
    reader = _reader_for(source, plugins, context)
    source._use(reader.text or usual_text_rules(plugins))
    try:
        capture = reader.read(source, context_for(reader, context))
    except Error:
        raise
    except PLUGIN_FAILURES as failure:
        raise source.error(
            None, f"the input plugin {reader.name} failed: {explain_plugin(failure)}", _BLAME
        ) from failure
    try:
        used_locations = check(capture)
    except InvalidCaptureError as flaw:
        raise source.error(None, f"the input plugin {reader.name} returned a bad capture: {flaw}", _BLAME) from flaw
    if not source._chose_value and context.settings.value not in (None, capture.unit.name, capture.unit.of):
        problem = f"it has no value {context.settings.value}, only {capture.unit.label}"
        raise source.error(None, problem, "leave out --value")
    if capture.total > limits.SAMPLES:
        raise source.error(None, f"the total count is over the limit of {limits.SAMPLES:,}", "scale the counts down")
    check_expansion(source, capture)
    if capture.clock:
        stated = capture.sampling.interval_ms
        capture.threads = [ticks.at_stated_rate(thread, stated, capture.unit) for thread in capture.threads]
    if (interval_ms := context.settings.interval) and capture.clock and capture.unit.is_samples:
        capture.threads = [ticks.at_interval(thread, interval_ms) for thread in capture.threads]
    check_plausibility(source, capture, context)
    source._report(found_samples=capture.total > 0)

    threads = ticks.with_baselines(capture.threads, capture.clock)
    if source.is_cut_off:
        threads = [replace(thread, is_partial=True) for thread in threads]
        capture.origin = replace(capture.origin, is_cut_off=True)
    if clock := capture.clock:
        hitches = tuple(hitch._replace(label=printable(hitch.label)) for hitch in clock.hitches)
        capture.clock = replace(clock, hitches=hitches)
    capture = replace(
        capture,
        threads=threads,
        title=capture.title or printable(source.path.name if source.path else source.name),
        paths=(source.path,) if source.path else capture.paths,
    )
    capture._used_locations = used_locations
    return capture


def has_a_header(start: bytes, path: Path, plugins: Plugins, context: Context) -> bool:
    """Whether a file that begins so is a capture beyond doubt."""
    source = source_for(start, path, plugins, context)
    for rules in {reader.text for reader in plugins.all(Input) if reader.text}:
        source._use(rules)
        if source.header:
            return True
    return False


def starts_a_recording(start: bytes, plugins: Plugins) -> bool:
    return any(reader.is_its_start(start) for reader in plugins.all(Input) if reader.is_its_start)


def packs_a_recording(start: bytes, path: Path, plugins: Plugins, context: Context) -> bool:
    """Whether a file that begins so is a recording in gzip, or in an archive that its reader knows."""
    source = source_for(start, path, plugins, context)
    try:
        return any(reader.detect(source) for reader in plugins.all(Input) if reader.is_its_start)
    except PLUGIN_FAILURES:  # It had only the start to go by.
        return False


def stem_of(path: Path, suffixes: Iterable[str]) -> str:
    """A capture's name without the longest of the suffixes that it has, or else without its extension."""
    if path == STANDARD_STREAM:
        return "stdin"
    if os.path.isdir(path):
        return path.resolve().name or "snapshots"
    if path.suffix.lower() == ".zip":
        path = Path(path.stem)
    fitting = [len(suffix) for suffix in suffixes if suffix and path.name.lower().endswith(suffix)]
    return path.name[: -max(fitting)] if fitting else path.stem


def input_suffixes(plugins: Plugins) -> list[str]:
    return [reader.suffix for reader in plugins.all(Input)]


def _reader_for(source: Source, plugins: Plugins, context: Context) -> Input:
    if context.settings.input_format:
        return plugins.named(Input, context.settings.input_format)
    usual_rules = usual_text_rules(plugins)
    for reader in plugins.all(Input):
        source._use(reader.text or usual_rules)
        try:
            is_claimed = reader.detect(source)
        except PLUGIN_FAILURES as failure:
            if isinstance(failure, Error) and failure.path == source.name:
                raise  # It is the file that is at fault, and no other plugin would fare better.
            context.warn(f"the input plugin {reader.name} failed to examine {source.name}: {explain_plugin(failure)}")
            continue
        if is_claimed:
            return plugins.named(Input, reader.name)
    raise not_a_capture(source.start, source.name)
