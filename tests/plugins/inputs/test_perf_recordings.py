"""Recordings that the real perf makes here, against what `perf report` and `perf script` say of them."""

import os
import re
import shutil
import subprocess
from collections import Counter

import pytest

from tests.support.corpus import ROOT, counts, named_stacks

pytestmark = pytest.mark.needs("perf", "gcc", "ld.lld")

SOURCE = ROOT / "tests" / "data" / "perf" / "game.c"
RECORD = "perf record -q -o perf.data --no-bpf-event"  # Following BPF programs makes it wait a second as it ends.
FUNCTIONS = "main|audio|draw|compile|load|ask_the_kernel|play|mix"  # Those of SOURCE, without the linker's own.
OURS = ("game", "tool", "libaudio.so")


def shell(command, folder="."):
    done = subprocess.run(command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def build(folder, flags=""):
    """lld puts code at other addresses than its offsets, and so does a program that cannot be moved."""
    gcc = f"gcc -g -fno-omit-frame-pointer {flags} '{SOURCE}'"
    shell(f"{gcc} -DLIBRARY -shared -fPIC -fuse-ld=lld -Wl,--build-id=sha1 -o libaudio.so", folder)
    shell(f"{gcc} -no-pie -pthread -L. -laudio -Wl,-rpath,'$ORIGIN' -o game", folder)
    shell(f"{gcc} -fuse-ld=lld -Wl,--build-id=fast -pthread -L. -laudio -Wl,-rpath,'$ORIGIN' -o tool", folder)


@pytest.fixture(autouse=True)
def _built(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # perf keeps its copies of binaries below it.
    build(tmp_path)


def record(flags="-g", events="cpu-clock"):
    shell(f"{RECORD} -e {events} {flags} ./game ./tool")


def reported(event="cpu-clock"):
    """perf's self samples by thread id, module and symbol."""
    report = shell("perf report -i perf.data --stdio -n --no-children -g none -t '|' --sort pid,dso,sym")
    table = next(part for part in report.split("# Samples: ") if f"of event '{event}" in part.partition("\n")[0])
    found = Counter()
    for line in table.splitlines():
        if line.count("|") == 4 and not line.startswith("#"):
            _, samples, thread, module, symbol = map(str.strip, line.split("|"))
            found[int(thread.partition(":")[0]), module, symbol[4:]] += int(samples)
    return found


def self_samples(profile):
    found = Counter()
    for thread in profile.threads:
        for function, own in zip(profile.functions, profile.totals(thread).own, strict=True):
            found[thread.id, function.module and function.module.name, function.name] += own
    return +found


def comparable(samples):
    """The system's libraries have several names for one function, of which perf and we may choose different ones.

    The kernel also runs code that it generated, which is in no module.
    """
    found = Counter()
    for (thread, module, name), count in samples.items():
        is_ours = module in OURS and re.fullmatch(FUNCTIONS, name)
        is_a_file = module in OURS or ".so" in (module or "")
        found[thread, module if is_a_file else "kernel", name if is_ours else None] += count
    return found


@pytest.mark.parametrize(
    "flags", ["-g", "", "-g -z", "-g --buildid-mmap", "-g -B", "-g -d --sample-cpu", "-g -c 200000", "-g -k monotonic"]
)
def test_counts_are_perf_reports(load, flags):
    record(flags)
    profile = load("perf.data")
    assert comparable(self_samples(profile)) == comparable(reported())
    hot = {"game!draw", "game!load", "tool!compile", "libaudio.so!mix", "libaudio.so!play"}
    assert hot <= counts(profile).keys()
    assert profile.is_flat == (flags == "")


def test_a_recording_through_a_pipe(load, spawn):
    shell("perf record -q --no-bpf-event -e cpu-clock -g --buildid-mmap -o - ./game ./tool > perf.data")
    assert comparable(self_samples(load("perf.data"))) == comparable(reported())
    with open("perf.data", "rb") as file:
        assert b"libaudio.so!mix" in spawn("-", input=file.read()).stdout


def test_callers_are_perf_scripts(load):
    record()
    expected = Counter()
    for sample in shell("perf script -F tid,ip,sym,dso --no-inline").strip().split("\n\n"):
        frames = re.findall(rf"(?m)^\s+[0-9a-f]+ ({FUNCTIONS}) \(.*/(game|tool|libaudio\.so)\)$", sample)
        expected[int(sample.split()[0]), *(f"{module}!{name}" for name, module in frames[::-1])] += 1
    found = Counter()
    for (thread, *stack), count in named_stacks(load("perf.data")).items():
        found[thread, *(frame for frame in stack if re.fullmatch(rf"({'|'.join(OURS)})!({FUNCTIONS})", frame))] += count
    assert found == expected
    assert any(stack[1:] == ("game!audio", "libaudio.so!play", "libaudio.so!mix") for stack in found)


def test_the_kernels_functions_are_named(load):
    record("-g -c 100000")
    found = self_samples(load("perf.data"))
    with open("/proc/kallsyms") as symbols:
        rows = [line.split() for line in symbols]
    names_at = Counter(address for address, *_ in rows)
    with_one_name = {name for address, _, name, *_ in rows if names_at[address] == 1}
    in_kernel = {key: count for key, count in reported().items() if key[1] == "[kernel.kallsyms]"}
    expected = {key: count for key, count in in_kernel.items() if key[2] in with_one_name}
    assert expected
    assert {key: found[key] for key in expected} == expected


def test_processes_threads_and_times(run, load):
    record()
    summary = run("perf.data", "--json").json
    assert {"game", "tool"} <= {process["name"] for process in summary["processes"]}
    assert "processes, of which --process picks one" in run("perf.data").out
    tool = run("perf.data", "--process", "tool", "--json").counts
    assert "tool!compile" in tool
    assert "game!draw" not in tool
    audio = run("perf.data", "--thread", "Audio 1", "--json").counts
    assert "libaudio.so!mix" in audio
    assert "game!draw" not in audio
    times = sorted(map(float, re.findall(r"(\d+\.\d+):", shell("perf script -F time --ns -G"))))
    ours = sorted(row.start_s for thread in load("perf.data").threads for row in thread.times)
    assert ours == pytest.approx([time - times[0] for time in times], abs=1e-7)


def test_value_picks_an_event(run, load):
    record(events="cpu-clock,page-faults/period=1/")
    assert comparable(self_samples(load("perf.data"))) == comparable(reported())
    assert "--value picks page-faults" in run("perf.data").err
    faults = load("perf.data", value="page-faults")
    assert faults.total == reported("page-faults").total()
    assert run("perf.data", "--value", "page-faults").out.startswith(f"{faults.total} samples of page-faults\n")
    assert run("perf.data", "--value", "cycles").failed_with("cpu-clock, page-faults")


def test_a_leaders_samples_with_its_groups_values(load):
    shell(f"{RECORD} -i -e '{{cpu-clock,page-faults}}:S' -g ./tool")
    assert load("perf.data").total == shell("perf script -F event -G").count("cpu-clock")
    assert load("perf.data").hottest()[0].function.spelling == "tool!compile"


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--header --show-task-events --show-mmap-events",
        "-F comm,pid,tid,time,event,ip,sym,dso --ns",
        "-F comm,tid,event,ip,sym,dso",
        "-F +srcline,+misc",
        "-F tid,ip,sym,dso",
        "-G",
    ],
)
def test_the_text_of_perf_script(load, flags):
    record()
    shell(f"perf script --no-inline {flags} > perf.txt")
    found = Counter()
    for (thread, module, name), count in self_samples(load("perf.txt")).items():
        found[thread, module, "0x" if name == "[unknown]" else name] += count
    assert comparable(found) == comparable(reported())


