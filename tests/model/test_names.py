"""Short names, Rust's symbols, and frames that come as text."""

import re
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aps5conv.api import CaptureBuilder, Function
from aps5conv.model.names import display_name, shorten, without_clones
from aps5conv.model.names.cpp import own_name

HASH = "0123456789abcdef"
POW = f"_ZN4core3num21_$LT$impl$u20$u64$GT$3pow17h{HASH}E"


@pytest.mark.parametrize(
    ("full", "short"),
    [
        ("decltype(auto) emu::visit<int>(int)", "emu::visit"),
        ("decltype ({parm#1}.size()) count<V>(V const&)", "count"),
        ("auto dispatch<1>(int) -> int", "dispatch"),
        ("void exec<void (*)()>(void (*)())", "exec"),
        ("void (*pick(int))(char)", "pick"),
        ("void (__cdecl n::A::* __cdecl n::member(void))(void)", "n::member"),
        ("int (& __cdecl n::row(void))[3]", "n::row"),
        ("int A::* n::field<int>()", "n::field"),
        ("A::operator void (*)()() const", "A::operator void (*)()"),
        ("A::operator std::vector<int>() const", "A::operator std::vector"),
        ("public: char * __cdecl V<int>::operator<char> char *(void)", "V::operator char *"),
        ("std::ctype<wchar_t>::ctype(__locale_struct*, unsigned long)", "std::ctype::ctype"),
        ("std::enable_if<(1)<(2), int>::type f<1>()", "f"),
        ("std::enable_if<1 < 2, int>::type f<1>()", "f"),
        ("void sort<int>(dirs[abi:cxx11](int)::Dir*)", "sort"),
        ("Cost cost<int>(int)::Local& V<int>::back<int>()", "V::back"),
        ("auto V* build<int>(int)::'lambda'(auto)::operator()<int>(int) const", "build::'lambda'::operator()"),
        ("f(int)::{lambda(V<int>&)#2}::operator()(V<int>&) const", "f::{lambda(V&)#2}::operator()"),
        (
            "public: <auto> __cdecl `int __cdecl main(void)'::`1'::<lambda_1>::operator()(int) const",
            "`main'::`1'::<lambda_1>::operator()",
        ),
        ("void __cdecl `dynamic initializer for 'table''(void)", "`dynamic initializer for 'table''"),
        ("[thunk]: public: virtual void __cdecl C::f`adjustor{8}'(void)", "C::f`adjustor{8}'"),
        ("oopDesc* Manager::copy<false>", "Manager::copy"),
        ("std::vector<int>::push_back", "std::vector::push_back"),
        ("std::vector<int>::{ctor}", "std::vector::{ctor}"),
        ("public: __cdecl cl::opt<int>::opt<int><char[17]>(char const (&)[17])", "cl::opt::opt"),
        ("cl::opt<int,0>::opt<int,0><char [17],cl::desc>", "cl::opt::opt"),
        ("[thunk]: __cdecl ns::Shape<int>::`vcall'{8, {flat}}", "ns::Shape::`vcall'{8, {flat}}"),
        ("bool std::operator<<(anonymous namespace)::A, int>(P const&, P const&)", "std::operator<"),
        ("operator<<((anonymous namespace)::Log&, int)", "operator<<"),
        ("Log::operator<<(anonymous_user const&)", "Log::operator<<"),
        ("[thunk]: __cdecl Shape::`vcall'{0, {flat}}", "Shape::`vcall'{0, {flat}}"),
        ("std::vector<int>::{dtor}", "std::vector::{dtor}"),
        ("std::vector<int>::operator= [stl_vector.h:?]", "std::vector::operator= [stl_vector.h:?]"),
        ("ns::f(int) [my (old) a.h:12]", "ns::f [my (old) a.h:12]"),
        ("host!void f<int>(int)", "host!f"),
        ("host!(anonymous namespace)::f(int)", "host!(anonymous namespace)::f"),
        ("A::operator!=(A const&) const", "A::operator!="),
        ("f(int)@@LIB_1.2", "f@@LIB_1.2"),
        ("V<int>::f(int)_[i]", "V::f_[i]"),
    ],
)
def test_cpp_is_shortened(full, short):
    assert shorten(full) == short
    assert shorten(short) == short


