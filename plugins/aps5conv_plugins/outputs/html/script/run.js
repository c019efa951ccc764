// One profile's call tree and samples, in the form in which they are quick to add up.
import { ROOT, shapeOf } from "../../flamegraph/script/tree.js";

/** @import { RunData, Tree } from "./data.js" */
/** @import { Shape } from "../../flamegraph/script/tree.js" */

/** The kinds of a part. The returns are a flat thread's callers, which add only to inclusive counts. */
export const Kind = { WORKING: 0, WAITING: 1, PERHAPS_WAITING: 2, RETURNS: 3 };

/**
 * One thread's samples of one kind in one slice: the rows from `first` up to `end`.
 * @typedef {{thread: number, slice: number, kind: number, first: number, end: number, total: number}} Part
 */

export class Run {
  /**
   * @param {RunData} data
   * @param {number} functionCount
   */
  constructor(data, functionCount) {
    this.data = data;
    this.functionCount = functionCount;
    this.shape = shapeOf(data.tree.depth);
    this.counted = countedFunctions(data.tree, this.shape, data.countsInlined);
    this.isOutermost = outermost(this.counted, this.shape, functionCount);
    this.rowCount = data.parts.count;
    this.rowNode = new Int32Array(data.parts.step.length);
    this.parts = this.#readParts();
  }

  /**
   * Whether a node is a call of its function, and not a piece of inlined code that counts for it.
   * @param {number} node
   */
  isCall(node) {
    return node !== ROOT && (this.data.countsInlined || !this.data.tree.inlined[node]);
  }

  /** @returns {Part[]} */
  #readParts() {
    const { thread, slice, kind, size, step } = this.data.parts;
    let row = 0;
    return size.map((rows, index) => {
      const first = row;
      let node = 0;
      let total = 0;
      for (; row < first + rows; row++) {
        node += step[row];
        this.rowNode[row] = node;
        total += this.rowCount[row];
      }
      return { thread: thread[index], slice: slice[index], kind: kind[index], first, end: row, total };
    });
  }
}

/**
 * For each node the function that it counts for: its own, or the one that it is inlined in.
 * @param {Tree} tree
 * @param {Shape} shape
 * @param {boolean} countsInlined
 */
export function countedFunctions(tree, shape, countsInlined) {
  const counted = new Int32Array(tree.function);
  if (countsInlined) return counted;
  for (let node = 1; node < counted.length; node++) {
    if (tree.inlined[node]) counted[node] = counted[shape.parent[node]];
  }
  return counted;
}

/**
 * For each node whether no caller of it counts for the same function. So a function counts once in a stack.
 * @param {Int32Array} counted
 * @param {Shape} shape
 * @param {number} functionCount
 */
function outermost(counted, shape, functionCount) {
  const isOutermost = new Uint8Array(counted.length);
  const coveredUntil = new Int32Array(functionCount);
  for (let node = 1; node < counted.length; node++) {
    if (node >= coveredUntil[counted[node]]) {
      isOutermost[node] = 1;
      coveredUntil[counted[node]] = shape.end[node];
    }
  }
  return isOutermost;
}
