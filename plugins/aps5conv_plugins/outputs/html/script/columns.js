// The kinds of column that several tables have.
import { cell, duration, fixed, percent, signed } from "../../flamegraph/script/numbers.js";
import { element, functionName } from "./dom.js";

/** @import { Data } from "./data.js" */
/** @import { Column } from "./table.js" */
/** @typedef {(row: number) => number} Numbers */

/**
 * @param {Data} data
 * @param {string} heading
 * @returns {Column}
 */
export function nameColumn(data, heading) {
  const value = (/** @type {number} */ fn) => data.functions.label[fn].toLowerCase();
  return { key: "name", heading, value, content: (fn) => functionName(data, fn), className: "text wide" };
}

/**
 * A percentage, over a bar.
 * @param {string} key
 * @param {string} heading
 * @param {Numbers} value
 * @param {number} whole
 * @returns {Column}
 */
export function shareColumn(key, heading, value, whole) {
  return { key, heading, value, content: (row) => percent(value(row), whole), bar: (row) => value(row) / (whole || 1) };
}

/**
 * @param {Data} data
 * @param {string} key
 * @param {Numbers} value
 * @returns {Column}
 */
export function countColumn(data, key, value) {
  const content = (/** @type {number} */ row) => cell(value(row), data.unit);
  return { key, heading: data.countHeading, value, content, className: "optional" };
}

/**
 * @param {string} key
 * @param {string} heading
 * @param {Numbers} value
 * @param {boolean} isTime Whether it is milliseconds a frame, and not a percentage.
 * @returns {Column}
 */
export function valueColumn(key, heading, value, isTime = true) {
  const content = (/** @type {number} */ row) => (isTime ? fixed(value(row), 2) : `${fixed(value(row), 1)}%`);
  return { key, heading, value, content, className: "optional" };
}

/**
 * @param {string} key
 * @param {Numbers} ms
 * @returns {Column}
 */
export function timeColumn(key, ms) {
  return { key, heading: "Time", value: ms, content: (row) => duration(ms(row)), className: "optional" };
}

/**
 * The largest changes either way come first. Only one that is beyond noise has a colour and a star.
 * @param {string} key
 * @param {string} heading
 * @param {Numbers} change
 * @param {(row: number) => boolean} isSignificant
 * @returns {Column}
 */
export function changeColumn(key, heading, change, isSignificant) {
  /** @param {number} row */
  function content(row) {
    const direction = change(row) > 0 ? "rose" : "fell";
    const star = element("span", "star", isSignificant(row) ? "*" : "");
    return element("span", isSignificant(row) ? direction : "", signed(change(row), 2), star);
  }
  return { key, heading, value: (row) => Math.abs(change(row)), content };
}