def test_dwarf_unwinding_is_refused_with_a_command_that_works(run):
    shell(f"{RECORD} -e cpu-clock --call-graph dwarf,2048 ./tool")
    refused = run("perf.data")
    assert refused.failed_with("DWARF")
    shell(re.search("`(.*)`", refused.err)[1])
    assert run("perf.txt", "--json").json["samples"] == reported().total()
    assert run("perf.txt", "--json").counts["tool!main"][1] >= run("perf.txt", "--json").counts["tool!compile"][0] > 0


@pytest.mark.parametrize("flags", ["-g", "-g -B"])
def test_a_rebuilt_file_names_nothing(run, tmp_path, flags):
    record(flags)
    before = run("perf.data", "--json", "--top", 0).counts
    build(tmp_path, "-O2 -DROUNDS=77")
    if flags == "-g":  # perf has kept the files that ran.
        assert run("perf.data", "--json", "--top", 0).counts == before
    shutil.rmtree(".debug", ignore_errors=True)
    os.utime("perf.data")  # As if it were copied now.
    result = run("perf.data", "--json", "--top", 0)
    assert not [name for name in result.counts if name.startswith(("game!", "tool!", "libaudio.so!"))]
    assert any("libaudio.so" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("flags", "change"),
    [
        ("-g", "cp next/tool new; mv new tool"),
        ("-g", "sleep 3; cp next/tool tool; ./game"),  # The pause outlasts the time that perf takes to finish.
        ("-g -B", "sleep 3; cp next/tool tool; ./tool; ./game"),
    ],
)
def test_a_file_that_is_rebuilt_during_the_recording_names_nothing(run, flags, change):
    os.mkdir("next")
    build("next", "-DROUNDS=77")
    shell(f"{RECORD} -e cpu-clock {flags} sh -c './tool; {change}'")
    result = run("perf.data", "--json", "--top", 0)
    assert not [name for name in result.counts if name.startswith("tool!")]
    assert any("tool was replaced during the recording" in warning for warning in result.warnings)


