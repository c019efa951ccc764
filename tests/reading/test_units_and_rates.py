"""What the core works out from the unit, interval and clock that an input plugin gives."""

import pytest

import aps5conv
from aps5conv.api import CaptureBuilder, Clock, Sampling, Timed, Unit, profile_from_text
from tests.support.plugins import plugin, reader


def recorder(*, never_waits=False, end_s=None, **facts):
    """Reads lines of `SECONDS NAME COUNT`. Without `end_s`, its clock ends at the last of them."""

    def read(source, context):
        builder = CaptureBuilder()
        thread = builder.thread()
        thread.never_waits = never_waits
        for _, text in source.lines():
            seconds, name, count = text.split()
            builder.add(thread, Timed(float(seconds), float(seconds), (builder.label(name),), int(count)))
        return builder.build(clock=Clock(start_s=0, end_s=end_s or float(seconds)), **facts)

    return plugin(reader(read))


def test_bytes_are_never_time(load, write):
    heap = recorder(unit=Unit(name="bytes", of="inuse_space"))
    assert load(write("1 f 2048\n"), plugins=heap).unit.amount(2048) == "2 KiB of inuse_space"
    with pytest.raises(aps5conv.Error, match="take no time"):
        load("in.txt", plugins=heap, frame_ms=10)


@pytest.mark.parametrize(
    ("facts", "a_second"),
    [({"sampling": Sampling(interval_ms=10)}, 100), ({"unit": Unit(name="nanoseconds")}, 10**9)],
)
def test_a_thread_that_ran_for_a_quarter_of_the_time_takes_a_quarter_of_a_frame(load, write, said, facts, a_second):
    text = "".join(f"{seconds} draw {a_second // 4}\n" for seconds in range(1, 21))
    profile = load(write(text), plugins=recorder(never_waits=True, **facts), frame_ms=10)
    assert (profile.hottest()[0].ms_per_frame, said) == (pytest.approx(2.5), [])


@pytest.mark.parametrize("end_s", [None, 3])
def test_since_keeps_the_times_though_a_sample_lies_at_the_earlier_copys_end(load, write, end_s):
    late, early = write("1 f 1\n2 f 1\n3 g 1\n"), write("1 f 1\n2 f 1\n", "early.txt")
    profile = load(late, since=early, plugins=recorder(end_s=end_s))
    assert [(row.start_s, row.samples) for row in profile.threads[0].times] == [(3, 1)]


@pytest.mark.parametrize("measure", [10, "Self", "exclusive"])
def test_an_unknown_measure_is_not_silently_taken_for_inclusive(measure):
    with pytest.warns(aps5conv.ProfileWarning, match='taken for "inclusive"'):
        profile_from_text("main;draw 5\nmain 2").hottest(measure)
