"""The text of `perf script`, in the forms that its releases and `-F` give it."""

import pytest

from tests.support.corpus import counts, named_stacks

FRAMES = "\t  4005b1 draw+0x1b (/opt/my game/app)\n\t  400700 main+0x20 (/opt/my game/app)\n\n"
HEADINGS = {
    "usual": "app 415 9962.502413:     250000 cpu-clock:u: ",
    "all processors": "app   412/415   [003]  9962.502413:   250000 cycles:ppp: ",
    "old": "app 415 cpu-clock: ",
    "no time": "app 415 250000 cpu-clock: ",
    "no event": "app 415 [001] 9962.502413:",
    "a hex command": "dd 415 9962.502413: cycles:",
    "spaces and digits": "Worker 2 415 9962.502413123: 1 cpu_core/cycles/P: ",
    "time of day": "app 415 [001] 2026-12-26 10:56:24.294150 9962.502413: 250000 cpu-clock: ",
    "ids alone": "app 415 ",
}
TEXT = f"{HEADINGS['usual']}\n{FRAMES}" * 3


@pytest.mark.parametrize("heading", HEADINGS.values(), ids=HEADINGS)
def test_each_form_of_heading(load, write, said, heading):
    profile = load(write(f"# ========\n# captured on: today\n#\n{heading}\n{FRAMES}{heading}\n{FRAMES}"))
    assert named_stacks(profile) == {(415, "app!main", "app!draw"): 2}
    assert (profile.unit.is_time, said) == (True, [])


@pytest.mark.parametrize(
    ("line", "spelling"),
    [
        ("10 f(int, char (*)())+0x1 (/a/b.so)", "b.so!f(int, char (*)())"),
        ("10 Foo.bar ([JIT app cache])", "[JIT app cache]!Foo.bar"),
        ("10 f+0x1 (/a (x86)/b.so (deleted))", "b.so!f"),
        ("10 f+0x1 (/a/b.so+0x1234)", "b.so!f"),
        ("10 LazyCompile:*a b.js:39 (/tmp/perf-77.map)", "[jit]!LazyCompile:*a b.js:39"),
        ("10 [unknown] (/a/b.so)", "b.so![unknown]"),
        ("0 [unknown] ([unknown])", "[unknown]"),
        ("10 _ZN4shop3sum17h0123456789abcdefE+0x1 (/a/b)", "b!shop::sum"),
        ("10 f(int)", "f(int)"),
    ],
)
def test_each_form_of_frame(load, write, line, spelling):
    assert counts(load(write(f"{HEADINGS['usual']}\n\t{line}\n\n"))) == {spelling: (1, 1)}


def test_inlined_frames_and_source_lines(load, write):
    frames = "\t10 bind+0x1 (inlined)\n  gpu.h:43\n\t10 draw+0x1 (/app)\n  gpu.c:57\n\t20 main (/app)\n  app[20]\n\n"
    profile = load(write(f"{HEADINGS['usual']}\n{frames}"))
    ((stack, _),) = profile.threads[0].stacks.items()
    found = [[(profile.functions[f.function].spelling, f.file, f.line) for f in profile.frames[at]] for at in stack]
    assert found == [[("app!main", "", 0)], [("app!draw", "gpu.c", 57), ("app!bind", "gpu.h", 43)]]


def test_the_line_of_a_caller_is_said_to_follow_its_call(run, write):
    """perf 6.1 prints the line of the return address, unless it unwound the stack itself."""
    frames = "\t1144 a+0x1b (/p)\n  p.c:3\n\t1185 main+0x9 (/p)\n  p.c:18\n\n"
    assert "the line that follows its call" in run(write(f"{HEADINGS['usual']}\n{frames}")).err


