"""Milliseconds a frame that rest on a guess come with a message, and sound ones with none."""

import pytest

from aps5conv.api import CaptureBuilder, Input, Sampling
from tests.support.corpus import ROOT
from tests.support.plugins import plugin
from tests.support.runs import summary_lines, traced_line, write_snapshots

SUMMARY = "run/aps5-summary.jsonl"
ON_DEMAND = "# rounds=500 threads=1 interval_us=1000 depth=64 duration_ms={}\nthread-7;?+0x1000 500\n"
TRACE_EVENTS = '[{"name": "f", "ph": "X", "ts": 0, "dur": 5000000, "pid": 1, "tid": 1}]'
LOADING_AND_PLAYING = summary_lines([10] * 2 + [50] * 8)
WHOLE_RUNS_MEAN = pytest.approx(100_000 / (2000 + 1600))


def windows(*samples):
    lines = (f"# window {at} at {10 * at + 10} s: {n} samples\nstack {n} ?+0x1{at}\n" for at, n in enumerate(samples))
    return "".join(lines)


@pytest.mark.parametrize(
    ("frames", "said_as"),
    [
        (summary_lines([20] * 8), None),
        (summary_lines([20] * 2, seconds=30), "note"),
        (traced_line(85, 20), None),
        (traced_line(60, 20), "warning"),
    ],
    ids=["an open interval of 10 s", "of 30 s", "a long traced window", "a short one"],
)
def test_only_a_short_open_interval_counts_as_covered(run, write, frames, said_as):
    write(write_snapshots("run/snaps", [{"main;f": 100}] * 9), "run/cpu.collapsed.txt")
    write(frames, SUMMARY)
    result = run("run", "--json")
    assert result.json["frame_ms"] == 20
    assert ("APS5_TRACE_SUMMARY_EVERY=2" in result.err, bool(result.warnings)) == (bool(said_as), said_as == "warning")


@pytest.mark.parametrize(
    ("text", "saved_as"),
    [(TRACE_EVENTS, None), *((ON_DEMAND.format(5000), to) for to in (None, "pprof", "speedscope", "firefox"))],
    ids=["a recorder's", "a fork's", "pprof", "speedscope", "firefox"],
)
def test_a_capture_on_demand_may_be_from_anywhere_in_its_run(run, write, text, saved_as):
    capture = write(text)
    if saved_as:
        run(capture, "--to", saved_as, "-o", "saved")
        capture = "saved"
    result = run(capture, "--frame-times", write(LOADING_AND_PLAYING, SUMMARY), "--json")
    assert (result.json["frame_ms"], "nothing says in which 5.0 s" in result.warnings[0]) == (WHOLE_RUNS_MEAN, True)


def test_so_may_a_recording_without_times(load, write, said):
    def read(source, context):
        builder = CaptureBuilder()
        thread = builder.thread()
        thread.stacks, thread.never_waits = {(builder.label("f"),): 500}, True
        return builder.build(Sampling(interval_ms=10))

    recorder = plugin(Input(name="mine", help="", detect=lambda source: True, read=read))
    profile = load(write("f"), plugins=recorder, input_format="mine", frame_times=write(LOADING_AND_PLAYING, SUMMARY))
    assert (profile.frame_ms, "nothing says in which 5.0 s" in said[0]) == (WHOLE_RUNS_MEAN, True)


def test_that_it_was_on_demand_opens_from_version_3(load):
    """The fork's capture of the test above. Never write it again: users keep such files."""
    assert load(ROOT / "tests" / "data" / "v3-on-demand.pb.gz").origin.is_on_demand


def test_one_that_is_about_as_long_as_its_run_is_from_its_start(run, write):
    result = run(write(ON_DEMAND.format(85_000)), "--frame-times", write(summary_lines([20] * 10), SUMMARY), "--json")
    assert (result.json["frame_ms"], result.warnings) == (20, [])


@pytest.mark.parametrize("text", [windows(640, 640), "# samples=1280 seconds=20\n?+0x1000 1280\n"])
def test_an_early_copy_of_a_samplers_file_has_the_first_frames(run, write, text):
    result = run(write(text), "--frame-times", write(LOADING_AND_PLAYING, SUMMARY), "--json")
    assert (result.json["frame_ms"], result.warnings) == (10, [])


def test_a_forks_dated_copies_say_which_seconds_they_hold(run, write):
    """The sampler is ten times as quick from 20 s on."""
    early = write("# samples=1000 seconds=20\n?+0x1000 1000\n", "run/cpu.collapsed.t20.txt")
    late = write("# samples=11000 seconds=40\n?+0x1000 11000\n", "run/cpu.collapsed.t40.txt")
    write(summary_lines([10] * 2 + [50] * 2 + [100] * 6), SUMMARY)
    result = run(late, "--since", early, "--per-frame", "--json")
    assert (result.json["frame_ms"], result.warnings) == (pytest.approx(50), [])


@pytest.mark.parametrize(("samples", "is_uneven"), [((1000, 1200), False), ((640, 10_000), True)], ids=str)
def test_a_sampler_that_changes_its_rate_is_a_warning(run, write, samples, is_uneven):
    capture = write(windows(*samples))
    assert ("rate changed" in run(capture, "--frame-ms", 20).err) == is_uneven
    assert "rate changed" not in run(capture).err + run(capture, "--frame-ms", 20, "--window", ":10").err


@pytest.mark.parametrize(
    "totals",
    [
        {"00000.0": 1280, "00004.0": 2560, "00024.0": 3840, "00044.0": 5120},
        {"00020.0": 1280, "00022.0": 1408},
        {"1": 100, "2": 5000, "3": 5100},
    ],
    ids=["watching began late", "the game ended", "numbered by hand"],
)
def test_stretches_that_only_seem_uneven(run, write, totals):
    for name, total in totals.items():
        write(f"main;f {total}\n", f"snaps/{name}.txt")
    assert run("snaps", "--frame-ms", 20).warnings == []
