"""Words that a timeline and a comparison share."""

from aps5conv.api import Function, Onset, Unit


def short(function: Function) -> str:
    """The name alone, unless it says too little without its module."""
    if function.kind == "unnamed" or function.symbol in ("[unnamed]", "[all]"):
        return function.spelling
    return function.short_name


def when(onset: Onset) -> str:
    """Words that follow a function's name, no finer than its times are."""
    text = "runs" if onset.is_new else "costs more"
    if onset.kind == "stall":
        text = "stalls" if onset.is_new else "stalls more"
    if onset.is_from_the_start and onset.end_s is None:
        return f"{text} throughout"
    digits = _digits_to_tell_apart(onset.earliest_s, onset.latest_s)
    if onset.earliest_s == onset.latest_s:
        text += f" from second {int(onset.earliest_s)}"
    elif not onset.is_from_the_start:
        text += f" from between {onset.earliest_s:.{digits}f} and {onset.latest_s:.{digits}f} s"
    return text if onset.end_s is None else f"{text} until {onset.end_s:.{digits}f} s"


def onset_facts(onset: Onset, unit: Unit) -> str:
    """The same, with what it costs."""
    text = when(onset)
    if unit.is_time:
        text += f": {onset.percent:.1f}% of the time"
    if not onset.is_new:
        text += f", {onset.ratio:.1f} times its cost otherwise"
    if onset.stall_ms:
        return f"{text}, in frames of about {onset.stall_ms:.0f} ms"
    return f"{text}, as a steady cost" if onset.kind == "steady" else text


def _digits_to_tell_apart(one: float, other: float) -> int:
    return next((digits for digits in range(1, 7) if round(one, digits) != round(other, digits)), 1)
