"""Fuzz the JSON profiles.

    pip install atheris
    python fuzz/fuzz_json.py [-max_total_time=300] [other libFuzzer flags]

Most mutations put another value in one place of a document, because changed bytes are seldom JSON. A finding is a
hang, too much memory, a plugin that fails or returns a bad capture, or any exception but aps5conv.Error.
"""

import gzip
import json
import random
import sys
from pathlib import Path

import atheris

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))

with atheris.instrument_imports(include=["aps5conv_plugins"]):
    import aps5conv
    from aps5conv_plugins.inputs.json_profiles import cpuprofile, firefox, speedscope, trace  # noqa: F401
    from tests.plugins.inputs.json_profiles import documents

WORK = HERE / "work" / "json"
CORPUS = WORK / "corpus"
VALUES = [None, True, 0, 1, 2, -1, 0.5, 1e-320, 1e15, 10**18, 10**30, float("nan"), "", "0x10", "\ud800\n", [], {}]


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def mutate(data, most_bytes, seed):
    chance = random.Random(seed)
    try:
        document = json.loads(data)
        places = list(places_in(document))
    except (ValueError, RecursionError):
        places = []
    if not places or chance.random() < 0.1:
        return atheris.Mutate(data, most_bytes)
    (parent, key), (other, other_key) = chance.choices(places, k=2)
    if chance.random() < 0.15:
        del parent[key]
    else:
        parent[key] = chance.choice(VALUES) if chance.random() < 0.7 else json.loads(json.dumps(other[other_key]))
    return json.dumps(document).encode()[:most_bytes]


def load(path):
    return aps5conv.load(path, system_dlls=False, offline=True, on_message=refuse_failures)


def refuse_failures(level, text):
    assert " plugin " not in text, text


def run_one(data):
    (WORK / "in.json").write_bytes(data)
    try:
        profile = load(WORK / "in.json")
        for name in ("speedscope", "firefox"):
            aps5conv.convert(profile, name, WORK / name, on_message=refuse_failures)
            assert load(WORK / name).total == profile.total or profile.total > 1 << 50
    except aps5conv.Error as failure:
        refuse_failures("error", str(failure))


def seeds():
    yield from documents.EACH_FORMAT.values()
    yield from map(documents.firefox, (60, 75))
    with_a_pause = documents.firefox(stack=[1, 2, 2, 1], weight=[1, 1, 10, 1])
    with_a_pause["threads"][0]["samples"] |= {"time": [0, 1, 11, 12], "threadCPUDelta": [900, 270, 0, 730]}
    yield with_a_pause
    yield documents.speedscope(documents.evented(("O", 0, 0), ("O", 1, 1), ("C", 1, 3), ("C", 0, 4)))
    yield documents.from_the_panel(documents.EACH_FORMAT["gecko"])
    yield {"traceEvents": [], "stackFrames": {"1": {"name": "a"}}, "samples": [{"ts": 1, "sf": 1}, {"ts": 2, "sf": 1}]}
    yield [documents.event("I", "CpuProfile", 0, args={"data": {"cpuProfile": documents.cpuprofile()}})]
    for path in sorted((HERE.parent / "tests/plugins/inputs/json_profiles/data").glob("*.json")):
        yield json.loads(path.read_bytes())
    run_one(json.dumps(documents.EACH_FORMAT["trace"]).encode())
    yield json.loads(gzip.decompress((WORK / "firefox").read_bytes()))


if __name__ == "__main__":
    CORPUS.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (CORPUS / f"seed-{number}").write_text(json.dumps(seed))
    flags = ["-max_total_time=300", "-timeout=20", "-max_len=16384", f"-artifact_prefix={WORK}/", *sys.argv[1:]]
    atheris.Setup([sys.argv[0], *flags, str(CORPUS)], run_one, custom_mutator=mutate)
    atheris.Fuzz()
