// The chosen function: its figures, its callers and its callees.
import { wholeLabel } from "../../flamegraph/script/labels.js";
import { amount, duration, fixed, percent, signed } from "../../flamegraph/script/numbers.js";
import { changeColumn, countColumn, nameColumn, shareColumn, valueColumn } from "./columns.js";
import { byId, functionName } from "./dom.js";
import { figures } from "./header.js";
import { memo } from "./memo.js";
import { Table } from "./table.js";

/** @import { ChangeData, Data, Figure } from "./data.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { Column } from "./table.js" */
/** @import { Share, Tally } from "./tally.js" */

const DIRECTIONS = /** @type {const} */ ([
  ["callers", "Called by"],
  ["callees", "Calls"],
]);

/**
 * @param {Page} page
 * @returns {Update}
 */
export function chosenFunction({ data, choose, keyOf }) {
  const tables = DIRECTIONS.map(([id]) => new Table(byId(id), { choose: (fn) => choose({ function: keyOf(fn) }) }));

  /**
   * @param {ChangeData | null} change
   * @param {Tally[]} tallies
   * @param {number} fn
   */
  function show(change, tallies, fn) {
    byId("chosen").hidden = fn < 0;
    if (fn < 0) return;
    byId("chosen-heading").replaceChildren(functionName(data, fn));
    byId("chosen-spelling").textContent = data.functions.spelling[fn];
    byId("chosen-spelling").hidden = data.functions.spelling[fn] === wholeLabel(data.functions.label[fn]);
    const shown = change ? changeFigures(change, fn) : runFigures(data, tallies[0], fn);
    byId("chosen-figures").replaceChildren(...figures(shown));
    const notes = [data.functions.remark[fn], absence(tallies, fn)];
    if (change?.isTime) notes.push("Those are busy times. Lines and calls include waiting, and are not tested.");
    byId("chosen-note").textContent = notes.filter(Boolean).join(" ");

    const hadFocus = byId("chosen").contains(document.activeElement);
    const neighbours = tallies.map((tally) => tally.neighbours(fn));
    DIRECTIONS.forEach(([id, heading], index) => {
      const sides = neighbours.map((side) => side[id]);
      const rows = Array.from(new Set(sides.flatMap((side) => Array.from(side.keys()))));
      const columns = change ? changeColumns(change, tallies, sides) : runColumns(data, tallies[0], sides[0]);
      byId(id).hidden = rows.length === 0;
      tables[index].show([...columns, nameColumn(data, heading)], rows);
    });
    // A walk along the calls ends where its table is empty. The way back is the other table.
    if (hadFocus && !byId("chosen").contains(document.activeElement)) tables.find((table) => table.hasRows)?.focus();
  }

  const showIfChanged = memo(show);
  return ({ change, tallies, chosen }) => showIfChanged(change, tallies, chosen);
}

/**
 * @param {Tally[]} tallies
 * @param {number} fn
 */
function absence(tallies, fn) {
  if (tallies.every(({ counts }) => !counts.functionInclusive[fn])) return "It has no samples in what is shown.";
  return tallies.some(({ run }) => run.data.isFlat) ? "Without stacks, its callers and callees are unknown." : "";
}

/**
 * @param {Data} data
 * @param {Tally} tally
 * @param {number} fn
 * @returns {Figure[]}
 */
function runFigures(data, { run, scope, counts, ms, total }, fn) {
  /**
   * @param {string} label
   * @param {"functionOwn" | "functionInclusive"} measure
   */
  function figure(label, measure) {
    const count = counts[measure][fn];
    const details = [amount(count, data.unit)];
    if (ms) details.push(`${fixed(ms[measure][fn], 2)} ms/frame`);
    else if (scope.intervalMs) details.push(duration(count * scope.intervalMs));
    return { label, value: percent(count, total), change: details.join(", ") };
  }
  const own = figure("self", "functionOwn");
  return run.data.hasInclusive ? [own, figure("inclusive", "functionInclusive")] : [own];
}

/**
 * @param {ChangeData} change
 * @param {number} fn
 * @returns {Figure[]}
 */
function changeFigures(change, fn) {
  const show = (/** @type {number} */ value) => (change.isTime ? fixed(value, 2) : `${fixed(value, 1)}%`);
  const measures = /** @type {const} */ (["self", "inclusive"]).filter((measure) => change[measure].length);
  return measures.map((label) => {
    const [, before, after, isSignificant] = change[label].find((row) => row[0] === fn) ?? [fn, 0, 0, false];
    const difference = `${signed(after - before, 2)} ${change.isTime ? "ms/frame" : "points"}`;
    return { label, before: show(before), value: show(after), change: isSignificant ? `${difference} *` : difference };
  });
}

/**
 * @param {Data} data
 * @param {Tally} tally
 * @param {Map<number, Share>} shares
 * @returns {Column[]}
 */
function runColumns(data, tally, shares) {
  const count = (/** @type {number} */ fn) => shares.get(fn)?.count ?? 0;
  const columns = [shareColumn("share", "Share", count, tally.total), countColumn(data, "count", count)];
  if (tally.ms) columns.push(valueColumn("ms", "ms/frame", (fn) => shares.get(fn)?.ms ?? 0));
  return columns;
}

/**
 * @param {ChangeData} change
 * @param {Tally[]} tallies
 * @param {Map<number, Share>[]} sides
 * @returns {Column[]}
 */
function changeColumns({ isTime }, tallies, sides) {
  const [before, after] = sides.map((shares, side) => (/** @type {number} */ fn) => {
    const { count, ms } = shares.get(fn) ?? { count: 0, ms: 0 };
    return isTime ? ms : (100 * count) / tallies[side].total;
  });
  const difference = (/** @type {number} */ fn) => after(fn) - before(fn);
  return [
    changeColumn("change", "Change", difference, () => false),
    valueColumn("before", "Before", before, isTime),
    valueColumn("after", "After", after, isTime),
  ];
}