@pytest.mark.parametrize(
    "name",
    [
        "net/http.(*conn).serve",
        "slices.SortFunc[go.shape.func(int) bool]",
        "org.example.Shop.<init>(int)",
        "void org.example.Shop.lambda$run$0(int)",
        "Lorg/example/Shop;::<init>",
        "Shop+<Load>d__4.MoveNext()",
        "instance void [Shop] Shop::Load(int32)[Tier1]",
        "block (2 levels) in run - app.rb",
        "<main>",
        "Shop::<class:Cart>",
        "<module> (w.py)",
        "f(w.py)",
        "Object.<anonymous>",
        "(garbage collector)",
        "core::num::<impl u64>::pow",
        "core::ptr::drop_in_place<shop::Cart>",
        "shop::sum::<u8>",
        "std::collections::HashMap<K,V>::new",
        "shop::Cart<u8>::len",
        f"alloc::vec::Vec<T,A>::push::h{HASH}",
        "solve(::Int64, ::Float64)",
        "move(from:to:)",
        "closure #1 () -> () in App.run() -> ()",
        "-[NSView(Layout) layout]",
        "Worker <GPU> thread",
        "a</script>&amp",
        "Load level(forest)",
        "thread (main)",
        "frame(12)",
        "wait for Fence<2>",
    ],
)
def test_other_names_stay_whole(name):
    assert Function(name).short_name == display_name(name, "short") == name


@pytest.mark.parametrize("piece", ["(", "<", "`", "a (*", "a<", "a ", "operator ", "f()::", "`a::", "+1", " - (a:1"])
def test_a_name_may_be_long_and_deep(piece):
    name = "void " + piece * 20_000 + "(:1)"
    assert shorten(name) == name
    assert function_of(name).name == name


@pytest.mark.parametrize(
    ("symbol", "as_in_cxxfilt"),
    [
        ("_Z3putI8._anon_0EiT_", "int put<._anon_0>(._anon_0)"),
        ("_Z3putI3._0EiT_", "int put<._0>(._0)"),
        ("_Z3putI8._anon_0EiT_.isra.0", "int put<._anon_0>(._anon_0) [clone .isra.0]"),
        ("_Z3putIiEiT_._omp_fn.0", "int put<int>(int) [clone ._omp_fn.0]"),
    ],
)
def test_the_dot_in_gccs_name_for_a_type_begins_no_suffix(symbol, as_in_cxxfilt):
    assert display_name(symbol, "full") == as_in_cxxfilt
    assert display_name(symbol, "short").partition(" [clone")[0] == "put"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (POW, "core::num::<impl u64>::pow"),
        (f"{POW}.llvm.123", "core::num::<impl u64>::pow [clone .llvm.123]"),
        (f"_ZN4shop3run28_$u7b$$u7b$closure$u7d$$u7d$17h{HASH}E", "shop::run::{{closure}}"),
        (f"_ZN32_$LT$a..B$u20$as$u20$c..Show$GT$3fmt17h{HASH}E", "<a::B as c::Show>::fmt"),
        (f"_ZN4shop13Cart$LT$T$GT$3len17h{HASH}E", "shop::Cart<T>::len"),
        (f"core::num::_$LT$impl$u20$u64$GT$::pow::h{HASH}", f"core::num::<impl u64>::pow::h{HASH}"),
        ("_RINvCs1234_4shop3sumhE", "shop::sum::<u8>"),
    ],
)
def test_rust_is_demangled_and_never_shortened(symbol, name):
    assert display_name(symbol, "full") == display_name(symbol, "short") == name
    assert function_of(symbol).name == function_of(symbol).short_name == name
    assert display_name(symbol, "raw") == symbol


@pytest.mark.parametrize("name", ["java.lang.Object.clone", "Cart.part", "main.hot", "Shop.clone.run"])
def test_a_method_is_no_clone(name):
    assert without_clones(name) == name


def function_of(text):
    builder = CaptureBuilder()
    builder.label(text)
    return builder.build().functions[0]


