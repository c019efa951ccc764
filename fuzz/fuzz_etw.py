"""Fuzz the reader of ETW traces, with their zip archives and compressed buffers.

    pip install atheris
    python fuzz/fuzz_etw.py [-max_total_time=300] [other libFuzzer flags]

A finding is a hang, too much memory, a capture that is not valid, or any exception but aps5conv.Error.
"""

import contextlib
import sys
import warnings
import zipfile
from pathlib import Path

import atheris

HERE = Path(__file__).resolve().parent
CORPUS = HERE / "work" / "etw"
sys.path.insert(0, str(HERE.parent))

with atheris.instrument_imports(include=["aps5conv_plugins"]):
    from aps5conv.api import Context, Error, Source, TextRules
    from aps5conv.model.validity import check
    from aps5conv_plugins.inputs.etw.archive import holds_a_trace
    from aps5conv_plugins.inputs.etw.read import read_etw
    from tests.support.etl import END, MS, START, Etl, zipped


def run_one(data):
    with contextlib.suppress(Error):
        source = Source(data, "trace.etl", Context(), rules=TextRules())
        if not data.startswith(b"PK\x03\x04") or holds_a_trace(source):
            check(read_etw(source, Context()))


def example(pointer_size):
    etl = Etl(pointer_size)
    etl.interval(MS)
    etl.drive("\\Device\\V\\", "C:\\")
    etl.process(4, "a.exe")
    etl.thread(4, 8, "main")
    etl.image(4, 0x1000, 0x1000, "\\Device\\V\\a", 1, opcode=START)
    etl.image(0, etl.kernel, 0x1000, "nt", None)
    etl.walked(MS, 4, 8, [etl.kernel, etl.kernel + 1])
    etl.sample(2 * MS, 8, etl.kernel, flags=1)
    etl.stack_key(2 * MS, 4, 8, 7)
    etl.counter_sample(3 * MS, 8, 0x1001, 2)
    etl.cpu = 1
    etl.define(3 * MS, 7, [0x1001, 0x5000])
    etl.set_interval(MS + 5, MS, 2 * MS)
    etl.thread_name(4, 8, "new", 4 * MS)
    etl.image(4, 0x1000, 0x1000, "a", None, 5 * MS, END)
    return etl


def seeds():
    for etl in (example(4), example(8)):
        plain = etl.file(size=600)
        yield from (plain, etl.file(compressed=True), zipped({"a.etl": plain}))
        yield zipped({"a.etl": plain, "b.etl": b""}, zipfile.ZIP_STORED)


def main():
    warnings.simplefilter("ignore")
    CORPUS.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (CORPUS / f"seed{index}").write_bytes(seed)
    flags = ["-max_total_time=300", "-timeout=20", "-rss_limit_mb=2000", f"-artifact_prefix={CORPUS}-"]
    atheris.Setup([sys.argv[0], *flags, *sys.argv[1:], str(CORPUS)], run_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
