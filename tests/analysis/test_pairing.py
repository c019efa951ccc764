"""Which names a diff takes for one function."""

import json

import pytest

import aps5conv
from tests.plugins.inputs.json_profiles.documents import firefox

A, B, C, D = (letter * 16 for letter in "abcd")


@pytest.fixture
def notes():
    return []


@pytest.fixture
def rows(write, notes):
    """Self samples before and after, by spelling."""

    def on_message(level, text):
        if "frame times" not in text:
            notes.append(text)

    def rows(before, after, header="", **options):
        paths = [
            write(header + "".join(f"root;{name} {count}\n" for name, count in side.items()), f"{number}.txt")
            for number, side in enumerate((before, after))
        ]
        changes = aps5conv.diff(*paths, on_message=on_message, **options).changes()
        return {change.function.spelling: (change.before, change.after) for change in changes}

    return rows


@pytest.mark.parametrize(
    ("before", "after", "row"),
    [
        (f"shop::sum::h{A}", f"shop::sum::h{B}", "shop::sum"),
        ("each<(lambda at /old/a.cpp:3:9)>", "each<(lambda at /new/a.cpp:3:9)>", "each<(lambda at a.cpp:3:9)>"),
        ("g.dll!update [a.cpp:3]", "g.dll!update", "g.dll!update"),
        ("g.dll!operator() [a.cpp]", "g.dll!operator()", "g.dll!operator()"),
        (f"shop::sum::h{A}.llvm.1", f"shop::sum::h{B}.llvm.22", "shop::sum"),
        (f"_ZN4shop3sum17h{A}E", f"_ZN4shop3sum17h{B}E.llvm.7", "shop::sum"),
        (f"_ZN4shop3sum17h{A}E", f"_ZN4shop3sum17h{A}E", "shop::sum"),
        (f"_ZN4shop3sum17h{A}E", f"shop::sum::h{B}", "shop::sum"),
        ("_RNvCs1234_4shop3sum", "_RNvCs9876_4shop3sum.llvm.1", "shop::sum"),
        (f"shop[{A}]::sum", f"shop[{B}]::sum", "shop::sum"),
        (f"Shop$$Lambda$41/0x{A}.run", f"Shop$$Lambda$41/0x{B}.run", "Shop$$Lambda$41.run"),
        (f"Shop$$Lambda/0x{A}.run", f"Shop$$Lambda/0x{B}.run", "Shop$$Lambda.run"),
        (f"Shop$$Lambda.0x{A}.run", f"Shop$$Lambda.0x{B}.run", "Shop$$Lambda.run"),
        ("Shop$$Lambda$1/791452441.run", "Shop$$Lambda$1/1831932724.run", "Shop$$Lambda$1.run"),
        (f"<lambda_{A}{A}>::operator()", f"<lambda_{B}{B}>::operator()", "<lambda>::operator()"),
        ("f (w.py:5)", "f (w.py:6)", "f (w.py)"),
        ("run - app.rb:9", "run - app.rb:10", "run - app.rb"),
        ("root", "root.cold", "root"),
        ("churn", "churn.__part.5", "churn"),
    ],
)
def test_a_changed_hash_or_line_is_the_same_function(rows, notes, before, after, row):
    assert rows({before: 5}, {after: 7}) == {row: (5, 7)}
    assert notes == []


@pytest.mark.parametrize(
    "form",
    [
        "Shop$$Lambda$*.run",
        "Shop.lambda$run$*(int)",
        "Shop$*.run",
        "Shop+<Load>d__*.MoveNext()",
        "Shop+<>c__DisplayClass*.<Run>b__*()",
        "shop.(*Cart).Len.func*",
        "run()::{lambda(int)#*}::operator()(int) const",
        "run()::'lambda*'(int)::operator()(int) const",
        "run()::$_*::operator()() const",
        "`run'::`*'::<lambda_*>::operator()",
        "shop::run::{closure#*}",
        "closure #* in App.run()",
        "#run#*",
        "julia_run_*",
        "draw app.js:*",
        "each<`lambda at a.cpp:*'>",
    ],
)
def test_a_changed_number_is_the_same_function_and_a_note_says_so(rows, notes, form):
    before, after = (form.replace("*", number).replace(f"({number}", "(*") for number in ("9", "10"))
    assert rows({before: 5}, {after: 7}) == {form: (5, 7)}
    [note] = notes
    assert note.startswith(f"{form}: the number differs")


