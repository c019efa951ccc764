// The chosen function's hottest lines, which lead to its code.
import { percent } from "../../flamegraph/script/numbers.js";
import { goToLine } from "./code.js";
import { countColumn } from "./columns.js";
import { byId, element } from "./dom.js";
import { memo } from "./memo.js";
import { Table } from "./table.js";
import { SIDES } from "./view.js";

/** @import { Line, Listing } from "./data.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { Column } from "./table.js" */
/** @import { Tally } from "./tally.js" */

const MOST_LINES = 4;

/**
 * Their counts are the whole run's, so they are left out while a thread or a window is chosen.
 * @param {Page} page
 * @returns {Update}
 */
export function hotLines({ data, choose }) {
  /** @type {Line[]} */
  let shown = [];
  const table = new Table(byId("hot-lines"), {
    choose(row) {
      choose({ code: "source" }, { isPassing: true });
      requestAnimationFrame(() => goToLine(shown[row])); // After new code has gone to its hottest line.
    },
  });

  /**
   * @param {Tally[]} tallies
   * @param {number} fn
   */
  function show(tallies, fn) {
    const lines = tallies.flatMap(({ run: { data }, scope, total }, side) => {
      const listing = scope.isWhole ? data.code.listings[data.code.listingOf[fn]] : undefined;
      const hottest = listing && !listing.leftOut ? linesOf(listing).slice(0, MOST_LINES / tallies.length) : [];
      return hottest.map((line) => ({ ...line, total, side: SIDES[side] }));
    });
    shown = lines.map(({ line }) => line);
    const share = (/** @type {number} */ row) => lines[row].own / lines[row].total;
    const side = (/** @type {number} */ row) => lines[row].side;
    /** @type {Column[]} */
    const columns = [
      {
        key: "self",
        heading: "Self",
        value: share,
        bar: share,
        content: (row) => percent(lines[row].own, lines[row].total),
      },
      countColumn(data, "count", (row) => lines[row].own),
    ];
    if (tallies.length > 1)
      columns.push({ key: "side", heading: "Side", value: side, content: side, className: "text" });
    columns.push({
      key: "name",
      heading: "Hottest lines",
      value: (row) => lines[row].place,
      content: (row) => element("span", "", lines[row].place, element("bdi", "module", lines[row].inlined)),
      className: "text wide",
    });
    byId("hot-lines").hidden = lines.length === 0 || data.runs[0].rowHeading === "Line";
    table.show(columns, Array.from(lines.keys()));
  }

  const showIfChanged = memo(show);
  return ({ tallies, chosen }) => showIfChanged(tallies, chosen);
}

/**
 * Clones and a template's instances share their lines. Such a line is added up, and leads to its hottest copy.
 * @param {Listing} listing
 */
function linesOf({ parts }) {
  const copies = parts.flatMap(({ file, lines, isInlined, function: name }) =>
    lines.map((line) => ({ line, own: line.own, place: `${file}:${line.number}`, inlined: isInlined ? name : "" })),
  );
  /** @type {Map<string, (typeof copies)[number]>} */
  const sums = new Map();
  for (const copy of hottestFirst(copies.filter(({ line, own }) => line.number && own))) {
    const key = `${copy.place} ${copy.inlined}`;
    const sum = sums.get(key);
    if (sum) sum.own += copy.own;
    else sums.set(key, copy);
  }
  return hottestFirst(Array.from(sums.values()));
}

/**
 * @template {{own: number}} T
 * @param {T[]} lines
 */
function hottestFirst(lines) {
  return lines.sort((one, other) => other.own - one.own);
}
