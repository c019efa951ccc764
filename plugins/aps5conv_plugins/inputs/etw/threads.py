"""Which thread and process an id meant at some time. Windows gives ids out again within seconds."""

import struct
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from typing import Literal, NamedTuple

from aps5conv_plugins.inputs.etw.events import wide_text

Change = Literal["starts", "is there", "ends"]
_SINCE = attrgetter("since")


@dataclass(eq=False)
class Life:
    """One use of an id."""

    since: int
    pid: int
    name: str = ""


class _Sighting(NamedTuple):
    time: int
    change: Change
    pid: int
    name: str


class Lives:
    """Of threads, or of processes. Note every sighting, in any order, before asking."""

    def __init__(self) -> None:
        self._sightings: defaultdict[int, list[_Sighting]] = defaultdict(list)
        self._lives: dict[int, list[Life]] = {}

    def note_process(self, change: Change, version: int, time: int, body: bytes, pointer_size: int) -> None:
        (pid,) = struct.unpack_from("<I", body, pointer_size)
        at = pointer_size + 16
        if version >= 3:
            at += pointer_size  # Its page directory.
        if version >= 4:
            at += 4  # Its flags.
        if struct.unpack_from("<I", body, at)[0]:  # Its user: two pointers, and a SID that says how many parts it has.
            at += 2 * pointer_size
            at += 8 + 4 * struct.unpack_from("<xB", body, at)[0]
        else:
            at += 4
        name = body[at:].partition(b"\0")[0].decode(errors="backslashreplace")
        self._sightings[pid].append(_Sighting(time, change, pid, name))

    def note_thread(self, change: Change, time: int, body: bytes, name_at: int) -> None:
        pid, tid = struct.unpack_from("<II", body)
        self._sightings[tid].append(_Sighting(time, change, pid, wide_text(body[name_at:])))

    def at(self, id: int, time: int) -> Life | None:
        """An id keeps its meaning until it is given out again, because a thread runs on after its last event."""
        if id not in self._lives:
            self._lives[id] = _lives_of(self._sightings.pop(id, []))
        lives = self._lives[id]
        index = bisect_right(lives, time, key=_SINCE)
        return lives[index - 1] if index else None


def _lives_of(sightings: list[_Sighting]) -> list[Life]:
    """One whose start is not in the trace has been there since the id was last seen, or else all along."""
    lives: list[Life] = []
    last_seen, has_ended = -1, True
    for time, change, pid, name in sorted(sightings, key=attrgetter("time")):
        if change == "starts":
            lives.append(Life(time, pid))
        elif has_ended or pid != lives[-1].pid:
            lives.append(Life(last_seen + 1, pid))
        lives[-1].name = name or lives[-1].name
        last_seen, has_ended = time, change == "ends"
    return lives
