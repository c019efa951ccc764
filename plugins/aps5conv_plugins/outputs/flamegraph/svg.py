"""Draws a layout.

Each box is a nested <svg> placed in percentages. That makes the width fluid and clips the label, without a script.
"""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from html import escape
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from aps5conv.api import Function, Unit, percent
from aps5conv_plugins.outputs.flamegraph import colours
from aps5conv_plugins.outputs.flamegraph.labels import SCOPE_END, fit, label_of
from aps5conv_plugins.outputs.flamegraph.layout import Layout
from aps5conv_plugins.outputs.scripts import bundle, unit_for_scripts

_HERE = Path(__file__).parent
_ALL = -1  # The node, and the item, of the box above the roots.
_ROW = 18
_LEGEND_TOP = 52
_LEGEND_COLUMNS = 6
_BOXES_A_CHUNK = 100
_NOMINAL_PIXELS, _PADDING_PIXELS, _NARROW_PIXELS = 1200, 8, 18
_HINT = "Click a box to zoom. The arrow keys walk and Enter zooms. Ctrl-F searches, and Esc resets."
_INLINED_CORNER = '<path d="M0 0h7L0 7z"/>'


class Look(NamedTuple):
    facts: str
    """For the box's tooltip."""
    colour: str
    is_inlined: bool = False


class Key(NamedTuple):
    """An entry of the legend."""

    name: str
    colour: str
    is_inlined: bool = False


class Heading(NamedTuple):
    title: str
    notes: Sequence[str]
    legend: Sequence[Key]
    verdict: str = ""


def draw(layout: Layout, looks: Iterable[Look], heading: Heading, unit: Unit) -> Iterator[str]:
    """`looks` has one for each of the layout's boxes."""
    rows_above = math.ceil(len(heading.legend) / _LEGEND_COLUMNS)
    if heading.verdict:
        rows_above += 1
    top = _LEGEND_TOP + rows_above * _ROW + _ROW + 8
    height = top + (1 + layout.depth) * _ROW + 12
    if layout.least > 1:
        left_out = f"boxes under {unit.amount(layout.least, grouped=True)} are not drawn"
        heading = heading._replace(notes=[*heading.notes, left_out])
    yield (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_NOMINAL_PIXELS}" height="{height}" font-size="12">\n'
        f"<style>\n{(_HERE / 'svg.css').read_text(encoding='utf-8')}</style>\n"
        '<rect width="100%" height="100%" fill="#fff"/>\n<svg x="1%" width="98%">\n'
    )
    yield from _heading(heading, top)
    yield f'<g id="boxes" data-least="{layout.least}" data-unit="{escape(json.dumps(unit_for_scripts(unit)))}">\n'
    boxes = _Boxes(layout, top).elements(looks, unit)
    while some := "".join(islice(boxes, _BOXES_A_CHUNK)):
        yield some
    yield f"</g>\n</svg>\n<script><![CDATA[\n{bundle(_HERE / 'script' / 'svg.js')}]]></script>\n</svg>\n"


def _heading(heading: Heading, top: int) -> Iterator[str]:
    yield f'<text id="heading" y="23">{_text(heading.title)}</text>\n'
    yield f'<text id="notes" y="42">{_text("; ".join(heading.notes))}</text>\n'
    for index, key in enumerate(heading.legend):
        row, column = divmod(index, _LEGEND_COLUMNS)
        yield (
            f'<svg class="key" x="{column * 100 / _LEGEND_COLUMNS:.1f}%" y="{_LEGEND_TOP + 2 + row * _ROW}" '
            f'width="16%" height="{_ROW}"><rect width="12" height="12" rx="2" fill="{key.colour}"/>'
            f'{_INLINED_CORNER if key.is_inlined else ""}<text x="17" y="10">{_text(key.name)}</text></svg>\n'
        )
    if heading.verdict:
        yield f'<text id="verdict" y="{top - _ROW - 13}">{_text(heading.verdict)}</text>\n'
    yield (
        f'<g id="controls"><text id="status" role="status" y="{top - 9}">{_HINT}</text>\n'
        '<text id="reset" class="hidden" x="74%" y="24" text-anchor="end">Reset zoom</text>\n'
        '<foreignObject x="75%" y="8" width="25%" height="26"><input xmlns="http://www.w3.org/1999/xhtml" id="search" '
        'aria-label="Search" placeholder="Search (regular expression)" spellcheck="false"/></foreignObject>\n'
        '<text id="matched" role="status" x="100%" y="46" text-anchor="end"></text></g>\n'
    )


class _Boxes:
    def __init__(self, layout: Layout, top: int) -> None:
        self._layout, self._top = layout, top

    def elements(self, looks: Iterable[Look], unit: Unit) -> Iterator[str]:
        layout = self._layout
        item, whole = [*layout.tree.item, _ALL], layout.total or 1
        real = [*layout.real, layout.real_total]
        boxes = [(0, 0, _ALL, layout.total), *layout.boxes]
        root = Look(unit.amount(layout.real_total, grouped=True), colours.ROOT)
        # Thousands of boxes share a few functions, rows, sizes and looks.
        texts, bodies = self._texts(), map(cache(_body), chain([root], looks))
        rows = [str(self._top + depth * _ROW) for depth in range(layout.depth + 1)]
        sizes = {samples: self._size(samples) for samples in {samples for _, _, _, samples in boxes}}
        column, x, start = -1, "", ""
        for (offset, depth, node, samples), body in zip(boxes, bodies, strict=True):
            if offset != column:  # Most boxes begin where their caller does.
                column, x, start = offset, f"{100 * offset / whole:.4f}", str(offset)
            name, label, label_attribute = texts[item[node]]
            size, length, pixels = sizes[samples]
            shown = fit(label, pixels) if pixels else ""
            if shown == label:
                label_attribute = ""
            real_attribute = f' data-real="{real[node]}"' if real[node] != samples else ""
            yield (
                f'<svg x="{x}%" y="{rows[depth]}" {size}{label_attribute}{real_attribute} data-span="{start} {length}">'
                f'<title>{name}\n{body}<text x="4" y="13">{_text(shown) if shown else ""}</text></svg>\n'
            )

    def _texts(self) -> dict[int, tuple[str, str, str]]:
        """For each item that is drawn: its name as text, its label, and that as an attribute."""
        layout = self._layout
        texts = {_ALL: ("all", "all", ' data-label="all"')}
        for item, spelling in layout.spellings.items():
            label = label_of(layout.functions[item])
            escaped = escape(label).replace(SCOPE_END, "&#9;")
            texts[item] = _text(spelling), label, f' data-label="{escaped}"'
        return texts

    def _size(self, samples: int) -> tuple[str, str, float | None]:
        """A box's attributes, its samples as text, and the pixels for its label if it shows one."""
        width = percent(samples, self._layout.total)
        attributes, pixels = f'width="{width:.4f}%" height="{_ROW}"', width * _NOMINAL_PIXELS / 100
        if pixels < _NARROW_PIXELS:
            return f'{attributes} class="narrow"', str(samples), None
        return attributes, str(samples), pixels - _PADDING_PIXELS


def _body(look: Look) -> str:
    """The part of a box between its function's name and its label."""
    facts, corner = (f"{look.facts}, inlined", _INLINED_CORNER) if look.is_inlined else (look.facts, "")
    return f'{_text(facts)}</title><rect width="100%" height="100%" rx="2" fill="{look.colour}"/>{corner}'


def _text(text: str) -> str:
    return escape(text if text.isprintable() else Function(text).name, quote=False)
