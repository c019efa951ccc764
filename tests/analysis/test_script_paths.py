"""The functions of scripts whose files have one name, in a merge and in a diff."""

import json

import pytest


def namesakes_in(*files):
    frames = [{"name": "run", "file": file} for file in files]
    rows = {"samples": [[index] for index in range(len(files))], "weights": [5] * len(files)}
    profile = {"type": "sampled", "name": "", "unit": "none", "startValue": 0, "endValue": 10, **rows}
    schema = "https://www.speedscope.app/file-format-schema.json"
    return json.dumps({"$schema": schema, "shared": {"frames": frames}, "profiles": [profile]})


def test_a_namesake_on_one_side_does_not_part_a_function_in_a_diff(run, write):
    write(namesakes_in("C:\\old\\net\\job.py"), "before.json")
    write(namesakes_in("/new/net/job.py", "/new/db/job.py"), "after.json")
    rows = run("diff", "before.json", "after.json", "--json").json["self"]
    assert {row["symbol"]: (row["before"], row["after"]) for row in rows} == {
        "run (net/job.py)": (5, 5),
        "run (db/job.py)": (0, 5),
    }


def test_merged_profiles_agree_on_namesakes(run, write):
    write(namesakes_in("/app/net/job.py"), "a.json")
    write(namesakes_in("/app/db/job.py"), "b.json")
    write(namesakes_in("/app/net/job.py", "/app/db/job.py"), "c.json")
    assert run("a.json", "b.json", "c.json", "--json").counts == {
        "run (net/job.py)": (10, 10),
        "run (db/job.py)": (10, 10),
    }
    assert run("a.json", "b.json", "--json").counts == {"run (net/job.py)": (5, 5), "run (db/job.py)": (5, 5)}


def test_repeats_from_different_folders_have_the_same_functions(run, write):
    for name in ("a1", "a2", "b1", "b2"):
        write(namesakes_in(f"/ci/{name}/job.py"), f"{name}.json")
    rows = run("diff", "a?.json", "b?.json", "--runs", "--json").json["self"]
    assert [(row["symbol"], row["before"], row["after"]) for row in rows] == [("run (job.py)", 10, 10)]


@pytest.mark.parametrize(
    ("in_text", "in_json", "expected"),
    [
        ("job.py", ["/app/job.py"], {"run (job.py)": 8}),
        ("job.py", ["C:\\app\\job.py"], {"run (job.py)": 8}),
        ("net/job.py", ["/app/net/job.py"], {"run (net/job.py)": 8}),
        ("job.py", ["net/job.py"], {"run (job.py)": 3, "run (net/job.py)": 5}),
        ("job.py", ["/net/job.py", "/db/job.py"], {"run (job.py)": 3, "run (net/job.py)": 5, "run (db/job.py)": 5}),
    ],
)
def test_a_relative_path_is_the_one_full_path_that_ends_in_it(run, write, in_text, in_json, expected):
    """py-spy's text has relative paths, and its JSON full ones."""
    write(f"run ({in_text}:7) 3\n", "a.txt")
    write(namesakes_in(*in_json), "b.json")
    assert {name: own for name, (own, _) in run("a.txt", "b.json", "--json").counts.items()} == expected
