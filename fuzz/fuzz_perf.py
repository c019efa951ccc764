"""Fuzz the readers of perf's files with atheris. See fuzz.py for how to run it, and for what a finding is."""

import sys
from pathlib import Path

import atheris

sys.path.append(str(Path(__file__).resolve().parent.parent))

with atheris.instrument_imports(include=["aps5conv", "aps5conv_plugins"]):
    from aps5conv_plugins.inputs.perf import data, kernel, script  # noqa: F401 (instrumented)

from fuzz import captures, main
from tests.support import perf_files as perf

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT_AT = 0xFFFFFFFF81000000
FRAMES = b"\t10 bind+0x1 (inlined)\n  a.h:43\n\t10 draw+0x1 (/a (b)/c)\n\t20 [unknown] ([unknown])\n\n"


def recordings():
    records = [
        perf.kernel_mapping(TEXT_AT, 0x1000, "[kernel.kallsyms]_text", TEXT_AT),
        perf.name(0, 7, "game", is_exec=True),
        perf.mapping(1, 7, 0x1000, 0x1000, "/gone/a.so", 0x1000),
        perf.mapping(1, 7, 0x10000, 0x8000, "//anon", protection=7),
        perf.mapping(2, 7, 0x10000, 0x1000, "/gone/a.dll", protection=7),
        perf.sample(3, 7, 0x1100, 0x11000, in_kernel=[TEXT_AT + 8]),
        perf.END_OF_ROUND,
        perf.fork(4, 8, 7),
        perf.sample(5, 8, 0x1100),
        perf.lost(2),
    ]
    yield perf.perf_file(*records, build_ids={"/gone/a.so": "ab" * 20})
    yield perf.perf_file(perf.record(81, zstd.compress(b"".join(records))))
    events = [perf.record(64, perf.attributes(fields=0x10037) + bytes([number]) + bytes(7)) for number in (1, 2)]
    names = perf.record(80, b"\x0c".ljust(8, b"\0") + b"\1\0\0\0" + bytes(8) + b"\x08\0\0\0cycles:u")
    yield b"".join([b"PERFILE2\x10".ljust(16, b"\0"), perf.record(64, perf.attributes()), names, *records])
    yield b"".join([b"PERFILE2\x10".ljust(16, b"\0"), *events, perf.record(9, b"\1".ljust(48, b"\0"))])


def scripts():
    for heading in (b"a b 1/2 [003] 1.000001: 10 cpu-clock:u:", b"a 1 cycles:", b"a 1 5 cycles:", b"a 1"):
        yield (heading + b"\n" + FRAMES) * 2
    yield b"a 1 1.001: 1 cycles: 10 f+0x1 (/a)\na 1 1.002: PERF_RECORD_LOST lost 3\n"


def kernel_symbols(text):
    symbols = kernel._Symbols(text)
    for address in (0, TEXT_AT, TEXT_AT + 0x100):
        assert (found := symbols.at(address)) is None or found[0] <= address


TARGETS = {
    "perf-data": (captures, recordings),
    "perf-script": (captures, scripts),
    "kallsyms": (kernel_symbols, lambda: [b"ffffffff81000000 T _text\nffffffff81000040 t f\t[m]\n"]),
}

if __name__ == "__main__":
    main(TARGETS, __doc__)
