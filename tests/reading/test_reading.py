"""Captures as people bring them: every form of every kind, the forks' dialects, damage and limits."""

import gzip
import re

import pytest

import aps5conv
from aps5conv.base import limits
from tests.support.corpus import BLIT, CRC, DRIVER_RECORD, KINDS, LIBS, SMALL, SMALL_COUNTS, SUBMIT, TOTALS, counts

each_kind = pytest.mark.parametrize("kind", SMALL)
BODY = "libDriver.prx+0x1c90;libDriver.prx+0x1bc4 6\nlibDriver.prx+0x1c90;libDriver.prx+0x1734 4\n"
FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "doubled CR": lambda text: text.replace("\n", "\r\r\n"),
    "mixed line ends": lambda text: text.replace("\n", "\r", 2),
    "no final line end": str.rstrip,
    "UTF-8 mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16 LE": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "UTF-16 BE": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "gzip of UTF-16": lambda text: gzip.compress(text.encode("utf-16")),
    "blank lines and indents": lambda text: "\n\n  " + text.replace("\n", "  \n\n\t"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "wide spacing": lambda text: text.replace(" ", "   ").replace(";", " ; "),
    "no-break spaces": lambda text: text.replace(" ", "\xa0"),
    "letter case": lambda text: text.upper().replace("MODULE LIBDRIVER.PRX", "MODULE libDriver.prx"),
    "padded hex": lambda text: text.replace("0x1", "0x00001"),
    "title": lambda text: f"Title screen, run 2\n{text}",
    "fenced": lambda text: f"Run 2\n\n```text\n{text}```\nTaken on build 7\n",
    "comment with a number": lambda text: text.replace("\n", "\n# bucket 7 samples 4\n", 1),
    "Ctrl-Z": lambda text: text + "\x1a",
}


@each_kind
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(load, write, said, kind, form):
    profile = load(write(FORMS[form](SMALL[kind]), "misleading.json"), libs=LIBS)
    assert (profile.total, counts(profile), said) == (10, SMALL_COUNTS, [])


@each_kind
def test_standard_input(spawn, kind):
    done = spawn("-", "--libs", LIBS, input=gzip.compress(SMALL[kind].encode("utf-16")))
    assert f"6  60.0%  {BLIT}\n".encode() in done.stdout


@each_kind
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_module_name_in_any_encoding(load, write, kind, encoding):
    write((LIBS / "libDriver.prx").read_bytes(), "Größe + 1.prx")
    text = SMALL[kind].replace("libDriver.prx", "Größe + 1.prx")
    assert counts(load(write(text.encode(encoding))))["Größe + 1.prx!crc"] == (4, 4)


@each_kind
def test_real_captures_are_detected_and_add_up(load, kind):
    profile = load(KINDS[kind])
    assert (profile.total, sum(profile.totals().own), profile.is_flat) == (TOTALS[kind], TOTALS[kind], kind != "stacks")


@each_kind
def test_a_file_cut_anywhere_gives_no_wrong_count_or_name(load, write, said, kind):
    text = re.sub(r" (6|4|10)\b", r" \g<1>00", SMALL[kind]).replace("=10 ", "=1000 ")
    right = {BLIT: 600, CRC: 400, "libDriver.prx+0x1bc4": 600, "libDriver.prx+0x1734": 400}
    for size in range(text.index("\n") + 2, len(text) - 1):
        said.clear()
        profile = load(write(text[:size]), libs=LIBS)
        for row in profile.hottest("self"):
            assert row.samples == right[row.function.spelling], text[:size]
        if profile.is_flat:
            assert {row.samples for row in profile.hottest("inclusive")} <= {400, 600, 1000}
        if "\n" not in text[size - 1 : size + 1]:
            assert any("cut off" in warning for warning in said), text[:size]


