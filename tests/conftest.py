import json
import os
import shlex
import subprocess
import sys
import tempfile
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import aps5conv
from aps5conv.cli.main import main
from tests.support import viewers

settings.register_profile(
    "seeded", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# For what runs outside any test, as fixtures of a wider scope do.
os.environ["APS5CONV_TABLE_CACHE"] = "off"


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def warnings(self):
        return [line for line in self.err.splitlines() if line.startswith("warning: ")]

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def counts(self):
        """Self and inclusive samples by spelling, from `--json`."""
        own, inclusive = ({row["symbol"]: row["count"] for row in self.json[key]} for key in ("self", "inclusive"))
        return {symbol: (own.get(symbol, 0), inclusive.get(symbol, 0)) for symbol in own | inclusive}

    def failed_with(self, *texts):
        assert (self.status, self.out) == (2, "")
        assert self.err.splitlines()[-1].startswith("aps5conv: error: ")
        assert [text for text in texts if text not in self.err] == [], self.err
        return True


def pytest_runtest_setup(item):
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not viewers.find(program):
                give_up = pytest.fail if os.environ.get("CI") else pytest.skip
                give_up(f"needs {program}, which .ci/install-tools installs")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch, table_cache):
    """Each test runs in an empty folder, and sees no symbol server, no proxy and no plugin that it did not install."""
    monkeypatch.setenv("APS5CONV_PLUGINS", "")
    monkeypatch.chdir(tmp_path)
    for variable in ("_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH", "DEBUGINFOD_URLS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("ANYPS5_NID_DB", str(tmp_path / "no dictionary"))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user cache"))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(tmp_path / "user cache"))  # The same, for Windows.
    monkeypatch.setenv("APS5CONV_TABLE_CACHE", str(table_cache))


@pytest.fixture
def table_cache(tmp_path):
    """This test's own, which does not exist yet. It is outside the test's folder, which some tests list."""
    return tmp_path.with_name(f"{tmp_path.name} tables")


@pytest.fixture
def run(capsysbinary):
    """Runs the command line in this process."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        out, err = capsysbinary.readouterr()
        return Result(status, out.decode(), err.decode())

    return run


@pytest.fixture
def spawn():
    """Runs the command line as a process of its own."""

    def spawn(*arguments, input=b"", **options):
        options.setdefault("stdout", subprocess.PIPE)
        command = [sys.executable, "-m", "aps5conv", *map(str, arguments)]
        return subprocess.run(command, input=input, stderr=subprocess.PIPE, timeout=120, **options)

    return spawn


@pytest.fixture
def spawn_on_a_full_disk(spawn):
    """As `spawn`, but no file can grow past `room` bytes."""
    if sys.platform == "win32":
        pytest.skip("needs a limit on the size of files")
    import resource

    def spawn_on_a_full_disk(*arguments, room):
        return spawn(
            *arguments,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        )

    return spawn_on_a_full_disk


@pytest.fixture
def no_temporary_folder(monkeypatch, tmp_path):
    """The folder that is missing."""
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    return tmp_path / "missing"


@pytest.fixture
def write(tmp_path):
    def write(content, name="in.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def write_program(write):
    """Makes a Python script a program of this name, which on Windows is a batch file."""

    def write_program(source, name):
        script = write(source, f"{name}.py")
        if sys.platform == "win32":
            return write(f'@"{sys.executable}" "%~dp0{script.name}" %*\r\n', f"{name}.bat")
        program = write(f'#!/bin/sh\nexec {shlex.join([sys.executable, str(script)])} "$@"\n', name)
        program.chmod(0o755)
        return program

    return write_program


@pytest.fixture
def said():
    """The warnings of `load`."""
    return []


@pytest.fixture
def load(said):
    """`aps5conv.load`, without this machine's own DLLs unless the test asks."""

    def on_message(level, text):
        if level == "warning":
            said.append(text)

    return lambda captures, **options: aps5conv.load(
        captures, **{"system_dlls": False} | options, on_message=on_message
    )


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Makes a module a distribution with an entry point, as pip would."""
    names = []

    def install(name, source):
        names.append(name)
        monkeypatch.setenv("APS5CONV_PLUGINS", ",".join(names))
        write(source, f"site/{name}.py")
        write(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n", f"site/{name}-1.2.dist-info/METADATA")
        write(f"[aps5conv]\n{name} = {name}\n", f"site/{name}-1.2.dist-info/entry_points.txt")
        monkeypatch.syspath_prepend(tmp_path / "site")

    yield install
    for name in names:
        sys.modules.pop(name, None)