def test_events_are_counted_apart(run, write):
    text = "".join(f"app 1 1.00{index}: 9 {event}:\n{FRAMES}" for index, event in enumerate(["cycles", "cycles:u"] * 2))
    write(f"{text}app 1 2.000: sched:sched_switch: prev_comm=app ==> next_pid=0\n{FRAMES}")
    assert run("in.txt", "--json").json["samples"] == 2
    assert run("in.txt", "--value", "sched:sched_switch").out.startswith("1 samples of sched:sched_switch")


def test_both_kinds_of_core_are_one_event(load, write):
    events = ["cpu_core/cycles/P", "cpu_atom/cycles/P"] * 2
    assert load(write("".join(f"app 1 1.00{n}: 9 {event}:\n{FRAMES}" for n, event in enumerate(events)))).total == 4


def test_without_call_chains_it_is_flat(run, write):
    write("     app 415 1.000001:  1 cycles:u:   4005b1 draw+0x1b (/app)\n" * 2)
    assert run("in.txt", "--json").counts == {"app!draw": (2, 0)}
    assert run("in.txt", "--to", "tree").failed_with("perf record -g")


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.replace("\n", "\r\n").encode("utf-16"),
        TEXT.replace("\n", "\n\n"),
        TEXT.replace("\t  ", "").replace("\n\n", "\n").strip(),
        f"My profile:\n```\n{TEXT}```\nThanks",
        f"$ perf script\n{TEXT}",
    ],
    ids=["PowerShell", "doubled line ends", "no indents or blank lines", "fenced", "with its command"],
)
def test_as_people_save_it(load, write, said, saved):
    assert (named_stacks(load(write(saved))), said) == ({(415, "app!main", "app!draw"): 3}, [])


@pytest.mark.parametrize(("end", "samples"), [("main+0x20 (/opt/my", 2), ("400700 ma", 2), ("app 415 9962.5", 2)])
def test_a_sample_that_is_cut_off_is_left_out(load, write, said, end, samples):
    profile = load(write(TEXT[: TEXT.rindex(end) + len(end)]))
    assert named_stacks(profile) == {(415, "app!main", "app!draw"): samples}
    assert "cut off" in said[0]


def test_a_line_that_does_not_belong_is_an_error(run, write):
    assert run(write(f"{TEXT}what is this?\n{TEXT}")).failed_with("in.txt:13: expected a sample's heading")


def test_lost_records_are_a_warning(load, write, said):
    assert load(write(f"{TEXT}app 415 9962.6: PERF_RECORD_LOST lost 31\n")).total == 3
    assert "perf lost 31" in said[0]


def test_folded_text_that_looks_a_little_like_it(load, write):
    assert load(write("```\nadd 12\ndead;beef 3\nrun 1 2.500: go 4\n```\n")).total == 19


def without_call_chains(*ends):
    return "".join(f"  app 415 1.00000{index}:  1 cycles:u: {end}\n" for index, end in enumerate(ends))


@pytest.mark.parametrize(
    "before",
    ["", f"{0:16x}", f"{0x7FFD10:16x} counter+0x0 (/lib.so)", f"{0x1E05080021:16x} |OP N/A|LVL N/A|BLK  N/A"],
    ids=["nothing", "addr", "addr with a symbol", "data_src"],
)
def test_fields_before_a_samples_address_are_no_part_of_its_name(run, write, before):
    text = without_call_chains(*(f"{before} {address:16x} draw+0x1 (/app)" for address in (0x4005B1, 2**64 - 99)))
    assert run(write(text), "--json").counts == {"app!draw": (2, 0)}


@pytest.mark.parametrize("end", ["draw+0x1 (/app) insn: 3d 1f", "draw insn: 3d 1f", "draw (/app) ABI:2    AX:0xf"])
def test_fields_after_a_samples_symbol_are_refused(run, write, end):
    assert run(write(without_call_chains(f"4005b1 {end}"))).failed_with("without -F")


