"""Short symbols that stand for huge names."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from aps5conv.model.names import display_name, trial
from aps5conv.model.names.growth import may_be_huge


def gcc_pairs(levels):
    """`f(P<P<int, int>, P<int, int>>*)`, if that has two levels."""
    repeats = "".join(f"S{'0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ'[level]}_E" for level in range(levels - 1))
    return f"_Z1fP1PI{'S_I' * (levels - 1)}iiE{repeats}"


def gcc_packs(levels):
    """Expansions within expansions, of a pack of `levels` ints."""
    return f"_Z1fIJ{'i' * levels}EEv{'Dp1AIT_' * levels}T_{'E' * levels}"


def msvc_parameters(levels):
    """Each parameter points to a function that takes the parameter before it `levels` times."""
    pointers = "".join(f"P6AX{str(before) * levels}@Z" for before in range(9))
    return f"?f@@YAXPAH{pointers}@Z"


def msvc_templates(levels):
    """The same pairs as GCC's."""
    return f"?f@@YAX{'U?$P@' * levels}HH@@{'U1@@@' * (levels - 1)}@Z"


def rust_tuples(levels):
    """`a::f::<((u8, u8), (u8, u8))>`, if that has two levels."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    start = "INvC1a1f"
    repeats = "".join(f"B{digits[len(start) + inner - 1]}_E" for inner in range(levels - 1, 0, -1))
    return f"_R{start}{'T' * levels}hhE{repeats}E"


SMALL_NAMES = {
    gcc_pairs: "f(P<P<int, int>, P<int, int>>*)",
    gcc_packs: "void f<int, int>(A<int, A<int, int>, A<int, int>>, A<int, A<int, int>, A<int, int>>)",
    msvc_parameters: "void __cdecl f(int *, void (__cdecl *)(int *, int *), void (__cdecl *)(void (__cdecl *)(int *,",
    msvc_templates: "void __cdecl f(struct P<struct P<int, int>, struct P<int, int>>)",
    rust_tuples: "a::f::<((u8, u8), (u8, u8))>",
}


def harmless(name):
    """A symbol that only looks as if it could grow, and its name."""
    return f"?{name}{'1' * 40}@@YAXXZ", f"void __cdecl {name}{'1' * 40}(void)"


@pytest.fixture(autouse=True)
def _no_earlier_trial():
    trial.length_of_name.cache_clear()
    trial._end_idle()


@pytest.mark.parametrize("symbol_of", SMALL_NAMES)
def test_a_name_of_many_gigabytes_stays_mangled(run, write, symbol_of):
    assert display_name(symbol_of(2), "full").startswith(SMALL_NAMES[symbol_of])
    huge = symbol_of(36)
    assert display_name(huge, "full") == huge
    assert f"main;{huge} 3" in run(write(f"main;{huge} 3\n"), "--to", "collapsed", "-o", "-").out
    assert run(write(f"main;{huge} 3\n"), "--to", "flamegraph", "-o", "out.svg").status == 0


def test_the_limit_is_on_the_name_however_it_is_found_out():
    pair = "int"
    for levels in range(1, 23):
        symbol = gcc_pairs(levels)
        pair = f"P<{pair}, {pair}>" if levels < 14 else ""
        assert display_name(symbol, "full") == (f"f({pair}*)" if pair else symbol)


def test_a_symbol_that_only_looks_dangerous_is_demangled_even_after_a_huge_one():
    symbol, name = harmless("größe\\n")
    assert may_be_huge(symbol)
    assert display_name(gcc_packs(36), "full") == gcc_packs(36)
    assert display_name(symbol, "full") == name


@pytest.mark.parametrize("text", ["\n", "\r\n", "\0", "\ud800"], ids=["LF", "CRLF", "zero", "surrogate"])
def test_odd_text_does_not_shift_the_answers(text):
    display_name(harmless(f"a{text}b")[0], "full")
    symbol, name = harmless("next")
    assert trial.length_of_name(symbol) == len(name)


def test_threads_get_their_own_answers():
    symbols, names = zip(*(harmless("f" * length) for length in range(1, 200)), strict=True)
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(trial.length_of_name, symbols)) == list(map(len, names))


def test_a_process_that_ended_while_idle_is_replaced():
    trial.length_of_name(harmless("first")[0])
    ((process,),) = trial._idle.values()
    process.kill()
    process.wait()
    symbol, name = harmless("second")
    assert display_name(symbol, "full") == name


@pytest.mark.parametrize(("attribute", "value"), [("frozen", True), ("executable", None), ("executable", "missing")])
def test_without_a_python_to_start_only_doubtful_symbols_stay_mangled(monkeypatch, attribute, value):
    monkeypatch.setattr(sys, attribute, value, raising=False)
    symbol, _ = harmless("f")
    assert (display_name(symbol, "full"), display_name("_Z1fi", "full")) == (symbol, "f(int)")


def test_a_program_that_needed_a_trial_ends_cleanly():
    symbol, name = harmless("f")
    program = f"from aps5conv.model.names import display_name; print(display_name({symbol!r}, 'full'))"
    ended = subprocess.run([sys.executable, "-X", "dev", "-c", program], capture_output=True, text=True, timeout=60)
    assert (ended.stdout, ended.stderr) == (f"{name}\n", "")
