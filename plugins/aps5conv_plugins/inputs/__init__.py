"""The built-in capture formats."""

from collections.abc import Iterable

from aps5conv.api import Input, hookimpl, lazy


@hookimpl
def aps5conv_inputs() -> Iterable[Input]:
    for name, help, module, priority in (
        ("pprof", "a pprof profile, ours or another program's", "pprof", 20),
        ("threads", "the hottest addresses of each thread", "flat", 60),
        ("addresses", "self and inclusive counts by address", "flat", 70),
        ("collapsed", "one stack a line, of addresses or names; takes any other text", "collapsed", 90),
    ):
        yield Input(
            name=name,
            help=help,
            priority=priority,
            detect=lazy(f"{__name__}.detect:is_{name}"),
            read=lazy(f"{__name__}.{module}:read_{name}"),
        )
