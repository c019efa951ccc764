// What a flame graph shows: the boxes of a run or of a change, with their colours and facts.
import { amount, cell, duration, fixed, percent, signed } from "../../flamegraph/script/numbers.js";
import { childrenOf, ROOT, shapeOf } from "../../flamegraph/script/tree.js";
import { countedFunctions } from "./run.js";

/** @import { Boxes, Shape } from "../../flamegraph/script/tree.js" */
/** @import { ChangeData, Data, Tree } from "./data.js" */
/** @import { Tally } from "./tally.js" */

/**
 * @typedef {object} Picture
 * @property {boolean} isChange
 * @property {Tree} tree
 * @property {Boxes} boxes
 * @property {Int32Array} counted By node, the function that choosing it chooses.
 * @property {(node: number) => string | number} fill A colour, WAITING, or a change's strength from -1 to 1.
 * @property {(node: number) => string} facts
 * @property {Key[]} legend
 */

/** @typedef {{label: string, colour: string, mark?: string}} Key */

export const WAITING = "waiting";

const MOST_MODULES_IN_A_LEGEND = 10;

/**
 * @param {Data} data
 * @param {Tally} tally
 * @returns {Picture}
 */
export function runPicture(data, tally) {
  const { run, counts, waiting, ms } = tally;
  const { tree } = run.data;
  const { intervalMs } = tally.scope;
  const isWaiting = (/** @type {number} */ node) => waiting[node] * 2 > counts.total[node];

  /** @param {number} node */
  function fill(node) {
    if (node === ROOT) return 0;
    return isWaiting(node) ? WAITING : data.palette[data.functions.colour[tree.function[node]]];
  }

  /** @param {number} node */
  function facts(node) {
    const total = counts.total[node];
    const parts = [`${amount(total, data.unit)} (${percent(total, tally.total)})`];
    if (ms) parts.push(`${fixed(ms.total[node], 2)} ms/frame`);
    if (intervalMs) parts.push(duration(total * intervalMs));
    const inlined = inlinedCount(tally, node);
    if (node !== ROOT) parts.push(`self ${cell(counts.own[node] + inlined, data.unit)}`);
    if (inlined) parts.push(`${cell(inlined, data.unit)} of it in inlined code`);
    if (waiting[node]) parts.push(`waiting ${cell(waiting[node], data.unit)}`);
    return parts.join(", ");
  }

  const legend = moduleKeys(data, counts.functionInclusive);
  if (waiting.some((count) => count > 0)) legend.push({ label: "waiting", colour: "var(--waiting)" });
  if (tree.inlined.includes(1)) legend.push({ label: "inlined", colour: "var(--unchanged)", mark: "inlined" });
  const boxes = boxesOf(run.shape, counts.total, counts.total);
  return { isChange: false, tree, boxes, counted: run.counted, fill, facts, legend };
}

/**
 * @param {Data} data
 * @param {ChangeData} change
 * @returns {Picture}
 */
export function changePicture(data, change) {
  const { tree, nodes } = change;
  const shape = shapeOf(tree.depth);
  const [unit, mark] = change.isTime ? ["ms/frame", " ms"] : ["points", "%"];
  const countsInlined = data.runs.some((run) => run.countsInlined);

  /** @param {number} node */
  function ownChange(node) {
    const inlined = countsInlined || tree.inlined[node] ? 0 : nodes.inlinedBlame[node];
    const text = `, ${signed(nodes.blame[node] + inlined, 2)} its own`;
    return inlined ? `${text} (${signed(inlined, 2)} in inlined code)` : text;
  }

  /** @param {number} node */
  function facts(node) {
    const [before, after] = [nodes.before[node], nodes.after[node]];
    const own = node === ROOT ? "" : ownChange(node);
    const now = nodes.afterCount[node] ? `${fixed(after, 2)}${mark} after` : "gone after";
    return `${signed(after - before, 2)} ${unit}${own}: ${fixed(before, 2)}${mark} before, ${now}`;
  }

  const full = `${fixed(change.fullChange, 1)} ${unit}`;
  /** @type {Key[]} */
  const legend = [
    { label: `own cost rose ${full}`, colour: "var(--rose-fill)" },
    { label: "unchanged", colour: "var(--unchanged)" },
    { label: `fell ${full}`, colour: "var(--fell-fill)" },
  ];
  if (nodes.isWaiting.includes(1)) legend.push({ label: "waiting, not judged", colour: "var(--waiting)" });
  if (nodes.afterCount.includes(0)) legend.push({ label: "gone", colour: "transparent", mark: "gone" });
  if (tree.inlined.includes(1)) legend.push({ label: "inlined", colour: "var(--unchanged)", mark: "inlined" });
  return {
    isChange: true,
    tree,
    boxes: boxesOf(shape, nodes.width, nodes.afterCount),
    counted: countedFunctions(tree, shape, countsInlined),
    fill: (node) => (nodes.isWaiting[node] ? WAITING : nodes.strength[node]),
    facts,
    legend,
  };
}

/**
 * @param {Shape} shape
 * @param {ArrayLike<number>} width
 * @param {ArrayLike<number>} real
 * @returns {Boxes}
 */
function boxesOf(shape, width, real) {
  const start = new Float64Array(width.length);
  const nextChildAt = new Float64Array(width.length);
  for (let node = 1; node < width.length; node++) {
    const parent = shape.parent[node];
    start[node] = nextChildAt[parent];
    nextChildAt[node] = start[node];
    nextChildAt[parent] += width[node];
  }
  return { ...shape, start, width, real };
}

/**
 * The samples in a node's inlined code that count as its own.
 * @param {Tally} tally
 * @param {number} node
 */
function inlinedCount({ run, counts }, node) {
  if (!run.isCall(node)) return 0;
  const inside = [node];
  for (const each of inside) {
    for (const child of childrenOf(run.shape, each)) if (!run.isCall(child)) inside.push(child);
  }
  return inside.slice(1).reduce((count, each) => count + counts.own[each], 0);
}

/**
 * The modules with the widest functions.
 * @param {Data} data
 * @param {Float64Array} inclusive
 * @returns {Key[]}
 */
function moduleKeys({ functions, modules, palette }, inclusive) {
  const keys = modules.map((label) => ({ label, colour: "", width: 0 }));
  functions.module.forEach((module, fn) => {
    if (module < 0) return;
    keys[module].width += inclusive[fn];
    keys[module].colour = palette[functions.colour[fn]];
  });
  const shown = keys.filter((key) => key.width).sort((one, other) => other.width - one.width);
  return shown.slice(0, MOST_MODULES_IN_A_LEGEND);
}