def test_an_overwrite_is_noticed_wherever_the_new_build_id_lies(run):
    far_into_the_file = "-Wl,-z,max-page-size=0x40000,--section-start=.note.gnu.build-id=0x430000"
    write_over = "sleep 3; cp new tool; ./game"
    shell(f"gcc '{SOURCE}' {far_into_the_file} -Wl,--build-id -pthread -L. -laudio -o new")
    shell(f"{RECORD} -e cpu-clock -g sh -c './tool; {write_over}'")
    assert "tool was replaced during the recording" in run("perf.data").err


def test_a_build_id_holds_if_the_file_is_overwritten_later_and_the_recording_then_copied(run):
    os.mkdir("next")
    build("next", "-DROUNDS=77")
    shell(f"mkdir old && cp tool old && {RECORD} -e cpu-clock -g sh -c './tool; sleep 1; ./game'")
    shell("cp next/tool tool && cp perf.data copy.data")
    result = run("copy.data", "--libs", "old", "--json", "--top", 0)
    assert ("tool!compile" in result.counts, "was replaced" in result.err) == (True, False)


def test_a_file_that_is_written_during_the_recording_but_before_it_runs_is_named(run):
    os.mkdir("next")
    build("next", "-DROUNDS=20000000")
    shell(f"{RECORD} -e cpu-clock -g sh -c './game; cp next/tool tool; ./tool'")
    result = run("perf.data", "--json", "--top", 0)
    assert ("tool!compile" in result.counts, "was replaced" in result.err) == (True, False)


