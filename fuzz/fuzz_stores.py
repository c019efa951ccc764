"""Fuzz what a symbol store sends: archives and pointers.

    pip install atheris
    python fuzz/fuzz_stores.py [-max_total_time=300] [other libFuzzer flags]

A finding is a hang, too much memory, a pointer that leads off its server, or any exception but aps5conv.Error.
"""

import contextlib
import io
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import atheris

with atheris.instrument_imports(include=["aps5conv_plugins", "cabarchive"]):
    from aps5conv import Error
    from aps5conv_plugins.locators.stores import cabinet, pointers, unpack
    from aps5conv_plugins.locators.stores.address import Address

HERE = Path(__file__).resolve().parent
CORPUS = HERE / "work" / "stores"
SERVER = Address.parse("http://127.0.0.1:8000/symbols")  # It is never asked.


cabinet.expand = lambda data, method: b""  # That is another program's work.


def run_one(data):
    with contextlib.suppress(Error):
        unpack.unpacked(data)
    with contextlib.suppress(Error):
        pointers.target_in_folder(data, Path("store/file.ptr"))
    with contextlib.suppress(Error):
        target = urlsplit(pointers.target_on_server(data, SERVER.url_of("a.pdb/1/file.ptr"), SERVER))
        assert (target.hostname, target.port) == ("127.0.0.1", 8000)


def seeds():
    for path in sorted((HERE.parent / "tests/plugins/locators/data").iterdir()):
        yield path.read_bytes()
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.pdb", bytes(100))
    yield file.getvalue()
    yield from (rb"PATH:\\host\share\a.pdb", rb"..\a.pdb", b"PATH:http://127.0.0.1:8000/a.pdb?b", b"MSG: gone")


def main():
    CORPUS.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds()):
        (CORPUS / f"seed{index}").write_bytes(seed)
    flags = ["-max_total_time=300", "-timeout=5", "-rss_limit_mb=2000", f"-artifact_prefix={CORPUS}-"]
    atheris.Setup([sys.argv[0], *flags, *sys.argv[1:], str(CORPUS)], run_one)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