def test_source_lines_without_call_chains(run, write):
    text = without_call_chains("10 draw (/my app)\n  gpu.c:57", "20 main (/my app)\n  my app[20]")
    assert run(write(text), "--json").counts == {"my app!draw": (1, 0), "my app!main": (1, 0)}


@pytest.mark.parametrize("start", ["", "415 ", "app 415 [001] ", "cycles: "])
def test_a_list_of_samples_is_not_taken_for_one_call_chain(run, write, start):
    assert run(write(f"{start}          4005b1 draw (/app)\n" * 3)).failed_with("needs each sample's time")


def test_a_frame_has_one_source_line(run, write):
    assert run(write(f"{TEXT}{HEADINGS['usual']}\n\t10 f (/app)\n a.c:1\n a.c:2\n\n")).failed_with("in.txt:16")


def test_a_heading_after_another_kind_of_record_is_no_frame(load, write):
    text = f" 415 \n{FRAMES} 415 PERF_RECORD_COMM: app:415/415\n 415 \n{FRAMES}"
    assert named_stacks(load(write(text))) == {(415, "app!main", "app!draw"): 2}


@pytest.mark.parametrize("name", ["#1 worker", "# worker"])
@pytest.mark.parametrize("form", ["usual", "old", "no time", "ids alone"])
def test_a_threads_name_may_begin_as_a_comment_does(load, write, name, form):
    usual, odd = (f"{HEADINGS[form].replace('app 415', who)}\n{FRAMES}" for who in ("app 415", f"{name} 416"))
    profile = load(write(odd + usual + odd + usual + usual))
    assert named_stacks(profile) == {(415, "app!main", "app!draw"): 3, (416, "app!main", "app!draw"): 2}


def test_a_threads_name_like_a_comment_needs_no_blank_line_before_it(load, write, said):
    odd = f"# worker 416 9962.600: 250000 cpu-clock:u:\n{FRAMES}"
    profile = load(write((TEXT + odd + odd).replace("\n\n", "\n")))
    assert named_stacks(profile) == {(415, "app!main", "app!draw"): 3, (416, "app!main", "app!draw"): 2}
    assert said == []


def test_samples_without_call_chains_that_are_taken_for_comments_get_a_note(run, write):
    names = ["app 415", "# worker 416", "app 415", "# worker 416"]
    lines = [f"{who:>22} 9962.600: 250000 cpu-clock:u: {'4005b1':>16} draw+0x1b (/game/app)\n" for who in names]
    result = run(write("".join(lines)), "--json")
    assert (result.json["samples"], "in.txt:2: left out 2 of its samples as comments" in result.err) == (2, True)


def test_comments_leave_the_samples_around_them_as_they_are(load, write):
    commented_out = "".join(f"# {line}\n" for line in TEXT.splitlines())
    with_a_remark = TEXT.replace("\t  400700", "# its caller\n\t  400700")
    assert named_stacks(load(write(TEXT + commented_out + with_a_remark))) == {(415, "app!main", "app!draw"): 6}


def test_a_tracepoints_text_may_end_in_a_line_end(load, write):
    assert load(write(f"{TEXT}{HEADINGS['usual']}\n\n{FRAMES}")).total == 4


def test_frames_whose_heading_was_deleted_do_not_join_the_sample_before(run, load, write):
    """As `grep -v` leaves them."""
    write(TEXT + FRAMES + TEXT)
    assert run("in.txt").failed_with("in.txt:13: expected a sample's heading")
    assert named_stacks(load("in.txt", skip_bad_lines=True)) == {(415, "app!main", "app!draw"): 6}


def test_a_thread_keeps_its_last_name(load, write):
    text = f"app 412/415 1.001: cycles:\n{FRAMES}Audio 412/415 1.002: cycles:\n{FRAMES}"
    assert load(write(text), thread="Audio").total == 2


def test_the_time_since_the_sample_before_is_no_time(load, write):
    profile = load(write("".join(f"app 1 0.00025{n % 2}: cycles:\n{FRAMES}" for n in range(20))))
    assert (profile.total, profile.clock) == (20, None)


