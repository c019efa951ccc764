"""A share of the samples is that share of the frame only if the sampler kept its rate. Stretches show if it did not."""

from collections import Counter

from aps5conv.model.capture import Capture, Thread
from aps5conv.run.context import Context

_MOST_SURPLUS = 0.15
"""The share of the samples that may lie in stretches beyond their share of the time."""

_Stretch = tuple[float, float]


def warn_of_an_uneven_rate(capture: Capture, name: str, context: Context) -> None:
    """Windows changes a sampler's period with the timer's resolution, from 1 ms to 15.6."""
    clock = capture.clock
    if not (clock and clock.is_continuous and capture.unit.is_samples):
        return
    if capture.origin.is_saved:  # It may lack the times of filtered samples.
        return
    ticks: Counter[_Stretch] = Counter()
    for thread in capture.threads:
        if not thread.never_waits and not thread.ticks_a_second:
            ticks |= _samples_by_stretch(thread)
    del ticks[clock.start_s, clock.end_s]  # These could have been taken at any time.
    if ticks and _surplus(ticks) > _MOST_SURPLUS:
        context.warn(
            f"{name}: its sampler's rate changed, so what ran while it was quick gets too many milliseconds a frame; "
            "choose a --window in which --to timeline shows an even number of samples"
        )


def _surplus(ticks: Counter[_Stretch]) -> float:
    usual = sorted(end - start for start, end in ticks)[len(ticks) // 2]
    if usual <= 1:  # Copies that someone numbered 1, 2, 3 have no true times.
        return 0
    total, seconds = ticks.total(), sum(end - start for start, end in ticks)
    surplus = 0.0
    for (start, end), count in ticks.items():
        # A snapshot that was there when watching began is older than its name, so the stretch after it seems short.
        length = max(end - start, usual)
        surplus += max(0.0, count / total - length / seconds)
    return surplus


def _samples_by_stretch(thread: Thread) -> Counter[_Stretch]:
    samples: Counter[_Stretch] = Counter()
    if thread.times and not thread.times._are_instants:
        for stretch, (_, state), count in thread.times._totals_by(thread.times._spans()):
            if state != "returns":
                samples[stretch] += count
    return samples
