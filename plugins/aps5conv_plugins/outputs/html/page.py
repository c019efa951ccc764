"""Puts the data, the script and the style into one file."""

import base64
import hashlib
import json
import zlib
from html import escape
from pathlib import Path
from string import Template

from aps5conv.api import Comparison, Context, Profile, Unit, detail_of, details_of
from aps5conv_plugins.outputs.html.change import change_data
from aps5conv_plugins.outputs.html.code import holds_source
from aps5conv_plugins.outputs.html.functions import FunctionList, Json
from aps5conv_plugins.outputs.html.run import run_data
from aps5conv_plugins.outputs.remarks import count_heading
from aps5conv_plugins.outputs.scripts import bundle, unit_for_scripts

_HERE = Path(__file__).parent
_STYLES = ("theme.css", "layout.css", "charts.css", "tables.css")


def write(profile: Profile, context: Context) -> str:
    functions = FunctionList()
    run = run_data(detail_of(profile, context), functions, context)
    return _page(context.options.get("title") or profile.title, profile.unit, functions, [run], None)


def write_diff(comparison: Comparison, context: Context) -> str:
    functions, details = FunctionList(), details_of(comparison, context)
    change, changed = change_data(comparison, details, functions, context.settings.top)
    runs = [run_data(detail, functions, context, changed) for detail in details]
    title = context.options.get("title") or f"{comparison.before.title} to {comparison.after.title}"
    return _page(title, comparison.after.unit, functions, runs, change)


def _page(title: str, unit: Unit, functions: FunctionList, runs: list[Json], change: Json | None) -> str:
    data = {
        "unit": unit_for_scripts(unit),
        "countHeading": count_heading(unit).capitalize(),
        "holdsSource": any(holds_source(run["code"]) for run in runs),
        **functions.data(),
        "runs": runs,
        "change": change,
    }
    script = bundle(_HERE / "script" / "main.js")
    style = "\n".join((_HERE / "style" / name).read_text(encoding="utf-8") for name in _STYLES)
    return Template((_HERE / "page.html").read_text(encoding="utf-8")).substitute(
        title=escape(title),
        headline=escape((change or runs[0])["summary"]["headline"]),
        data=_packed(data),
        script=script,
        script_hash=_hash(script),
        style=style,
        style_hash=_hash(style),
    )


def _packed(data: Json) -> str:
    """Compressed, and in an alphabet in which no name can end the element that holds it."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _hash(text: str) -> str:
    """The Content-Security-Policy lets the browser use this very text, and nothing else."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
