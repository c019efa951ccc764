"""The mappings of another program's pprof profile, as modules."""

import re
import zlib
from collections import Counter
from functools import cache
from typing import Any, Literal, NamedTuple

from aps5conv.api import CaptureBuilder, Module

_GNU_BUILD_ID = re.compile(r"(?:[0-9a-f]{2}){8,64}", re.I)


class Mapping(NamedTuple):
    name: str
    module: int
    bias: int
    """What to add to an address for its offset in the file."""
    is_to_be_named: bool


class _File(NamedTuple):
    path: str
    build_id: str
    name: str
    lower_name: str
    build: str
    """What tells it from other files of its name."""


def read_mappings(builder: CaptureBuilder, message: Any, strings: list[str]) -> dict[int, Mapping]:
    """By id, for those that have a file.

    Files of one name are one module, unless their build ids differ, or without those their paths.
    """
    files = _files(message, strings)
    builds = Counter(name for name, _ in {(file.lower_name, file.build) for file in files.values()})
    with_lines = {entry.mapping_id for entry in message.location if entry.line}
    modules: dict[Module, int] = {}
    spellings: dict[str, str] = {}
    checksum_of = cache(lambda build: zlib.crc32(build.encode()))
    mappings = {}
    for mapping in message.mapping:
        if mapping.id not in files:
            continue
        file = files[mapping.id]
        module = Module(spellings.setdefault(file.lower_name, file.name))
        is_to_be_named = False
        if _GNU_BUILD_ID.fullmatch(file.build_id):
            is_to_be_named = not mapping.has_functions and mapping.id not in with_lines
            addresses: Literal["file offset", "rva"] = "file offset" if is_to_be_named else "rva"
            place = mapping.memory_start, mapping.file_offset
            module = module.as_recorded(build_id=file.build_id, path=file.path, addresses=addresses, code_mapping=place)
        elif builds[file.lower_name] > 1:
            module = module._replace(checksum=checksum_of(file.build))
        if module not in modules:
            modules[module] = builder.separate_module(module)
        bias = mapping.file_offset - mapping.memory_start
        mappings[mapping.id] = Mapping(file.name, modules[module], bias, is_to_be_named)
    return mappings


def _files(message: Any, strings: list[str]) -> dict[int, _File]:
    """By mapping id. The mappings of a file share one record, since there may be any number of them."""
    file_at = cache(_file)
    files = {mapping.id: file_at(strings[mapping.filename], strings[mapping.build_id]) for mapping in message.mapping}
    return {id: file for id, file in files.items() if file.name}


def _file(path: str, build_id: str) -> _File:
    name = re.split(r"[\\/]", path)[-1]
    return _File(path, build_id, name, name.lower(), build_id or path.lower())
