"""samply's samples of a thread that was off the processor.

A pause is two rows with one stack. The first has the processor time that was left over. The second comes at the
pause's end, has no processor time, and weighs as much as all the samples in between:

    time    54.3  64.3
    weight     1    10
    used     270     0
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from aps5conv_plugins.inputs.json_profiles import checked
from aps5conv_plugins.inputs.json_profiles.firefox_parts import Track

_USED = "threadCPUDelta"
# A long pause is cut into rows that each last at most this share of its thread, so that a window gets its own part.
_LONGEST_ROW = 0.001


def are_recorded(tracks: Sequence[Track], columns: Sequence[Any]) -> bool:
    """Other writers put zero for a processor time that they do not know, so a zero alone proves nothing."""
    if not all(track.weights and own.get(_USED) for track, own in zip(tracks, columns, strict=True)):
        return False
    if not any(any(own[_USED]) for own in columns):
        return False
    return any(
        weight > 1 and used == 0
        for track, own in zip(tracks, columns, strict=True)
        for weight, used in zip(track.weights or (), own[_USED], strict=False)
    )


def split(track: Track, columns: Any) -> tuple[Track, Track]:
    """The rows in which the thread may have run, and those of its pauses."""
    times, stack_ids, weights, used = track.milliseconds, track.stack_ids, track.weights or [], columns[_USED]
    checked.same_length(used, stack_ids)
    ends = {row for row in range(1, len(used)) if used[row] == 0 and stack_ids[row] == stack_ids[row - 1]}
    longest_ms = (max(times) - min(times)) * _LONGEST_ROW
    running: list[tuple[float, int, float]] = []
    paused: list[tuple[float, int, float]] = []
    for row, (time, stack_id, weight) in enumerate(zip(times, stack_ids, weights, strict=True)):
        if row in ends:
            paused += [(end, stack_id, part) for end, part in _pieces(times[row - 1], time, weight, longest_ms)]
        elif row + 1 in ends:
            paused.append((time, stack_id, weight))
        else:
            running.append((time, stack_id, weight))
    return _with_rows(track, running), _with_rows(track, paused)._replace(is_waiting=True)


def _pieces(start_ms: float, end_ms: float, weight: float, longest_ms: float) -> Iterator[tuple[float, float]]:
    """The end and the weight of each."""
    length_ms = end_ms - start_ms
    if not 0 < longest_ms < length_ms or weight < 2 or weight % 1:
        yield end_ms, weight
        return
    samples = int(weight)
    pieces = min(samples, math.ceil(length_ms / longest_ms))
    given = 0
    for piece in range(1, pieces + 1):
        due = samples * piece // pieces
        yield max(start_ms, end_ms - length_ms * (1 - due / samples)), due - given
        given = due


def _with_rows(track: Track, rows: Sequence[tuple[float, int, float]]) -> Track:
    return track._replace(
        milliseconds=[time for time, _, _ in rows],
        stack_ids=[stack_id for _, stack_id, _ in rows],
        weights=[weight for _, _, weight in rows],
    )
