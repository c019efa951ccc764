"""Joins JavaScript modules into the one script that a self-contained file can hold.

A bundler would make Node a part of every install. Ours need only `import { a, b } from "./file.js"` and `export`
before a declaration.
"""

import re
from pathlib import Path

from aps5conv.api import Unit

_HERE = Path(__file__).resolve().parent
_IMPORT = re.compile(r'^import (\{[\w\s,]*\}) from "(.+)";$', re.M)
_EXPORT = re.compile(r"^export (?=(?:async function|function\*?|class|const) (\w+))", re.M)


def bundle(entry: Path) -> str:
    """The module, after all that it imports. Each keeps a scope of its own."""
    modules: dict[str, str] = {}
    _add(entry.resolve(), modules)
    return '"use strict";\nconst modules = {};\n' + "".join(modules.values())


def unit_for_scripts(unit: Unit) -> dict[str, object]:
    """The `Unit` of flamegraph/script/numbers.js."""
    return {"name": unit.name, "label": unit.label, "decimals": unit.decimals}


def _add(path: Path, modules: dict[str, str]) -> str:
    """Returns the expression for the module's exports."""
    exports = f'modules["{path.relative_to(_HERE).as_posix()}"]'
    if exports in modules:
        return exports

    def as_declaration(statement: re.Match[str]) -> str:
        return f"const {statement[1]} = {_add((path.parent / statement[2]).resolve(), modules)};"

    source = _IMPORT.sub(as_declaration, path.read_text(encoding="utf-8"))
    names = ", ".join(_EXPORT.findall(source))
    modules[exports] = f"{exports} = (() => {{\n{_EXPORT.sub('', source)}return {{ {names} }};\n}})();\n"
    return exports
