"""The symbolizers' answers, in the forms that their manuals give."""

import json
from io import BytesIO

import pytest

from aps5conv.api import Error
from aps5conv_plugins.symbols.replies import Level, read_addr2line, read_llvm

FIELDS = ("FunctionName", "FileName", "Line", "StartLine")
INNER, OUTER, UNKNOWN = Level("inner", "a.h", 5, 0), Level("outer", "a.c", 20, 18), Level("outer", "a.c", 0, 0)


def llvm_output(chains, separators=(",", ":"), ending="\n"):
    lines = []
    for address, innermost_first in enumerate(chains):
        levels = [dict(zip(FIELDS, level, strict=False)) for level in innermost_first]
        answer = {"Address": hex(address), "ModuleName": "module", "Symbol": levels}
        lines.append(json.dumps(answer, separators=separators) + ending)
    return BytesIO("".join(lines).encode())


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
@pytest.mark.parametrize("separators", [(",", ":"), (", ", " : ")])
def test_each_address_has_its_own_chain_outermost_first(separators, ending):
    answers = [[INNER, OUTER], [INNER, OUTER], [OUTER], [UNKNOWN], [UNKNOWN], [INNER, OUTER], [INNER, UNKNOWN]]
    chains = [(OUTER, INNER), (OUTER, INNER), (OUTER,), (), (), (OUTER, INNER), (UNKNOWN, INNER)]
    assert read_llvm(llvm_output(answers, separators, ending)) == chains


def test_code_without_a_line_keeps_its_file_if_its_function_has_one():
    assert read_llvm(llvm_output([[Level("outer", "a.c", 0, 18)]])) == [(Level("outer", "a.c", 0, 18),)]


def test_inlined_code_keeps_its_frames_where_no_level_has_a_line():
    inner = Level("inner", "a.h", 0, 0)
    assert read_llvm(llvm_output([[inner, UNKNOWN]])) == [(UNKNOWN, inner)]
    assert read_addr2line(BytesIO(b"0x01\ninner\na.h:?\nouter\na.c:?\n")) == [(UNKNOWN, inner)]


def test_a_name_is_never_taken_for_the_syntax_around_it():
    one, other = Level('a"Symbol":[]\n', "a.c", 1, 1), Level('b"Symbol":[]\n', "a.c", 1, 1)
    assert read_llvm(llvm_output([[one], [other]])) == [(one,), (other,)]


def test_an_error_is_passed_on():
    error = b'{"Address":"0x1","Error":{"Message":"no such file"},"ModuleName":"module"}\n'
    with pytest.raises(Error, match="llvm-symbolizer failed: no such file"):
        read_llvm(BytesIO(llvm_output([[OUTER]]).read() + error))


@pytest.mark.parametrize(
    "line", [b"outer", b"7", b"{}", b'{"Symbol":[{"Line":1}]}', b'{"Symbol":[{', b"[" * 100_000], ids=len
)
def test_any_other_line_is_refused(line):
    with pytest.raises(Error, match="answer cannot be read"):
        read_llvm(BytesIO(line))


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_addr2line_marks_each_answer_with_its_address(ending):
    lines = [b"0x01", b"inner", b"a.h:5 (discriminator 2)", b"outer", b"C:/a.c:20", b"0x02", b"??", b"??:?", b""]
    assert read_addr2line(BytesIO(ending.join(lines))) == [(Level("outer", "C:/a.c", 20, 0), INNER), ()]