def test_a_cut_off_gzip_is_read_as_far_as_it_is_whole(load, write, said):
    whole = gzip.compress("".join(f"main;f{index} 100\n" for index in range(5000)).encode())
    assert {row.samples for row in load(write(whole[: len(whole) // 2])).hottest()} == {100}
    assert "cut off" in said[0]


@each_kind
@pytest.mark.parametrize(
    "line",
    [
        "nonsense",
        "libDriver.prx+0xZZ;f 1",
        "a;b -1",
        "a;b 1.5",
        "a.dll 0x1 5 2",
        "See run 2",
        "a.dll+0x1,a.dll+0x2 1",
        "a;\0;b 1",
    ],
)
def test_a_malformed_line_is_an_error_unless_skipped(run, write, kind, line):
    lines = SMALL[kind].splitlines()
    capture = write("\n".join([*lines[:2], line, line, *lines[2:], ""]))
    assert run(capture).failed_with(f"{capture}:3: ", "--skip-bad-lines")
    result = run(capture, "--skip-bad-lines", "--json", "--libs", LIBS)
    assert result.counts == SMALL_COUNTS
    assert ["2 bad lines" in warning for warning in result.warnings] == [True]


def test_rows_under_a_skipped_heading_go_to_no_other_thread(load, write):
    text = SMALL["threads"] + "thread x samples 5\na.dll 0x1 5 5\n"
    assert counts(load(write(text), libs=LIBS, skip_bad_lines=True)) == SMALL_COUNTS


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("# 10 samples\n6 a.dll+0x1;a.dll+0x2\n", 2, "leaf-first"),
        ("# 10 samples\nstack 5 a.dll+0x1 a.dll+0x2\n", 2, "'stack' lines"),
        ("stack 5 a.dll+0x1 a.dll+0x2\n", 1, "'stack' lines"),
        ("hitch 1 at_ms 400 samples 7\nhitch 2 at_ms 9 samples 1\n", 1, "'hitch' lines"),
        (SMALL["stacks"] + "hitch 1 a.dll+0x1;a.dll+0x2 3\n", 5, "'hitch' lines"),
        (SMALL["stacks"] + "libDriver.prx 0x1734 4 4\n", 5, "two kinds"),
        (SMALL["addresses"] + BODY, 6, "two kinds"),
        (SMALL["stacks"] * 2, 5, "second capture"),
        (SMALL["threads"] * 2, 7, "second capture"),
        ("a;b 1 2\na;c 3 4\n", 1, "aps5conv diff"),
        ("# module a.dll 0x10 0xzz\na;b 1\n", 1, "# module NAME"),
        ('{"samples": 5}\n', 1, "JSON"),
    ],
)
def test_what_is_refused_is_named(run, write, text, line, words):
    assert run(write(text)).failed_with(f"in.txt:{line}: ", words)


@pytest.mark.parametrize("root", ["thread ", "thread-"])
def test_one_collapsed_file_for_all_threads(load, write, root):
    first, second = BODY.splitlines()
    capture = write(f"# rounds=10 depth=64\n{DRIVER_RECORD}{root}7;{first}\n{root}9;{second}\n")
    assert counts(load(capture, libs=LIBS)) == SMALL_COUNTS
    assert counts(load(capture, libs=LIBS, thread=9)) == {CRC: (4, 4), SUBMIT: (0, 4)}


@pytest.mark.parametrize(("heading", "label"), [(" name Render worker 2", "Render worker 2"), (" name", "thread 7")])
def test_thread_names(load, write, heading, label):
    assert load(
        write(SMALL["threads"].replace("samples 10", f"samples 10{heading}")), thread=label
    ).thread_labels() == [label]


def test_a_record_with_a_base_has_no_timestamp(load, write, said):
    header = "# rounds=10 threads=1 interval_us=1000 depth=64 duration_ms=156\n"
    capture = write(f"{header}# module libDriver.prx 0x7ff600000000 0x271000\n{BODY}")
    assert BLIT not in counts(load(capture, libs=LIBS))
    assert "--unverified" in said[0]
    profile = load(capture, libs=LIBS, unverified=True)
    assert (counts(profile), profile.sampling.interval_ms) == (SMALL_COUNTS, 15.6)
    assert BLIT not in counts(
        load(write(capture.read_text().replace("0x271000", "0x9000")), libs=LIBS, unverified=True)
    )


def test_a_record_with_a_path(load, write):
    record = "# module 0x7ff600000000 0x271000 0x68e77864 C:\\My games\\libs\\libDriver.prx\n"
    profile = load(write(f"# samples=10 seconds=2\n{record}{BODY}"), libs=LIBS)
    assert (counts(profile), profile.sampling.interval_ms) == (SMALL_COUNTS, 200)


def test_named_frames_pass_through(load, write, said):
    profile = load(write("main;Vec<[u8; 4]>::new 2\nmain;a.dll!f+0x1;_Z1fv 3.0\nmain;worker 3 0\nmain;worker 3 1"))
    assert {name: own for name, (own, _) in counts(profile).items()} == {
        "main": 0, "Vec<[u8; 4]>::new": 2, "a.dll!f": 0, "_Z1fv": 3, "worker 3": 1,
    }  # fmt: skip
    assert said == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"\xff\xfe \0\n\0", "empty"),
        ((LIBS / "libStripped.dll").read_bytes(), "DLL"),
        (b"PK\3\4" + bytes(60), "zip"),
        (b"\x1f\x8b" + b"x" * 50, "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_capture(run, write, content, words):
    assert run(write(content)).failed_with("in.txt: ", words)


def test_a_path_that_is_no_file(run):
    assert run(LIBS).failed_with("folder")
    assert run("missing.txt").failed_with("missing.txt: no such file")
    assert run("*.txt").failed_with("no file matches")


def test_from_overrides_detection(run, write):
    assert run(write(SMALL["addresses"]), "--from", "collapsed").failed_with("in.txt:2: ")
    assert run("in.txt", "--from", "gprof").failed_with("addresses, buckets, chains, collapsed")


@pytest.mark.parametrize(
    ("limit", "value", "content", "words"),
    [
        ("LINE_CHARACTERS", 300_000, b"a" * 600_000 + b" 1\n", "in.txt:1: the line is longer"),
        ("STACK_DEPTH", limits.STACK_DEPTH, b"a;" * 100_000 + b"a 1\n", "in.txt:1: a stack is deeper"),
        ("SAMPLES", limits.SAMPLES, b"a " + b"9" * 5000 + b"\n", "in.txt:1: a count is over"),
        ("SAMPLES", limits.SAMPLES, b"# 1 samples\na 0x1 1 " + b"9" * 20 + b"\n", "in.txt:2: a count is over"),
        ("SAMPLES", limits.SAMPLES, b"a %d\nb 1\n" % limits.SAMPLES, "the total count is over"),
        ("INPUT_BYTES", 1 << 20, b"a 1\n" * 300_000, "the input is larger"),
        ("INPUT_BYTES", 1 << 20, gzip.compress(b"a 1\n" * 300_000), "the decompressed input is larger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_past_a_limit_is_a_refusal_that_names_it(load, write, monkeypatch, limit, value, content, words):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(aps5conv.Error, match=f"{words}.* limit of"):
        load(write(content), skip_bad_lines=True)


def test_a_module_over_the_limit_costs_only_its_names(load, write, said, monkeypatch):
    monkeypatch.setattr(limits, "MODULE_BYTES", 1 << 20)
    assert BLIT not in counts(load(write(SMALL["stacks"]), libs=LIBS))
    assert "limit of 1 MiB" in said[0]


def test_deep_stacks_and_huge_counts_work_in_every_format(run, write, tmp_path):
    deep = ";".join(f"f{depth}" for depth in range(10_000))
    capture = write(f"# rounds=9000000000\nthread 1;{deep} 9000000000\nthread 2;other 1\n")
    formats = "summary,json,markdown,tree,callers,flamegraph,pprof,speedscope,firefox,collapsed"
    assert run(capture, "--to", formats, "-o", "out").status == 0
    assert max(path.stat().st_size for path in (tmp_path / "out").iterdir()) < 4_000_000
    assert run("out/in.pb.gz", "--json").counts["f9999"][0] == 9_000_000_000


def test_a_comment_that_counts_samples_is_no_header(load, write):
    assert load(write("main 50\n# 20 samples below\nmain;f 20\n")).total == 70
