import os
import shutil
import sys

import pytest

from aps5conv_plugins.symbols import symbolizers


@pytest.fixture
def frames_in(load, write):
    """For each RVA in a module's file, its functions with their lines, outermost first."""

    def frames_in(path, *rvas, **options):
        capture = write("".join(f"{path.name}+{rva:#x} 1\n" for rva in rvas))
        profile = load(capture, **{"libs": [path.parent], "unverified": True} | options)
        at = {place.rva: frames for place, frames in zip(profile.locations, profile.frames, strict=True)}
        return [[(profile.functions[frame.function].name, frame.line) for frame in at[rva]] for rva in rvas]

    return frames_in


@pytest.fixture
def functions_in(frames_in):
    return lambda path, *rvas, **options: [frames[0][0] for frames in frames_in(path, *rvas, **options)]


@pytest.fixture
def asked(monkeypatch):
    """How many addresses each process of a symbolizer got."""
    counts, run_side_by_side = [], symbolizers.run_side_by_side

    def counting(command, requests, *rest):
        counts.extend(len(request.split()) for request in requests)
        return run_side_by_side(command, requests, *rest)

    monkeypatch.setattr(symbolizers, "run_side_by_side", counting)
    return counts


@pytest.fixture
def hide_llvm(monkeypatch, tmp_path):
    """Leaves addr2line alone on PATH."""

    def hide():
        (tmp_path / "addr2line").symlink_to(shutil.which("addr2line"))
        monkeypatch.setenv("PATH", str(tmp_path))

    return hide


@pytest.fixture
def wrap_llvm(write, monkeypatch, tmp_path):
    """Puts a script in front of llvm-symbolizer."""
    if sys.platform == "win32":
        pytest.skip("needs a shell script to run as a program")
    real = shutil.which("llvm-symbolizer-19")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return lambda script: write(f"#!/bin/sh\n{script.format(real)}\n", "bin/llvm-symbolizer-30").chmod(0o755)