@pytest.mark.parametrize(
    ("flags", "depth", "is_cut"), [("-g", 50, False), ("-g", 200, True), ("--call-graph fp,20", 50, True)]
)
def test_a_stack_that_the_kernel_cut_is_marked(run, write, flags, depth, is_cut):
    spin = "for (volatile int i = 0; i < 50000000; i++);"
    write(f"void down(int n) {{ if (n) down(n - 1); else {spin} }} int main() {{ down({depth}); }}", "deep.c")
    shell(f"gcc -O0 deep.c -o deep && {RECORD} -e cpu-clock {flags} ./deep && perf script > perf.txt")
    for file in ["perf.data", "perf.txt"] if flags == "-g" else ["perf.data"]:
        found = run(file, "--focus", "down", "--json").json
        assert found["truncated"] / found["samples"] == pytest.approx(1 if is_cut else 0, abs=0.05)


def test_perfs_links_to_the_systems_libraries_do_not_make_them_newer(load):
    record("-g -B")
    shell("perf record -q -o later.data --no-bpf-event -e page-faults -c 1 ./tool")
    assert any(name.startswith("libc.so.6!") for name in counts(load("perf.data")))


def test_it_is_saved_whole_and_named_later(run, tmp_path):
    record()
    expected = run("perf.data", "--json", "--top", 0, "--process", "game").json
    run("perf.data", "-o", "named.pb.gz")
    assert run("named.pb.gz", "--json", "--top", 0, "--process", "game").json["timeline"] == expected["timeline"]
    os.mkdir("kept")
    for name in OURS:
        shutil.move(name, "kept")
    shutil.rmtree(".debug")
    run("perf.data", "-o", "unnamed.pb.gz")
    later = run("unnamed.pb.gz", "--libs", "kept", "--json", "--top", 0, "--process", "game").json
    assert (later["self"], later["inclusive"]) == (expected["self"], expected["inclusive"])
    changes = run("diff", "named.pb.gz", "perf.data", "--libs", "kept", "--json", "--top", 0).json
    assert {change["points"] for change in changes["self"] + changes["inclusive"]} == {0}


@pytest.mark.needs("wine", "x86_64-w64-mingw32-gcc-posix", "x86_64-w64-mingw32-nm")
def test_windows_modules_under_wine(load, write, tmp_path, monkeypatch):
    write("void spin(void) { for (volatile int i = 0; i < 50000000; i++); }\nint main(void) { spin(); }", "app.c")
    shell("x86_64-w64-mingw32-gcc-posix app.c -o app.exe")
    for name, value in {
        "WINEPREFIX": tmp_path / "wine",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
    }.items():
        monkeypatch.setenv(name, str(value))
    try:
        shell(f"wine app.exe >/dev/null 2>&1; {RECORD} -e cpu-clock -g wine app.exe >/dev/null 2>&1")
    finally:
        subprocess.run(["wineserver", "-k"], check=False)
    starts = {
        name: int(at, 16) for at, _, name in re.findall(r"(\w+) (T) (\w+)", shell("x86_64-w64-mingw32-nm app.exe"))
    }
    # Wine's own programs have the same base.
    addresses = [int(address, 16) for address in re.findall(r"app\.exe +(\w+)", shell("perf script -F comm,ip -G"))]
    expected = sum(starts["spin"] <= address < starts["main"] for address in addresses)
    assert counts(load("perf.data"))["app.exe!spin"][0] == expected > 0


def test_a_module_is_one_build_whether_or_not_its_id_was_noted(run):
    record("-g -B")
    os.rename("perf.data", "without.data")
    record()
    result = run("without.data", "perf.data", "--json", "--top", 0)
    assert [row["symbol"] for row in result.json["self"]].count("game!draw") == 1
    assert "weak match" not in result.err


def test_namesakes_without_build_ids_are_each_named_from_their_own_file(load, write):
    for name in ("a", "b"):
        write("volatile int n; void WORK(void) { while (++n < 1 << 26); } int main(void) { WORK(); }", f"{name}/job.c")
        shell(f"gcc -DWORK=work_{name} -Wl,--build-id=none job.c -o job", name)
    shell(f"{RECORD} -e cpu-clock sh -c 'a/job; b/job'")
    assert {"job!work_a", "job!work_b"} <= counts(load("perf.data", libs="a")).keys()
