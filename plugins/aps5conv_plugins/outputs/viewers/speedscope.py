"""speedscope's own format: one sampled profile a thread."""

import json
from collections.abc import Iterator, Mapping

from aps5conv.api import Context, Profile, Stack
from aps5conv_plugins.outputs.tables import sampled_lines


def write(profile: Profile, context: Context) -> Iterator[str]:
    # A frame is a whole function, so its line is the first one that was sampled.
    places = {function: {"file": file, "line": first} for function, (file, first, _) in sampled_lines(profile).items()}
    frames = [
        {"name": name, **places.get(index, {"file": function.module.name} if function.module else {})}
        for index, (function, name) in enumerate(zip(profile.functions, profile.viewer_names(), strict=True))
    ]
    head = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": profile.title,
        "exporter": "aps5conv",
        "shared": {"frames": frames},
    }
    yield _compact(head)[:-1] + ',"profiles":['
    threads = [pair for pair in zip(profile.thread_labels(), profile.threads, strict=True) if pair[1].stacks]
    separator = ""
    if len(threads) != 1:  # speedscope shows one profile at a time.
        yield _sampled("All threads", profile.function_stacks(), profile)
        separator = ","
    for label, thread in threads:
        yield separator + _sampled(label, profile.function_stacks(thread), profile)
    yield "]}\n"


def _sampled(name: str, stacks: Mapping[Stack, int], profile: Profile) -> str:
    interval = profile.sampling.interval_ms
    samples = sorted(stacks)
    weights = [stacks[stack] * (interval or 1) for stack in samples]
    unit = "milliseconds" if interval else "none"
    limits = {"startValue": 0, "endValue": sum(weights)}
    return _compact({"type": "sampled", "name": name, "unit": unit, **limits, "samples": samples, "weights": weights})


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), check_circular=False)
