// The table of functions: what each costs, or in a diff how that changed.
import { grouped } from "../../flamegraph/script/numbers.js";
import { changeColumn, countColumn, nameColumn, shareColumn, timeColumn, valueColumn } from "./columns.js";
import { byId } from "./dom.js";
import { memo } from "./memo.js";
import { Table } from "./table.js";

/** @import { ChangeData, ChangeRow, Data } from "./data.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { Column } from "./table.js" */
/** @import { Tally } from "./tally.js" */

/** @typedef {{columns: Column[], rows: number[]}} Contents */

const PLURALS = { Function: "Functions", Module: "Modules", Address: "Addresses", Line: "Lines" };

/**
 * @param {Page} page
 * @returns {Update}
 */
export function functionTable({ data, choose, keyOf }) {
  const table = new Table(byId("function-table"), {
    choose: (fn, isPassing) => choose({ function: keyOf(fn) }, { isPassing }),
    choosesOnWalking: true,
    sort: (sort) => choose({ sort }, { isPassing: true }),
  });
  const [ofChange, ofRun] = [memo(changeContents), memo(runContents)];
  const heading = /** @type {keyof typeof PLURALS} */ (data.runs[0].rowHeading);
  byId("functions-heading").textContent = heading === "Module" ? "By module" : PLURALS[heading];

  /**
   * @param {ChangeData | null} change
   * @param {Tally} tally
   * @param {boolean[] | null} matches
   * @param {string} order
   */
  function show(change, tally, matches, order) {
    const { columns, rows } = change ? ofChange(change) : ofRun(data, tally);
    const shown = matches ? rows.filter((fn) => matches[fn]) : rows;
    table.show([...columns, nameColumn(data, heading)], shown, order);
    const notes = matches ? [`${grouped(shown.length)} of ${grouped(rows.length)} match`] : [];
    if (change) notes.push(change.isTime ? "Busy milliseconds a frame" : "Shares, and their change in points");
    if (change?.isTested) notes.push("* is beyond noise");
    byId("functions-note").textContent = notes.join("; ") || grouped(rows.length);
  }

  const showIfChanged = memo(show);
  return ({ change, tallies, matches, choices, chosen }) => {
    showIfChanged(change, tallies[0], matches, choices.sort);
    table.mark(chosen);
  };
}

/**
 * @param {Data} data
 * @param {Tally} tally
 * @returns {Contents}
 */
function runContents(data, { run, scope, counts, ms, total }) {
  const { intervalMs } = scope;

  /**
   * @param {string} key
   * @param {string} heading
   * @param {"functionOwn" | "functionInclusive"} measure
   */
  function columnsOf(key, heading, measure) {
    const count = (/** @type {number} */ fn) => counts[measure][fn];
    const columns = [shareColumn(key, heading, count, total), countColumn(data, `${key}-count`, count)];
    if (ms) columns.push(valueColumn(`${key}-ms`, "ms/frame", (fn) => ms[measure][fn]));
    else if (intervalMs) columns.push(timeColumn(`${key}-ms`, (fn) => count(fn) * intervalMs));
    return columns;
  }

  const columns = columnsOf("self", "Self", "functionOwn");
  if (run.data.hasInclusive) columns.push(...columnsOf("inclusive", "Inclusive", "functionInclusive"));
  const inclusive = counts.functionInclusive;
  const rows = Array.from(inclusive.keys()).filter((fn) => inclusive[fn] > 0 && fn !== data.functions.unlisted);
  return { columns, rows: rows.sort((one, other) => inclusive[other] - inclusive[one]) };
}

/**
 * @param {ChangeData} change
 * @returns {Contents}
 */
function changeContents(change) {
  /**
   * @param {"self" | "inclusive"} key
   * @param {string} heading
   */
  function columnsOf(key, heading) {
    const rowOf = new Map(change[key].map((row) => [row[0], row]));
    /** @type {(fn: number) => ChangeRow} */
    const of = (fn) => rowOf.get(fn) ?? [fn, 0, 0, false];
    const before = (/** @type {number} */ fn) => of(fn)[1];
    const after = (/** @type {number} */ fn) => of(fn)[2];
    const isSignificant = (/** @type {number} */ fn) => of(fn)[3];
    return [
      changeColumn(key, heading, (fn) => after(fn) - before(fn), isSignificant),
      valueColumn(`${key}-before`, "Before", before, change.isTime),
      valueColumn(`${key}-after`, "After", after, change.isTime),
    ];
  }

  const columns = columnsOf("self", "Self");
  if (change.inclusive.length) columns.push(...columnsOf("inclusive", "Inclusive"));
  return { columns, rows: Array.from(new Set([...change.inclusive, ...change.self].map(([fn]) => fn))) };
}
