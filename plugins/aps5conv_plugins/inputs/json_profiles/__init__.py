"""Profiles in JSON: the Firefox Profiler's, speedscope's, V8's and trace events."""

from dataclasses import replace
from typing import Any

from aps5conv.api import Capture, Context, Source, lazy
from aps5conv_plugins.inputs.json_profiles import document
from aps5conv_plugins.inputs.json_profiles.checked import DamagedError

_READERS = {
    "firefox": lazy("aps5conv_plugins.inputs.json_profiles.firefox:read"),
    "speedscope": lazy("aps5conv_plugins.inputs.json_profiles.speedscope:read"),
    "cpuprofile": lazy("aps5conv_plugins.inputs.json_profiles.cpuprofile:read"),
    "trace": lazy("aps5conv_plugins.inputs.json_profiles.trace:read"),
}
# In a file that cannot be parsed, these keys show that it was meant to be a profile.
_TELLTALES = {
    "firefox": (b'"preprocessedProfileVersion"', b'"stackTable"', b'"breakpadId"'),
    "speedscope": (b"speedscope.app/file-format-schema", b'"startValue"'),
    "cpuprofile": (b'"callFrame"', b'"hitCount"'),
    "trace": (b'"traceEvents"', b'"ph"'),
}
_FAILURES = (DamagedError, AttributeError, LookupError, TypeError, ValueError, ArithmeticError, RecursionError)


def is_format(name: str, source: Source) -> bool:
    """For a source that begins as JSON does."""
    parsed = document.of(source)
    if parsed.flaw or parsed.is_cut_off:
        return name == (_format_of(parsed.root) or _format_meant(source))
    return name == _format_of(parsed.root)


def read(name: str, source: Source, context: Context) -> Capture:
    parsed = document.take(source)
    if parsed.flaw:
        raise parsed.flaw
    is_cut_off = parsed.is_cut_off or source.is_cut_off
    too_little = source.error(None, "the file is cut off, and too little of it is whole", "copy the file again")
    if _format_of(parsed.root) != name:
        raise too_little if is_cut_off else source.error(None, f"this is no {name} profile", "leave out --from")
    if parsed.is_cut_off:
        source.cut_off(None)
    try:
        capture: Capture = _READERS[name](parsed.root, source, context)
    except _FAILURES as failure:
        if is_cut_off:
            raise too_little from None
        raise source.error(None, f"the profile is damaged: {_flaw(failure)}", "record it again") from None
    if is_cut_off and not capture.total:
        raise too_little
    if not capture.origin.is_saved:
        capture.origin = replace(capture.origin, is_on_demand=True)
    return capture


def _format_of(root: Any) -> str | None:
    if isinstance(root, list):
        return "trace" if any(isinstance(event, dict) and "ph" in event for event in root) else None
    if not isinstance(root, dict):
        return None
    if "traceEvents" in root:
        return "trace"
    if "profiles" in root and ("shared" in root or "speedscope" in str(root.get("$schema"))):
        return "speedscope"
    if _is_from_firefox(root) or _is_from_firefox(root.get("profile")):
        return "firefox"
    if ("nodes" in root or "head" in root) and "startTime" in root:
        return "cpuprofile"
    return None


def _is_from_firefox(root: Any) -> bool:
    return isinstance(root, dict) and "threads" in root and isinstance(root.get("meta"), dict) and "libs" in root


def _format_meant(source: Source) -> str | None:
    start = source.start.replace(b"\0", b"")
    return next((name for name, keys in _TELLTALES.items() if any(key in start for key in keys)), None)


def _flaw(failure: Exception) -> str:
    if isinstance(failure, DamagedError):
        return str(failure)
    if isinstance(failure, KeyError):
        return f"{failure.args[0]!r:.60} is missing"
    return "a part of it has the wrong type or size"
