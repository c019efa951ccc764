// The table of threads. Choosing one shows it alone, and choosing it again shows all.
import { percent } from "../../flamegraph/script/numbers.js";
import { countColumn, shareColumn } from "./columns.js";
import { byId } from "./dom.js";
import { memo } from "./memo.js";
import { Kind } from "./run.js";
import { sum } from "./scope.js";
import { Table } from "./table.js";
import { SIDES } from "./view.js";

/** @import { Thread } from "./data.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { Column } from "./table.js" */
/** @import { Tally } from "./tally.js" */

/** @typedef {{side: number, thread: Thread, total: number, waiting: number, perhaps: number, share: number}} Row */

/**
 * @param {Page} page
 * @returns {Update}
 */
export function threadTable({ data, choose }) {
  /** @type {Row[]} */
  let rows = [];
  let chosen = -1;
  let hasBothSides = false;
  const table = new Table(byId("thread-table"), {
    choose(row) {
      const thread = row === chosen ? "" : rows[row].thread.label;
      choose(hasBothSides ? { thread, side: SIDES[rows[row].side], zoom: "", sort: "" } : { thread });
    },
  });

  const count = (/** @type {number} */ row) => rows[row].total;
  const label = (/** @type {number} */ row) => rows[row].thread.label;
  const side = (/** @type {number} */ row) => SIDES[rows[row].side];

  /** @param {Tally[]} tallies */
  function show(tallies) {
    hasBothSides = tallies.length > 1;
    rows = tallies.flatMap(threadRows);
    /** @type {Column[]} */
    const columns = [shareColumn("share", "Share", (row) => rows[row].share, 1), countColumn(data, "count", count)];
    if (rows.some(({ thread }) => !thread.neverWaits)) {
      const value = (/** @type {number} */ row) => rows[row].waiting / (rows[row].total || 1);
      columns.push({ key: "waiting", heading: "Waiting", value, content: (row) => waitingShare(rows[row]) });
    }
    if (hasBothSides) columns.push({ key: "side", heading: "Side", value: side, content: side, className: "text" });
    columns.push({ key: "name", heading: "Thread", value: label, content: label, className: "text wide" });
    table.show(columns, Array.from(rows.keys()));
    byId("threads").hidden = rows.length === tallies.length;
    byId("threads-note").textContent = hasBothSides ? "Choose one to see it on its side" : "Choose one to see it alone";
  }

  const showIfChanged = memo(show);
  return ({ tallies }) => {
    showIfChanged(tallies);
    chosen = rows.findIndex(({ thread }) => thread.label === tallies[0].scope.thread);
    table.mark(chosen);
  };
}

/**
 * Every thread of a run, in the window that is chosen.
 * @param {Tally} tally
 * @param {number} side
 * @returns {Row[]}
 */
function threadRows({ run, scope }, side) {
  const rows = run.data.threads.map((thread) => ({ side, thread, total: 0, waiting: 0, perhaps: 0, share: 0 }));
  for (const part of run.parts) {
    if (part.kind === Kind.RETURNS || !scope.hasTimeOf(part)) continue;
    const row = rows[part.thread];
    row.total += part.total;
    if (part.kind === Kind.WAITING) row.waiting += part.total;
    if (part.kind === Kind.PERHAPS_WAITING) row.perhaps += part.total;
  }
  const whole = sum(rows.map(({ total }) => total)) || 1;
  return rows.map((row) => ({ ...row, share: row.total / whole }));
}

/**
 * A range, if unnamed system code leaves it in doubt.
 * @param {Row} row
 */
function waitingShare({ total, waiting, perhaps }) {
  const [least, most] = [percent(waiting, total), percent(waiting + perhaps, total)];
  return least === most ? least : `${least} to ${most}`;
}
