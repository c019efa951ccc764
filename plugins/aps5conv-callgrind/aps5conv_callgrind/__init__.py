"""Adds `--to callgrind` to aps5conv."""

from collections.abc import Iterable

from aps5conv.api import Option, Output, hookimpl, lazy


@hookimpl
def aps5conv_outputs() -> Iterable[Output]:
    yield Output(
        name="callgrind",
        help="for KCachegrind, QCachegrind and callgrind_annotate",
        suffix=".callgrind",
        write=lazy("aps5conv_callgrind.writer:write"),
        options=[Option(name="event", help="what the counts of a capture with stacks are called", default="Samples")],
        shows_inclusive=True,
        how_to_open="open it with: callgrind_annotate --inclusive=yes {path}",
    )
