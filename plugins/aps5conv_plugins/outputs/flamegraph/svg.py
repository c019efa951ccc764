"""Draws a layout.

Each box is a nested <svg> placed in percentages. That makes the width fluid and clips the label, without a script.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from html import escape
from pathlib import Path

from aps5conv.api import Function, percent
from aps5conv_plugins.outputs.flamegraph.layout import Layout

WAITING = "#b9dcf2"

_ROW = 18
_LEGEND_TOP = 52
_LEGEND_COLUMNS = 6
_LONGEST_LABEL = 160
# The script fits labels again with the same figures, for the window's real width.
_NOMINAL_PIXELS, _CHARACTER_PIXELS, _NARROWEST_LABELLED_PIXELS = 1200, 6.5, 18
_STYLE = """\
svg:root{width:100%;font:12px "Segoe UI",Helvetica,Arial,sans-serif}
text{fill:#1c1c1c;white-space:pre}
#heading{font-size:17px;font-weight:600}
#notes,#status{fill:#555}
#boxes rect{stroke:#fff}
#boxes text{pointer-events:none}
#boxes>svg:hover rect{stroke:#1c1c1c}
#boxes .narrow rect{stroke-width:.3}
.narrow text,.hidden,#controls{display:none}
.caller{opacity:.55}
#boxes [data-real="0"] rect{stroke:#1c1c1c;stroke-dasharray:3 2;fill-opacity:.6}
.match rect{fill:#e24fe2}
.live #boxes,#reset{cursor:pointer}
.live #controls{display:inline}
#reset{fill:#0b57d0}
input{width:100%;box-sizing:border-box;height:24px;font:inherit;border:1px solid #aaa;padding:0 6px}"""

Look = tuple[str, str]
"""The facts in a box's tooltip, and its colour."""


def draw(
    layout: Layout,
    look: Callable[[int, int], Look],
    title: str,
    notes: Sequence[str],
    legend: Sequence[tuple[str, str]],
    verdict: str = "",
) -> Iterator[str]:
    legend_rows = math.ceil(len(legend) / _LEGEND_COLUMNS)
    if verdict:
        legend_rows += 1
    top = _LEGEND_TOP + legend_rows * _ROW + _ROW + 8
    height = top + (1 + max((depth for _, depth, _, _ in layout.boxes), default=0)) * _ROW + 12
    if layout.least > 1:
        notes = [*notes, f"boxes under {layout.least:,} samples are not drawn"]
    yield from _heading(title, notes, legend, top, height)
    if verdict:
        y = _LEGEND_TOP + legend_rows * _ROW - 5
        yield f'<text id="verdict" y="{y}" font-weight="600">{_text(verdict)}</text>\n'
    yield f'<g id="boxes" data-least="{layout.least}">\n'
    yield "".join(_Boxes(layout, top).elements(look))
    script = Path(__file__).with_name("interact.js").read_text(encoding="utf-8")
    yield f"</g>\n</svg>\n<script><![CDATA[\n{script}]]></script>\n</svg>\n"


def _heading(
    title: str, notes: Sequence[str], legend: Sequence[tuple[str, str]], top: int, height: int
) -> Iterator[str]:
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_NOMINAL_PIXELS}" height="{height}" font-size="12">\n'
        f"<style>{_STYLE}</style>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n'
        f'<svg x="1%" width="98%">\n<text id="heading" y="23">{_text(title)}</text>\n'
        f'<text id="notes" y="42">{_text("; ".join(notes))}</text>\n'
    )
    for index, (name, colour) in enumerate(legend):
        row, column = divmod(index, _LEGEND_COLUMNS)
        yield (
            f'<svg class="key" x="{column * 100 / _LEGEND_COLUMNS:.1f}%" y="{_LEGEND_TOP + row * _ROW}" width="16%" '
            f'height="{_ROW}"><rect y="2" width="12" height="12" rx="2" fill="{colour}"/>'
            f'<text x="17" y="12">{_text(name)}</text></svg>\n'
        )
    yield (
        f'<g id="controls"><text id="status" y="{top - 9}">Click a box to zoom. Ctrl-F searches, Esc resets.</text>\n'
        '<text id="reset" class="hidden" x="74%" y="24" text-anchor="end">Reset zoom</text>\n'
        '<foreignObject x="75%" y="8" width="25%" height="26"><input xmlns="http://www.w3.org/1999/xhtml" id="search" '
        'placeholder="Search (regular expression)" spellcheck="false"/></foreignObject>\n'
        '<text id="matched" x="100%" y="46" text-anchor="end"></text></g>\n'
    )


class _Boxes:
    def __init__(self, layout: Layout, top: int) -> None:
        self._layout, self._top = layout, top
        # Thousands of boxes share a few texts, functions and sizes.
        self._escaped = cache(_text)
        self._names = cache(self._name_and_label)
        self._size = cache(self._attributes_and_room)

    def elements(self, look: Callable[[int, int], Look]) -> Iterator[str]:
        layout = self._layout
        item, real, whole = layout.tree.item, layout.real, layout.real_total
        yield self._element(0, 0, layout.total, whole, ("all", "all"), (f"{whole:,} samples", "#e6e2dc"))
        for offset, depth, node, samples in layout.boxes:
            yield self._element(offset, depth, samples, real[node], self._names(item[node]), look(node, samples))

    def _element(self, offset: int, depth: int, samples: int, real: int, names: tuple[str, str], look: Look) -> str:
        name, label = names
        facts, colour = look
        attributes, pixels = self._size(samples)
        fitted = _fit(label, pixels) if pixels else label
        if fitted != label:
            attributes += f' data-label="{escape(label)}"'
        if real != samples:
            attributes += f' data-real="{real}"'
        return (
            f'<svg x="{percent(offset, self._layout.total):.4f}%" y="{self._top + depth * _ROW}" {attributes} '
            f'data-span="{offset} {samples}"><title>{name}\n{self._escaped(facts)}</title>'
            f'<rect width="100%" height="100%" rx="2" fill="{colour}"/>'
            f'<text x="4" y="13">{self._escaped(fitted)}</text></svg>\n'
        )

    def _name_and_label(self, function: int) -> tuple[str, str]:
        return _text(self._layout.spelling(function)), self._layout.functions[function].short_name[:_LONGEST_LABEL]

    def _attributes_and_room(self, samples: int) -> tuple[str, float | None]:
        """The room is the pixels for its label, if it shows one."""
        width = percent(samples, self._layout.total)
        attributes, pixels = f'width="{width:.4f}%" height="{_ROW}"', width * _NOMINAL_PIXELS / 100
        if pixels < _NARROWEST_LABELLED_PIXELS:
            return f'{attributes} class="narrow"', None
        return attributes, pixels


def _fit(label: str, pixels: float) -> str:
    """Where a label is too long, its outer scopes are the part to lose."""
    while len(label) * _CHARACTER_PIXELS > pixels and "::" in label:
        label = label.partition("::")[2]
    return label


def _text(text: str) -> str:
    return escape(text if text.isprintable() else Function(text).name, quote=False)
