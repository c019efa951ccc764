"""What holds for any capture, and any name."""

import gzip
import json
import unicodedata
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import aps5conv
from aps5conv_plugins.inputs.pprof.message import parse
from tests.support.corpus import counts, named_stacks

FRAMES = st.sampled_from(
    ["main", "a.dll!f(int)", "b.dll!f(int)", "a.dll+0x10", "b.dll+0x10", "?+0x7ff6", "Sleep", "[truncated]"]
)
STACKS = st.dictionaries(
    st.tuples(st.sampled_from([1, 2]), st.lists(FRAMES, min_size=1, max_size=5).map(tuple)),
    st.integers(1, 20) | st.integers(1, 10**12),
    min_size=1,
    max_size=12,
).map(Counter)
NAMES = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters=";\r\n\0\ufeff"), min_size=1, max_size=20
) | st.lists(
    st.sampled_from(
        ["<", ">", "&", "]]>", "|", "`", "\\", '"', "'", "*", "</script>", "\x1b[31m", " ", "\u202e", "::", "("]
    )
).map("".join)
QUIET = {"on_message": lambda level, text: None}


def saved(stacks, name="in.txt", order=list):
    lines = order([f"thread {thread};{';'.join(frames)} {count}\n" for (thread, frames), count in stacks.items()])
    Path(name).write_text("# rounds=0\n" + "".join(lines), encoding="utf-8")
    return name


def written(capture, to, **options):
    data = aps5conv.convert(capture, to, "out", **QUIET, **options)[0].read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def firefox_total(data):
    threads = json.loads(data)["threads"]
    threads = threads[:1] if threads[0]["name"] == "All threads" else threads
    return sum(sum(t["samples"]["weight"] or [1] * t["samples"]["length"]) for t in threads)


def flamegraph_total(data):
    boxes = list(ElementTree.fromstring(data).find(".//*[@id='boxes']"))
    return sum(int(box.get("data-span").split()[1]) for box in boxes if box.get("y") == boxes[1].get("y"))


@given(STACKS)
def test_every_writer_conserves_the_samples(stacks):
    profile = aps5conv.load(saved(stacks), **QUIET)
    markdown_self = (
        written(profile, "markdown", top=0).decode().partition("| Self | Samples")[2].partition("| Inclusive")[0]
    )
    totals = {
        "summary": sum(
            int(row.split()[0]) for row in written(profile, "summary").split(b"hottest")[1].splitlines()[1:]
        ),
        "json": sum(row["count"] for row in json.loads(written(profile, "json"))["self"]),
        "markdown": sum(int(row.split("|")[2]) for row in markdown_self.splitlines() if "%" in row),
        "collapsed": sum(int(line.split()[-1]) for line in written(profile, "collapsed").splitlines()),
        "pprof": sum(sample.value[0] for sample in parse(written(profile, "pprof")).sample),
        "speedscope": sum(json.loads(written(profile, "speedscope"))["profiles"][0]["weights"]),
        "flamegraph": flamegraph_total(written(profile, "flamegraph")),
    }
    if stacks.total() < 1000 or stacks.total() > 10**7:  # In between it writes a row a sample, which is slow.
        totals["firefox"] = firefox_total(written(profile, "firefox"))
    for name, indent in (("tree", 26), ("callers", 19)):
        rows = [
            line.split("%", 1) for line in written(profile, name).decode().splitlines()[2:] if line.split()[0].isdigit()
        ]
        totals[name] = sum(int(cells.split()[0]) for cells, rest in rows if rest[indent - 17] != " ")
    assert totals == dict.fromkeys(totals, stacks.total())


@given(STACKS, STACKS)
def test_late_minus_early_plus_early_is_late(early, more):
    window = aps5conv.load(saved(early + more), since=saved(early, "early.txt"), **QUIET)
    assert Counter(named_stacks(window)) + Counter(named_stacks(aps5conv.load("early.txt", **QUIET))) == {
        (thread, *frames): count for (thread, frames), count in (early + more).items()
    }


@given(STACKS, st.sampled_from(["pprof", "collapsed"]))
def test_round_trip(stacks, to):
    written(saved(stacks), to)
    assert named_stacks(aps5conv.load("out", **QUIET)) == {
        (thread, *frames): n for (thread, frames), n in stacks.items()
    }


@given(STACKS, st.randoms(), st.sampled_from(["json", "collapsed", "flamegraph", "speedscope", "tree", "markdown"]))
def test_line_order_changes_nothing(stacks, rng, to):
    in_order = written(saved(stacks), to)
    assert written(saved(stacks, order=lambda lines: rng.sample(lines, len(lines))), to) == in_order


@given(NAMES)
@example("\\|`")
def test_any_name_survives_as_text(name):
    Path("in.txt").write_text(f"main;f{name}g 1\n", encoding="utf-8", newline="")
    profile = aps5conv.load("in.txt", **QUIET)
    (shown,) = (spelling for spelling, (own, _) in counts(profile).items() if own)
    if name.isprintable():
        assert shown == f"f{name}g"
    assert not any(unicodedata.category(character) == "Cc" for character in shown)
    assert json.loads(written(profile, "json"))["self"][0]["symbol"] == shown
    assert shown in [frame["name"] for frame in json.loads(written(profile, "speedscope"))["shared"]["frames"]]
    titles = ElementTree.fromstring(written(profile, "flamegraph")).iter("{http://www.w3.org/2000/svg}title")
    assert shown in [title.text.split("\n")[0] for title in titles]
    tokens = MarkdownIt("commonmark").enable("table").parse(written(profile, "markdown").decode())
    assert [("code_inline", shown)] in [
        [(part.type, part.content) for part in token.children or ()] for token in tokens
    ]
