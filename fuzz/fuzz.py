"""Fuzz one of our parsers with atheris, starting from seeds cut out of examples/.

    pip install atheris
    python fuzz/fuzz.py TARGET [-max_total_time=300] [other libFuzzer flags]

A finding is a hang, too much memory, a lost sample, or any exception but aps5conv.Error.
"""

import contextlib
import gzip
import struct
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["aps5conv", "aps5conv_plugins"]):
    import aps5conv
    from aps5conv.analysis.pairing import pair
    from aps5conv.api import Binary, Context, FrameTimeSource, Identity, Output, Section, Wanted
    from aps5conv.model.names import cpp, display_name, shorten  # noqa: F401 (instrumented)
    from aps5conv.model.names.labels import parse_label
    from aps5conv.naming.gate import admit
    from aps5conv.naming.headers import elf as elf_headers
    from aps5conv.naming.headers import pe as pe_headers
    from aps5conv.pipeline.stages import name
    from aps5conv.pipeline.start import start
    from aps5conv.reading.frames import marks
    from aps5conv.reading.frames.files import FrameFile
    from aps5conv.reading.read import read_source, source_for
    from aps5conv.run.plugins import context_for
    from aps5conv_plugins.frame_times import log, readers  # noqa: F401 (instrumented)
    from aps5conv_plugins.inputs import pprof  # noqa: F401 (instrumented)
    from aps5conv_plugins.inputs.sampler import (  # noqa: F401 (instrumented)
        buckets,
        chains,
        collapsed,
        detect,
        flat,
        hitches,
        intervals,
        text,
        windows,
    )
    from aps5conv_plugins.symbols import coff, eh_frame, elf, exports, pdata

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
DATA = HERE.parent / "tests" / "data"
DIALECTS = DATA / "dialects"
WORK_FOLDER = HERE / "work"
ADDRESSES = tuple(range(0x1000, 0x2400, 0x53))
TEXT = Section(".text", 0x1000, 0x1400, 0, 0, True)
RUNS = [start({"on_message": lambda level, text: None, "skip_bad_lines": skip}) for skip in (False, True)]
CONTEXT = Context()


def example(path):
    return admit(Wanted(name=Path(path).name, identity=None), EXAMPLES / path)


STRIPPED, DRIVER, WORK = (
    example("libs/libStripped.dll"),
    example("libs/libDriver.prx"),
    example("linux/libs/libwork.so"),
)


def image(data, rva=0x8000, name=".data", **tables):
    """A module with some code, and the fuzzer's bytes as its other section."""
    sections = (TEXT, Section(name, rva, len(data) + 16, 0, len(data)))
    identity = Identity(1 << 20, 1)
    return Binary(
        format="pe", identity=identity, image_base=0, sections=sections, tables=tables, name="", path=HERE, data=data
    )