def test_a_number_and_an_address_may_both_change(rows):
    before, after = f"Shop$$Lambda$41/0x{A}.run", f"Shop$$Lambda$42/0x{B}.run"
    assert rows({before: 5}, {after: 7}) == {"Shop$$Lambda$*.run": (5, 7)}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("f (a.py)", "f (b.py)"),
        ("Shop+<Load>d__4.MoveNext()", "Shop+<Save>d__4.MoveNext()"),
        ("Water.hot", "Water.cold"),
        ("Cache", "Cache.warm"),
        ("Cart.clone", "Cart.part"),
        ("sha1", "sha256"),
        ("blit<8>", "blit<16>"),
        ("0x0000000800c01a00", "0x0000000800c07c40"),
    ],
)
def test_other_differences_make_another_function(rows, one, other):
    assert rows({one: 5}, {other: 7}) == {one: (5, 0), other: (0, 7)}


def test_lambdas_stay_apart_while_none_is_gone(rows, notes):
    after = {"a.func1": 2, "a.func2": 1, "a.func3": 4}
    assert rows({"a.func1": 1, "a.func2": 2}, after) == {"a.func1": (1, 2), "a.func2": (2, 1), "a.func3": (0, 4)}
    assert notes == []


def test_lambdas_whose_numbers_moved_are_compared_together(rows, notes):
    before, after = {"a.func1": 1, "a.func9": 2, "a.func10": 4}, {"a.func1": 1, "a.func10": 2, "a.func11": 4}
    assert rows(before, after) == {"a.func1": (1, 1), "a.func*": (6, 6)}
    [note] = notes
    assert note.startswith("a.func*: several functions are one row")


@pytest.mark.parametrize("form", ["shop::sum::h{}", "_ZN4shop3sum17h{}E"])
def test_copies_of_a_generic_function_are_joined_only_where_their_hashes_changed(rows, notes, form):
    a, b, c, d = map(form.format, (A, B, C, D))
    assert rows({a: 1, b: 2}, {a: 2, b: 1}) == {f"shop::sum::h{A}": (1, 2), f"shop::sum::h{B}": (2, 1)}
    assert rows({a: 1, b: 2}, {a: 1, c: 3}) == {f"shop::sum::h{A}": (1, 1), "shop::sum": (2, 3)}
    assert notes == []
    assert rows({a: 1, b: 2}, {c: 1, d: 3}) == {"shop::sum": (3, 4)}
    assert len(notes) == 1


def test_in_one_build_another_number_is_another_function(rows):
    one, other = "a.dll!run::$_0", "a.dll!run::$_1"
    assert rows({one: 5}, {other: 7}, "# module a.dll 0x1000 0x20\n") == {one: (5, 0), other: (0, 7)}


@pytest.mark.parametrize(
    "names", [("Job [queue:1]", "Job [queue:2]"), ("g.dll!operator() [a.h]", "g.dll!operator() [b.h]")]
)
def test_other_brackets_and_the_files_of_lambdas_tell_rows_apart(rows, names):
    side = dict(zip(names, (1, 2), strict=True))
    assert rows(side, side) == {names[0]: (1, 1), names[1]: (2, 2)}


@pytest.mark.parametrize("form", ["perf-{}.map", "jit-{}.dump", "JIT-{}", "jitted-{}-3.so"])
@pytest.mark.parametrize("by", ["function", "module"])
def test_generated_code_is_one_module_in_any_process(write, form, by):
    def recording(pid, samples):
        document = firefox(stack=[0] * samples)
        document["libs"][0]["name"] = form.format(pid)
        return write(json.dumps(document), f"{pid}-{samples}.json")

    def rows(*sides):
        return {each.function.spelling: (each.before, each.after) for each in aps5conv.diff(*sides, by=by).changes()}

    function = "!main" if by == "function" else ""
    assert rows(recording(70, 2), recording(80, 3)) == {f"[jit]{function}": (2, 3)}
    assert rows(recording(70, 2), recording(70, 3)) == {form.format(70) + function: (2, 3)}
