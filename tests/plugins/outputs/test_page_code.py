"""The page's lines and instructions, for a diff's row that joins several functions."""

import json
import re
from collections import Counter
from urllib.parse import quote

import pytest

from aps5conv_plugins.outputs.html import code
from tests.support.corpus import LIBS, STACKS, early, rows_of
from tests.support.pages import in_a_browser, use

pytestmark = [in_a_browser, pytest.mark.needs("llvm-symbolizer-19")]
BIND = "function=libDriver.prx!drv::gpu::bind(unsigned long long, bool)"
ERASE = r"::_M_erase\("


def lines_of_bind():
    """Self samples by line, in the function and its cold part."""
    rows = [row for row in rows_of("libDriver.prx") if row["is_leaf"] == "1" and "gpu4bind" in row["symbol"]]
    innermost = {row["rva"]: json.loads(row["inlines"])[0] for row in rows}
    found = Counter()
    for rva, count in re.findall(r"libDriver.prx\+(0x\w+) (\d+)", STACKS.read_text(encoding="utf-8")):
        if rva in innermost:
            _, file, line = innermost[rva]
            found[f"{file}:{line}"] += int(count)
    return found


def own_in(listing):
    return sum(int(cells[0] or 0) for cells in listing if len(cells) > 1)


def seen_after(run, *flags):
    assert run("diff", early(STACKS), STACKS, "--libs", LIBS, "--to", "html", *flags).status == 0
    _, source, instructions = use("diff.html", ["open", f"side=after&{BIND}"], ["click", "text=Instructions"])
    return source, instructions


@pytest.mark.parametrize("flags", [(), ("--function", "bind.*cold")])
def test_it_has_the_code_of_a_function_and_of_its_cold_part(run, flags):
    source, instructions = seen_after(run, *flags)
    truth = lines_of_bind()
    assert [own_in(seen["listings"][0]) for seen in (source, instructions)] == [truth.total()] * 2
    hottest = [row["cells"] for row in source["tables"]["hot-lines"]]
    assert [(re.match(r".*:\d+", cells[-1])[0], int(cells[1])) for cells in hottest[:2]] == truth.most_common(2)


def test_it_says_if_it_lacks_some_and_then_names_no_hottest_line(run, monkeypatch):
    monkeypatch.setattr(code, "_MOST_OF_A_ROW", 1)
    source, _ = seen_after(run, "--function", "bind.*cold")
    assert ("Without 1 of the functions" in source["text"]["listings"], "hot-lines" in source["tables"]) == (
        True,
        False,
    )


def test_code_that_is_inlined_in_its_own_clone_is_listed_once(run):
    assert (
        run("diff", early(STACKS), STACKS, "--libs", LIBS, "--to", "html", "--inline", "--function", ERASE).status == 0
    )
    rows = run("diff", early(STACKS), STACKS, "--libs", LIBS, "--json", "--inline", "--top", 0).json["self"]
    (row,) = (row for row in rows if re.search(ERASE, row["symbol"]))
    _, seen = use("diff.html", ["open", f"side=after&code=instructions&function={quote(row['symbol'])}"])
    addresses = [cells[-3] for cells in seen["listings"][0] if len(cells) > 1]
    assert (own_in(seen["listings"][0]), len(addresses)) == (row["after"], len(set(addresses)))
