"""The real viewers, each asked for the self and total samples that it computes for every function."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.corpus import ROOT

# Where .ci/install-tools puts them.
TOOLS = Path(os.environ.get("APS5CONV_TOOLS", ROOT / ".ci" / "work" / "tools"))
NODE_MODULES = TOOLS / "node_modules"
SCRIPTS = Path(__file__).parent.parent / "viewers"


def find(program):
    """A program on PATH or among the tools. With `npm:` or `folder:` before its name, such a thing among the tools."""
    if program.startswith("folder:"):
        return (TOOLS / program.removeprefix("folder:")).is_dir()
    if program.startswith("npm:"):
        return shutil.which("node") and (NODE_MODULES / program[4:]).is_dir()
    return shutil.which(program) or shutil.which(program, path=TOOLS / "bin")


def output_of(*command, **environment):
    """What a program prints. Anything on its standard error is a failure."""
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, env=os.environ | environment)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def run_pprof(path, *flags):
    assert path.is_file()  # pprof would take anything else for a host to fetch from.
    with tempfile.TemporaryDirectory() as empty:
        return output_of(find("pprof"), *flags, path.resolve(), PPROF_TMPDIR=empty, PPROF_BINARY_PATH=empty)


def pprof(path, *flags):
    listing = run_pprof(path, "-top", "-nodecount=0", "-nodefraction=0", "-edgefraction=0", *flags)
    row = re.compile(r" *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*?)(?: \((?:partial-)?inline\))?")
    return _add_up(row.fullmatch(line).groups() for line in listing.partition("cum%\n")[2].splitlines())


def speedscope(path, thread=None):
    rows = node("read_speedscope.js", path, *(["--thread", thread] if thread else []))
    return _add_up(line.split("\t") for line in rows.splitlines())


def speedscope_import(path):
    """Self and total weights by function, unrounded, from what speedscope exports once it has imported a file."""
    exported = json.loads(node("export_speedscope.js", path))
    names, found = [frame["name"] for frame in exported["shared"]["frames"]], {}
    for profile in exported["profiles"]:
        stack, previous = [], 0
        for event in profile["events"]:
            weight, previous = event["at"] - previous, event["at"]
            for name in set(stack) if weight else ():
                own, total = found.get(name, (0, 0))
                found[name] = (own + weight if name == stack[-1] else own, total + weight)
            stack = [*stack, names[event["frame"]]] if event["type"] == "O" else stack[:-1]
    return found


def node(script, *arguments):
    return output_of("node", SCRIPTS / script, *arguments, NODE_PATH=str(NODE_MODULES), CHROMIUM=find("chromium"))


def firefox(path):
    """By thread name, and under None for the viewer's own merge of all threads."""
    with firefox_session(path) as ask:

        def functions(handle):
            answer = ask("thread", "functions", "--thread", handle, "--limit", "0", "--include-idle")
            return _add_up((f["selfSamples"], f["totalSamples"], f["name"]) for f in answer["functions"])

        threads = [thread for process in ask("profile", "info", "--all")["processes"] for thread in process["threads"]]
        handles = {thread["name"]: thread["threadHandle"] for thread in threads}
        handles[None] = ",".join(thread["threadHandle"] for thread in threads)
        return {name: functions(handle) for name, handle in handles.items()}


@contextmanager
def firefox_session(path):
    """Gives a function that runs one of the viewer's commands on the profile, and returns its JSON."""
    cli = ["node", NODE_MODULES / "@firefox-devtools/profiler-cli/dist/profiler-cli.js"]
    with tempfile.TemporaryDirectory(prefix="fp") as session:  # Short, because it holds a Unix socket.
        environment = os.environ | {"PROFILER_CLI_SESSION_DIR": session, "PROFILER_CLI_NO_SYMBOLICATE": "1"}

        def ask(*words):
            command = [*cli, *words, "--json", "--session", "s"]
            return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", timeout=300)

        # `load` gives its daemon half a second to start, which is too little on a busy machine.
        command = [*cli, "--daemon", path.resolve(), "--session", "s"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as daemon:
            try:
                deadline = time.monotonic() + 120
                while not Path(session, "s.json").exists() or ask("profile", "info").returncode:
                    assert daemon.poll() is None, [log.read_text() for log in Path(session).glob("*.log")]
                    assert time.monotonic() < deadline
                    time.sleep(0.1)
                yield lambda *words: json.loads(ask(*words).stdout)
            finally:
                daemon.terminate()


def _add_up(rows):
    found = {}
    for own, total, name in rows:
        old = found.get(name, (0, 0))
        found[name] = (old[0] + int(own), old[1] + int(total))
    return found