@pytest.mark.parametrize(
    ("text", "spelling", "file", "line"),
    [
        ("vfs_read+0x1a", "vfs_read", "", 0),
        ("vfs_read+0x91a/0xa00 [ext4]", "vfs_read [ext4]", "", 0),
        ("vfs_read+0x1a_[k]", "vfs_read_[k]", "", 0),
        ("vfs_read+26", "vfs_read", "", 0),
        ("A::operator++3", "A::operator+", "", 0),
        ("draw(int)+0x1234", "draw(int)", "", 0),
        ("libc.so.1`read+0x15", "libc.so.1`read", "", 0),
        ("ntdll.dll!RtlFreeHeap+0x51", "ntdll.dll!RtlFreeHeap", "", 0),
        ("f (w.py:5)", "f (w.py)", "w.py", 5),
        ("f (C:\\Tools (x86)\\w.py:5)", "f (C:\\Tools (x86)\\w.py)", "C:\\Tools (x86)\\w.py", 5),
        ("_load (<frozen importlib>:7)", "_load (<frozen importlib>)", "<frozen importlib>", 7),
        ("block (2 levels) in save! - app.rb:9", "block (2 levels) in save! - app.rb", "app.rb", 9),
        ("w.py:<module>:5", "w.py:<module>", "w.py", 5),
        ("Shop.work(Shop.java:12)", "Shop.work(Shop.java)", "Shop.java", 12),
    ],
)
def test_a_place_in_a_function_is_not_part_of_its_name(text, spelling, file, line):
    builder = CaptureBuilder()
    location = builder.label(text)
    capture = builder.build()
    assert [function.spelling for function in capture.functions] == [spelling]
    assert capture.frames[location] == ((0, file, line),)


@pytest.mark.parametrize(
    "text",
    [
        "host+0x1a2b4",
        "a.dll+0x10",
        "?+0x10",
        "f+0x1a/0x80+0x1a/0x80",
        "f+0x1a_[k]+0x1a",
        "Ctrl+1",
        "w.py:0.py:0:5",
        "std_c++11",
        "libc.prx!AbCdEfGh+10",
        "(anonymous) (app.js:5)",
        "Connect (example.com:80)",
        "Round - final:2",
        "_Z1fv",
    ],
)
def test_other_text_is_all_name(text):
    assert function_of(text).spelling == text


PIECES = ["f", "a::b", "x_y", "a.dll!", "+0x1a", "+3", " (w.py:5)", " - a.rb:9", ":7", "w.py:", "_[k]", "()"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join))
def test_a_spelling_reads_back_as_itself(text):
    spelling = function_of(text).spelling
    assert function_of(spelling).spelling == spelling


def test_a_flame_graph_demangles_its_labels_unless_names_are_raw(run, write):
    path = write("main;_ZN3emu5visitIiEEDcT_ 3\n")

    def labels(*options):
        return re.findall(r">([^<>]+)</text>", run(path, "--to", "flamegraph", "-o", "-", *options).out)

    assert "emu::visit" in labels()
    assert "_ZN3emu5visitIiEEDcT_" in labels("--names", "raw")


@pytest.mark.parametrize("options", [[], ["--names", "short"]])
def test_copies_of_a_generic_function_keep_their_hashes(run, write, options):
    other = "f" * 16
    path = write(f"_ZN4shop3sum17h{HASH}E 1\n_ZN4shop3sum17h{other}E 2\n_ZN4shop3max17h{HASH}E 4\n")
    expected = {f"shop::sum::h{HASH}": (1, 1), f"shop::sum::h{other}": (2, 2), "shop::max": (4, 4)}
    assert run(path, "--json", *options).counts == expected
    for format in ("pprof", "collapsed"):
        run(path, "--to", format, "-o", f"saved.{format}", *options)
        assert run(f"saved.{format}", "--json").counts == expected


RETURN_TYPES = ["", "void ", "Vec ", "n::Vec<int> const& ", "unsigned long ", "char** ", "Load the ", "static "]
SCOPES = ["", "a::", "a::B<int, C<char>>::", "(anonymous namespace)::", "a::(anonymous namespace)::B::"]
OWN_NAMES = ["f", "f<1>", "~B", "größe"]
ARGUMENTS = ["()", "(int, a::B<int> const&) const", "((anonymous namespace)::C*)", "(12)", "(x:)"]


def test_the_quick_way_for_usual_names_agrees_with_the_parser():
    for name in map("".join, product(RETURN_TYPES, SCOPES, OWN_NAMES, ARGUMENTS)):
        assert shorten(name) == (own_name(name) or name)