def test_milliseconds_a_frame_need_the_rate(run, write):
    """The thread runs for 1 ms in each 10, and is sampled every 0.25 ms."""
    times = [1 + frame * 0.01 + tick * 0.00025 for frame in range(100) for tick in range(4)]
    write("".join(f"app 1 {time:.6f}: 9 cycles:\n{FRAMES}" for time in times))
    assert "pass --interval" in run("in.txt", "--frame-ms", 10).warnings[0]
    assert "pass --interval" in run("in.txt", "--to", "timeline").warnings[0]
    result = run("in.txt", "--frame-ms", 10, "--interval", 0.25, "--json")
    assert (result.json["self"][0]["ms_per_frame"], result.warnings) == (pytest.approx(1, abs=0.02), [])


def test_a_counter_that_another_event_sampled_is_a_warning(run, write):
    """With `-e '{page-faults,cpu-clock}:S'`, a function that has no page fault gets no time."""
    headings = ["1.001: 100 page-faults", "1.001: 63999693 cpu-clock", "1.002: 100 page-faults"]
    text = "".join(f"app 7 {heading}:\n{FRAMES}" for heading in headings)
    assert run(write(text)).warnings == []
    (warning,) = run("in.txt", "--value", "cpu-clock").warnings
    assert "cpu-clock has samples only where page-faults has" in warning
    assert run(write(f"{text}app 7 1.003: 9 cpu-clock:\n{FRAMES}"), "--value", "cpu-clock").warnings == []


def test_a_thread_cannot_run_for_longer_than_the_recording(run, write):
    """With `-e cpu-clock -e cpu-clock`, perf's text does not say which of the two a sample is of."""

    def half_a_second(tid, times_each):
        lines = [f"app {tid} {1 + ms / 1000:.6f}: 1000000 cpu-clock:\n{FRAMES}" for ms in range(500)]
        return write("".join(line * times_each for line in lines))

    assert run(half_a_second(7, 1)).warnings == []
    assert "thread 7 has samples for 2.00 s of a recording of 0.50 s" in run("in.txt", "--interval", 4).warnings[0]
    assert "thread 7 has samples for 1.00 s of a recording of 0.50 s" in run(half_a_second(7, 2)).warnings[0]
    assert run(half_a_second(0, 2)).warnings == []  # Each processor idles as thread 0.


def test_a_window_of_a_saved_merge_counts_each_recording_by_its_own_length(run, write):
    for name, length in {"short": 100, "long": 400}.items():
        lines = [f"{name} 7 {1 + ms / 1000:.6f}: 1000000 cpu-clock:\n\t10 {name} (/app)\n\n" for ms in range(length)]
        write("".join(lines), f"{name}.txt")
    run("short.txt", "long.txt", "-o", "both.pb.gz")
    rows = run("both.pb.gz", "--window", "0:", "--frame-ms", 10, "--json").json["self"]
    assert [row["ms_per_frame"] for row in rows] == pytest.approx([10, 10], rel=0.02)


def test_a_later_window_keeps_its_own_time_in_a_merge(run, write):
    write("".join(f"app 7 {1 + ms / 1000:.6f}: 1000000 cpu-clock:\n{FRAMES}" for ms in range(0, 800, 4)))
    for name, window in {"early": ":0.4", "late": "0.4:"}.items():
        run("in.txt", "--window", window, "-o", f"{name}.pb.gz")
    run("early.pb.gz", "late.pb.gz", "-o", "both.pb.gz")
    (row,) = run("both.pb.gz", "--window", "0.4:", "--frame-ms", 20, "--json").json["self"]
    assert row["ms_per_frame"] == pytest.approx(5, rel=0.02)


def test_merging_different_rates_is_noted(run, write):
    assert "from 0.25 to 1 ms" in run(write(TEXT), write(TEXT.replace("250000", "1000000"), "slow.txt")).err


