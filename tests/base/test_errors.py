"""An error's advice fits its cause."""

import errno
import os

import pytest

import aps5conv
from aps5conv.api import Locator, Output, SymbolSource
from tests.support.corpus import LIBS, SMALL
from tests.support.plugins import plugin, reader


def run_out_of_memory(*arguments):
    raise MemoryError


def divide(*arguments):
    return os.path.join(str(1 / 0))


def each_kind_of_plugin(work):
    output = Output(name="mine", help="", suffix=".mine", write=work)
    return [
        (reader(work), "json"),
        (Locator(name="mine", help="", priority=0, find=work), "json"),
        (SymbolSource(name="mine", help="", priority=0, names=work), "json"),
        (output, "mine"),
    ]


@pytest.mark.parametrize(("descriptor", "to"), each_kind_of_plugin(run_out_of_memory))
def test_no_plugin_is_blamed_for_a_lack_of_memory(write, descriptor, to):
    with pytest.raises(aps5conv.Error, match=r"^out of memory; close other programs"):
        aps5conv.convert(write(SMALL["stacks"]), to, libs=LIBS, plugins=plugin(descriptor))


@pytest.mark.parametrize(("descriptor", "to"), each_kind_of_plugin(divide))
def test_a_plugins_exception_names_its_file_and_line(write, descriptor, to):
    said = []
    try:
        options = {"libs": LIBS, "plugins": plugin(descriptor), "on_message": lambda _, text: said.append(text)}
        aps5conv.convert(write(SMALL["stacks"]), to, **options)
    except aps5conv.Error as failure:
        said.append(str(failure))
    assert f"test_errors.py:{divide.__code__.co_firstlineno + 1})" in said[0]


def test_a_plugin_that_fails_to_load_names_its_line(run, install):
    install("broken", "import json\njson.loads('{')\n")
    assert "broken.py:2)" in run("plugins").out


@pytest.mark.parametrize(
    ("number", "advice"),
    [(errno.EFBIG, "limit on a file's size"), (errno.ENOSPC, "free some space"), (errno.EROFS, "; choose another -o")],
)
def test_a_failed_write(run, write, monkeypatch, number, advice):
    def fail(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "replace", fail)
    result = run(write("a 1\n"), "--to", "flamegraph")
    assert result.failed_with(advice)
    assert "close what" not in result.err
