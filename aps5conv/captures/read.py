"""Reads one file with the input plugin that claims it."""

from dataclasses import replace
from pathlib import Path

from aps5conv import limits
from aps5conv.context import Context
from aps5conv.descriptors import Input
from aps5conv.errors import PLUGIN_FAILURES, Error, explain
from aps5conv.model.capture import Capture
from aps5conv.reading.content import GIVE_A_CAPTURE, STANDARD_STREAM, display_path, fetch, not_a_capture
from aps5conv.reading.source import Source
from aps5conv.registry import Registry, context_for
from aps5conv.text import printable


def read_path(path: Path, registry: Registry, context: Context) -> Capture:
    name = display_path(path)
    capture = read_source(Source(fetch(path), name, context), registry, context)
    if path == STANDARD_STREAM:
        return replace(capture, title=capture.title or name)
    return replace(capture, title=capture.title or printable(path.name), paths=(path,))


def read_source(source: Source, registry: Registry, context: Context) -> Capture:
    if source.is_text and not source.head:
        raise source.error(None, "the file is empty", f"{GIVE_A_CAPTURE}; a sampler first writes after 20 seconds")
    reader = _reader_for(source, registry, context)
    try:
        capture = reader.read(source, context_for(reader, context))
        total = capture.total
    except Error:
        raise
    except PLUGIN_FAILURES as failure:
        problem = f"the input plugin {reader.name} failed: {explain(failure)}"
        raise source.error(None, problem, "choose another with --from, or tell its author") from failure
    if total > limits.SAMPLES:
        raise source.error(None, f"the total count is over the limit of {limits.SAMPLES:,}", "scale the counts down")
    source._report(found_samples=total > 0)
    if source.is_cut_off:
        capture.threads = [replace(thread, is_partial=True) for thread in capture.threads]
    return capture


def _reader_for(source: Source, registry: Registry, context: Context) -> Input:
    if context.settings.input_format:
        return registry.named(Input, context.settings.input_format)
    for reader in registry.all(Input):
        try:
            is_claimed = reader.detect(source)
        except PLUGIN_FAILURES as failure:
            context.warn(f"the input plugin {reader.name} failed to examine {source.name}: {explain(failure)}")
            continue
        if is_claimed:
            return registry.named(Input, reader.name)
    raise not_a_capture(source.data, source.name)
