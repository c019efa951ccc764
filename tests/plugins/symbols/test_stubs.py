"""Code that only jumps on: an incremental link's thunks, and an ELF file's import stubs."""

import re
import struct
from pathlib import Path

import pytest

from tests.support import images
from tests.support.images import CODE, DATA
from tests.support.toolchains import instructions, linking_with
from tests.support.viewers import output_of

CALLS = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void (*volatile release)(void *);
static int chosen(void) { return 1; }
static void *choose(void) { return chosen; }
static int indirect(void) __attribute__((ifunc("choose")));
int main(int count, char **words) {
    release = free;
    free(words[2]);
    puts(words[0]);
    return strcmp(words[0], words[1]) + indirect();
}
"""


def jumps(rva, *targets):
    return b"".join(struct.pack("<Bi", 0xE9, target - (rva + 5 * place)) for place, target in enumerate(targets, 1))


def exporting(code, exports):
    """A DLL that has unwind entries for 0x1100 and 0x1300."""
    table = struct.pack("<6I", 0x1100, 0x1180, 0x3000, 0x1300, 0x1380, 0x3000)
    exported = images.export_table(0x4000, exports)
    sections = [(".text", 0x1000, 0x1000, code, CODE), (".pdata", 0x2000, 0x100, table, DATA)]
    sections += [(".xdata", 0x3000, 0x100, b"\1\0\0\0", DATA), (".edata", 0x4000, len(exported), exported, DATA)]
    return images.pe_file(sections, directories={0: (0x4000, len(exported)), 3: (0x2000, len(table))})


@pytest.mark.parametrize("padding", [5, 0])
def test_an_exported_thunk_names_the_function_that_it_jumps_to(functions_in, write, padding):
    first = 0x1000 + padding
    code = b"\xcc" * padding + jumps(first, 0x1100, 0x1300, 0x1200, *[0x1400] * 20)
    module = write(exporting(code, {"whole": first, "leaf": first + 10}), "m.dll")
    assert functions_in(module, 0x1110, 0x1210, 0x1310, first, first + 5) == [
        "whole", "~leaf", "sub_1300", "~whole", f"m.dll+{first + 5:#x}",
    ]  # fmt: skip


@pytest.mark.parametrize("targets", [[0x1100], [0x1100, 0x1300]])
def test_a_tail_call_does_not_name_its_target(functions_in, write, targets):
    module = write(exporting(jumps(0x1000, *targets) + b"\xcc", {"wrapper": 0x1000}), "m.dll")
    assert functions_in(module, 0x1000, 0x1110) == ["~wrapper", "sub_1100"]


def test_a_thunk_that_leaves_the_code_names_only_itself(functions_in, write):
    code = b"\xcc" * 5 + jumps(0x1005, -0x5000, 0x3000)
    module = write(exporting(code, {"before": 0x1005, "data": 0x100A}), "m.dll")
    assert functions_in(module, 0x1005, 0x1110, 0x3004) == ["~before", "sub_1100", "m.dll+0x3004"]


@pytest.mark.needs("gcc", "objdump")
@pytest.mark.parametrize(
    "flags", ["-pie", "-s", "-no-pie -fno-pic", "-Wl,-z,now", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=gold"]
)
def test_import_stubs_have_objdumps_names(functions_in, write, flags):
    output_of("gcc", "-O1", *flags.split(), write(CALLS, "calls.c"), "-o", "calls")
    labels = {address: label for address, label, _ in instructions("calls", "-j.plt", "-j.plt.sec", "-j.plt.got")}
    stubs = {address: label for address, label in labels.items() if label.endswith("@plt")}
    assert {"free@plt", "puts@plt", "strcmp@plt"} < set(stubs.values())
    names = zip(labels, functions_in(Path("calls"), *labels), strict=True)
    assert {address: name for address, name in names if name.endswith("@plt")} == stubs


@pytest.mark.needs("gcc", "objdump", "strip")
@pytest.mark.parametrize("linker", [pytest.param(name, marks=pytest.mark.needs(name)) for name in ("mold", "mold-2")])
@pytest.mark.parametrize("is_stripped", [False, True])
def test_molds_import_stubs_are_named_like_other_linkers(functions_in, write, linker, is_stripped):
    output_of("gcc", "-O1", linking_with(linker), write(CALLS, "calls.c"), "-o", "calls")
    # objdump does not know these stubs, but mold gives each a symbol.
    labelled = instructions("calls", "-j.plt")
    stubs = {address: label.replace("$", "@") for address, label, _ in labelled if label.endswith("$plt")}
    assert {"puts@plt", "strcmp@plt"} <= set(stubs.values())
    if is_stripped:
        output_of("strip", "calls")
    names = dict(zip(stubs, functions_in(Path("calls"), *stubs), strict=True))
    assert names == stubs


@pytest.mark.needs("gcc", "objdump", "nm", "ld.lld")
def test_llds_stub_for_an_indirect_function_is_named_after_its_resolver(functions_in, write):
    output_of("gcc", "-O1", "-fuse-ld=lld", write(CALLS, "calls.c"), "-o", "calls")
    resolver = int(re.search(r"(\w+) t choose\n", output_of("nm", "calls"))[1], 16)
    stub = [address for address, _, _ in instructions("calls", "-j.iplt")]
    assert set(functions_in(Path("calls"), *stub)) == {f"*ABS*+{resolver:#x}@plt"}


@pytest.mark.needs("gcc", "objdump", "mold-2")
def test_a_symbol_that_mold_moved_to_a_stub_does_not_name_the_code_after_it(functions_in, write):
    source = write(CALLS.replace("return chosen;", '__asm__(".fill 400, 1, 0x90"); return chosen;'), "calls.c")
    output_of("gcc", "-O1", "-no-pie", linking_with("mold-2"), source, "-o", "calls")
    code = {at: label for at, label, text in instructions("calls", "-j.text") if not re.search("nop|int3|xchg", text)}
    names = [name.removeprefix("~") for name in functions_in(Path("calls"), *code)]
    assert dict(zip(code, names, strict=True)) == code
