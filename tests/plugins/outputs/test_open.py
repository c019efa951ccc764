"""`--open`, with the browser replaced by a client on loopback."""

import sys
import urllib.error
import urllib.parse
import urllib.request
import webbrowser
from pathlib import Path

import pytest

from aps5conv_plugins.outputs import opening as viewers

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
PPROF = "import pathlib, sys; pathlib.Path('arguments').write_text(' '.join(sys.argv[1:]))"


@pytest.mark.parametrize(
    ("to", "viewer", "name"),
    [
        ("speedscope", "https://www.speedscope.app/#profileURL=", "a #1.speedscope.json"),
        ("firefox", "https://profiler.firefox.com/from-url/", "a #1.firefox.json.gz"),
    ],
)
def test_a_hosted_viewer_can_fetch_that_one_file(run, write, monkeypatch, to, viewer, name):
    fetched = {}

    def browse(address):
        url = urllib.parse.unquote(address.removeprefix(viewer))
        assert url.startswith("http://127.0.0.1:")
        folder = url.rpartition("/")[0]
        for other in (f"{folder}/", f"{folder}/a%20%231.txt", url.replace(folder.rpartition("/")[2], "guess")):
            with pytest.raises(urllib.error.HTTPError, match="404"):
                DIRECT.open(other, timeout=20)
        with DIRECT.open(url, timeout=20) as response:
            fetched[url] = response.read(), response.headers["Access-Control-Allow-Origin"]

    monkeypatch.setattr(webbrowser, "open", browse)
    for _ in range(2):
        assert run(write("main;f 1\n", "a #1.txt"), "--to", to, "--open", "--strict").status == 0
    assert list(fetched.values()) == [(Path(name).read_bytes(), "*")] * 2
    assert len({urllib.parse.urlsplit(url).path for url in fetched}) == 2


def test_a_viewer_that_never_comes_is_a_warning(run, write, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    monkeypatch.setattr(viewers, "WAIT_SECONDS", 0)
    assert "did not fetch" in run(write("a 1\n"), "--to", "firefox", "--open").warnings[0]


def test_open_alone_means_a_flame_graph(run, write, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    assert run(write("a 1\n"), "--open").warnings == []
    assert opened == [Path("in.svg").resolve().as_uri()]


def test_pprof_is_started_when_it_is_installed(run, write, write_program, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    write_program(PPROF, "pprof")  # The current folder is not on PATH.
    assert "install Go" in run(write("a 1\n"), "--to", "pprof", "--open").warnings[0]
    write_program(PPROF, "bin/go")
    run("in.txt", "--to", "pprof", "--open")
    assert Path("arguments").read_text() == f"tool pprof -http=127.0.0.1: {tmp_path / 'in.pb.gz'}"
    write_program(PPROF, "bin/pprof")
    run("in.txt", "--to", "pprof", "--open")
    assert Path("arguments").read_text() == f"-http=127.0.0.1: {tmp_path / 'in.pb.gz'}"


@pytest.mark.parametrize("name", ["a&mkdir,made&", "%OS%", "a^b"])
def test_a_files_name_is_no_command(run, write, write_program, monkeypatch, tmp_path, name):
    monkeypatch.setenv("PATH", str(write_program(PPROF, "bin/pprof").parent))
    result = run(write("a 1\n", f"{name}.txt"), "--to", "pprof", "--open")
    if sys.platform == "win32":
        assert "pprof.bat is a batch file" in result.warnings[0]
        assert not Path("arguments").exists()
    else:
        assert Path("arguments").read_text().endswith(f"/{name}.pb.gz")