@pytest.mark.parametrize(
    ("event", "value"),
    [
        ("cycles/period=9/u", "cycles"),
        ("cpu/cycles/P", "cycles"),
        ("cpu_core/cycles,period=9/P", "cycles"),
        ("cpu/event=0xc4,freq=9,umask=1/u", "event=0xc4,umask=1"),
        ("amd_l3/event=4/", "amd_l3/event=4/"),
    ],
)
def test_an_events_name_keeps_what_it_counts_and_not_how_often(load, write, event, value):
    assert load(write(f"app 1 1.001: 9 {event}:\n{FRAMES}")).unit.of == value


def test_a_share_of_page_faults_is_no_share_of_the_time(run, write):
    late = FRAMES.replace("draw", "load")
    write("".join(f"app 1 {n / 100:.3f}: 9 page-faults:\n{late if n > 300 else FRAMES}" for n in range(400)))
    (onset,) = [line for line in run("in.txt", "--to", "timeline").out.splitlines() if "app!load runs" in line]
    assert "of the time" not in onset


@pytest.mark.parametrize("remark", ["a slow run, see above", "2 samples in all"])
@pytest.mark.parametrize("text", [TEXT, TEXT.removesuffix("\n"), without_call_chains(*["10 draw (/app)"] * 3)])
def test_a_remark_that_begins_as_an_address_does_is_no_frame(run, write, text, remark):
    write(f"{text}{remark}\n")
    assert run("in.txt").failed_with(f"in.txt:{len(text.splitlines()) + 1}: expected a sample's heading")
    assert run("in.txt", "--skip-bad-lines", "--json").json["self"][0]["count"] == 3


def test_with_source_lines_an_inlined_frame_has_no_module(load, write):
    frames = "\t10 bind+0x1\n  gpu.h:43 (inlined)\n\t10 draw+0x1 (/app)\n  gpu.c:57\n\n"
    assert counts(load(write(f"{HEADINGS['usual']}\n{frames}" * 2))) == {"app!bind": (2, 2), "app!draw": (0, 2)}


def test_a_function_may_be_called_after_a_kind_of_record(load, write):
    assert counts(load(write(TEXT.replace("draw", "on_PERF_RECORD_MMAP"))))["app!on_PERF_RECORD_MMAP"] == (3, 3)


def test_a_threads_name_that_is_cut_within_a_character_changes_no_other_name(load, write):
    text = TEXT.replace("draw", "größe").encode().replace(b"app 415", "Arbeitsprozessü".encode()[:15] + b" 415")
    assert counts(load(write(text)))["app!größe"] == (3, 3)


DRAW, NOWHERE, SYSCALL = "4005b1 draw (/app)", "0 [unknown] ([unknown])", "ffffffff81000130 entry ([kernel.kallsyms])"


@pytest.mark.parametrize(
    ("chain", "is_noted"),
    [
        ([DRAW], True),
        ([DRAW, NOWHERE], True),
        ([SYSCALL, SYSCALL, DRAW], True),
        (["4005b1 blend (inlined)", DRAW], True),
        (["4005b1 blend (inlined)", DRAW, "400700 main (/app)"], False),
        ([DRAW, NOWHERE, "400700 main (/app)"], False),
        ([NOWHERE], False),
        ([SYSCALL], False),
    ],
)
def test_missing_frame_pointers_are_pointed_out(run, write, chain, is_noted):
    sample = f"{HEADINGS['usual']}\n" + "".join(f"\t{frame}\n" for frame in chain) + "\n"
    idle = f"swapper 0 9962.502413: 250000 cpu-clock:u: \n\t{SYSCALL}\n\n"
    result = run(write(sample * 27 + TEXT * 3 + idle * 60))
    assert ("75% of the programs' samples have no caller" in result.err) == is_noted