def captures(data):
    registry, context = RUNS[len(data) % 2]
    capture = read_source(source_for(data, Path("-"), registry, context), registry, context)
    profile = name(capture, registry, context)
    assert sum(profile.totals().own) >= profile.total
    outputs = [output for output in registry.all(Output) if not (output.needs_stacks and profile.is_flat)]
    outputs = [output for output in outputs if profile.clock or not output.needs_times]
    output = outputs[len(data) // 2 % len(outputs)]
    list(output.write(profile, context_for(output, context)))


def frame_times(data):
    registry, context = RUNS[0]
    kinds = registry.all(FrameTimeSource)
    for run in FrameFile(Path("fuzz"), kinds[len(data) % len(kinds)]).runs(context, data):
        assert run.mean_ms > 0
        assert run.median_ms <= run.p99_ms


def frame_marks(data):
    (WORK_FOLDER / marks.FILE_NAME).write_bytes(data)
    for mark in marks.load_marks(WORK_FOLDER):
        mark.fits(data)


def coff_table(data):
    size = min(len(data) // 18, data[0] if data else 0) * 18
    symbols, strings = Section("", 0, 0, 1, size), Section("", 0, 0, 1 + size, len(data))
    list(coff.names(image(data + b"\0", symbols=symbols, strings=strings), ADDRESSES, CONTEXT))


def export_table(data):
    rva = STRIPPED.tables["exports"].rva
    list(exports.names(image(data, rva, exports=Section("", rva, len(data), 0, len(data))), ADDRESSES, CONTEXT))


def unwind_table(data):
    list(pdata.bounds(image(data, exceptions=Section("", 0x8000, 48, 0, min(48, len(data)))), ADDRESSES, CONTEXT))


def dwarf_unwind(data):
    header = WORK.tables["eh_frame_hdr"]
    with contextlib.suppress(aps5conv.Error):
        list(eh_frame.bounds(image(data, header.rva, eh_frame_hdr=header), ADDRESSES, CONTEXT))
    list(eh_frame.bounds(image(data, WORK.section_named(".eh_frame").rva, ".ehfram"), ADDRESSES, CONTEXT))


def elf_file(data):
    if elf_headers.has_header(data):
        identity = elf_headers.identity_of(data) or Identity(0, 0)
        binary = Binary(name="", path=HERE, data=data, **vars(elf_headers.read_headers(data, identity)))
        list(elf.names(binary, ADDRESSES, CONTEXT))
        list(eh_frame.bounds(binary, ADDRESSES, CONTEXT))


def pe_file(data):
    if identity := pe_headers.identity_of(data):
        pe_headers.read_headers(data, identity)


def names(data):
    text = data.decode(errors="replace")
    for style in ("full", "short"):
        assert isinstance(display_name(text, style), str)
    assert len(shorten(text)) <= len(text)
    function = parse_label(text).function
    assert bool(function) == bool(text)
    assert parse_label(function).function == function
    before, _, after = text.partition("|")
    pair([set(before.split(";")), set(after.split(";"))], is_one_build=False)


def capture_seeds():
    for path in sorted(EXAMPLES.glob("late/*.txt")):
        lines = path.read_bytes().splitlines(keepends=True)
        short = b"".join(lines[:4] + lines[12:15] + lines[-1:])
        yield from (short, b"Title\n```\n" + short + b"```\n", short.decode().encode("utf-16"), gzip.compress(short))
    yield b"# rounds=4 threads=1 interval_us=9 duration_ms=7\n# module a.dll 0x1000 0x20\nthread 7;a.dll+0x1;f 4\n"
    yield b"# samples=4 seconds=2\n# module 0x1 0x2 0x3 C:\\a.dll\nmain;a.dll!~f;[T; _] 2\nstack 5 a+0x1\n"
    yield b"main;a.dll!sub_10;Sleep 2.5\n"


def dialect_seeds():
    return (path.read_bytes() for path in sorted(DIALECTS.glob("*.txt*")))


def frame_time_seeds():
    seeds = [(DIALECTS / name).read_bytes() for name in ("aps5-summary.jsonl", "frame-timing.log")]
    seeds.append(b'{"format":"aps5-bench/1","commit":"a","intervals":[{"start_s":0.0,"frame_us":[16667,33000]}]}')
    seeds.append(b'{"traceEvents":[{"name":"present","ph":"i","ts":0},{"name":"present","ph":"i","ts":9}]}')
    return (seed + b"\n" * padding for seed in seeds for padding in range(4))  # Its length picks the reader.


def pprof_seeds():
    with tempfile.TemporaryDirectory() as folder:
        capture, out = Path(folder, "in.txt"), Path(folder, "out.pb.gz")
        for seed in (*capture_seeds(), *dialect_seeds()):
            capture.write_bytes(seed)
            with contextlib.suppress(aps5conv.Error):
                aps5conv.convert(capture, "pprof", out, on_message=lambda level, text: None)
            ours = gzip.decompress(out.read_bytes())
            yield from (ours, ours.replace(b"#aps5conv", b"#otherone"))


def coff_seeds():
    table, strings = (DRIVER.contents(DRIVER.tables[name]) for name in ("symbols", "strings"))
    return (bytes([20]) + table[18 * first : 18 * (first + 20)] + strings[:3000] for first in (0, 170, 340, 2650))


def unwind_seeds():
    entries = [(0x1000, 0x1100, 0x8030), (0x1100, 0x1200, 0x8034), (0x1200, 0x1300, 0x8001), (0, 0, 0)]
    chained = bytes([0x21, 0, 0, 0]) + struct.pack("<III", *entries[0])
    yield b"".join(struct.pack("<III", *entry) for entry in entries) + bytes([1, 0, 0, 0]) + chained


def dwarf_seeds():
    header, frames = WORK.tables["eh_frame_hdr"], WORK.section_named(".eh_frame")
    return WORK.data[header.offset : frames.offset + frames.size], WORK.contents(frames)


def elf_seeds():
    """libwork.so without the contents of its debug sections, so that mutations land on what is parsed."""
    cut = WORK.section_named(".debug_aranges").offset
    removed = WORK.tables["symbols"].offset - cut
    small = bytearray(WORK.data[:cut] + WORK.data[cut + removed :])
    table = struct.unpack_from("<Q", small, 40)[0] - removed
    struct.pack_into("<Q", small, 40, table)
    for index, section in enumerate(WORK.sections):
        if section.offset >= cut:
            place = (section.offset - removed, section.file_size) if section.offset >= cut + removed else (0, 0)
            struct.pack_into("<QQ", small, table + 64 * index + 24, *place)
    yield bytes(small)


def name_seeds():
    rows = (EXAMPLES / "truth/functions.tsv").read_bytes().splitlines()
    for row in rows:
        yield from row.split(b"\t")[6:8]
    yield from (b"f (w.py:5)", b"run - app.rb:9", b"w.py:f:5", b"vfs_read+0x1a/0x80", b"a::b+3", b"a.func1|a.func2")
    yield from (b"void (*pick(int))(char)", b"A::operator void (*)()() const", b"`void f(int)'::`1'::<lambda_1>::g()")
    yield b"_ZN4core3num21_$LT$impl$u20$u64$GT$3pow17h0123456789abcdefE.llvm.1"


TARGETS = {
    "captures": (captures, capture_seeds),
    "dialects": (captures, dialect_seeds),
    "frame_times": (frame_times, frame_time_seeds),
    "marks": (frame_marks, lambda: [(DATA / "v1-marks" / marks.FILE_NAME).read_bytes()]),
    "pprof": (captures, pprof_seeds),
    "coff": (coff_table, coff_seeds),
    "exports": (export_table, lambda: [STRIPPED.contents(STRIPPED.tables["exports"])]),
    "pdata": (unwind_table, unwind_seeds),
    "eh_frame": (dwarf_unwind, dwarf_seeds),
    "pe": (pe_file, lambda: [(EXAMPLES / "libs/msvc style.dll").read_bytes(), STRIPPED.data]),
    "elf": (elf_file, elf_seeds),
    "names": (names, name_seeds),
}


def main(targets, usage):
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"{usage}\nTargets: {', '.join(targets)}")
    parse, seeds = targets[sys.argv[1]]
    corpus = WORK_FOLDER / sys.argv[1]
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (corpus / f"seed{index}").write_bytes(seed)

    def run_one(data):
        try:
            parse(data)
        except aps5conv.Error as error:
            if error.__cause__:  # The core caught a plugin's own exception.
                raise

    flags = ["-max_total_time=300", "-timeout=5", "-rss_limit_mb=2000", "-print_final_stats=1"]
    atheris.Setup([sys.argv[0], *flags, f"-artifact_prefix={corpus}-", *sys.argv[2:], str(corpus)], run_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main(TARGETS, __doc__)
