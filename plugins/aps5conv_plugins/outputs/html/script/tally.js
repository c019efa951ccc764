// Adds up the samples that a scope holds: by node, by function, and by a function's callers and callees.
import { ROOT } from "../../flamegraph/script/tree.js";
import { Kind } from "./run.js";

/** @import { Run } from "./run.js" */
/** @import { Scope } from "./scope.js" */

/**
 * One measure of the samples, such as their count.
 * @typedef {object} Sums
 * @property {Float64Array} own By node.
 * @property {Float64Array} total By node, with all that lies within it.
 * @property {Float64Array} functionOwn
 * @property {Float64Array} functionInclusive
 */

/** @typedef {{count: number, ms: number}} Share */

export class Tally {
  /**
   * @param {Run} run
   * @param {Scope} scope
   */
  constructor(run, scope) {
    this.run = run;
    this.scope = scope;
    this.parts = run.parts.filter((part) => scope.hasThread[part.thread] && scope.hasTimeOf(part));
    this.counts = this.#sums(() => 1);
    this.total = this.counts.total[ROOT];
    const hasMs = scope.frameMsASample.some((cost, thread) => cost > 0 && scope.hasThread[thread]);
    /** Milliseconds a frame, if they are known. */
    this.ms = hasMs ? this.#sums((thread) => scope.frameMsASample[thread]) : null;
    /** By node, the part of its own samples that wait. */
    this.waiting = this.#byNode([Kind.WAITING], () => 1);
  }

  /**
   * The functions that call one, and those that it calls, each with the samples that have that call in their stack.
   * @param {number} fn
   */
  neighbours(fn) {
    const { counted, shape } = this.run;
    const callers = new Calls(this);
    const callees = new Calls(this);
    for (let node = 1; node < counted.length; node++) {
      const caller = counted[shape.parent[node]];
      if ((counted[node] !== fn && caller !== fn) || !this.counts.total[node] || !this.run.isCall(node)) continue;
      if (counted[node] === fn && caller >= 0) callers.add(caller, node);
      if (caller === fn) callees.add(counted[node], node);
    }
    return { callers: callers.shares, callees: callees.shares };
  }

  /** @param {(thread: number) => number} worth What one sample adds. */
  #sums(worth) {
    const { counted, isOutermost, functionCount } = this.run;
    const own = this.#byNode([Kind.WORKING, Kind.WAITING, Kind.PERHAPS_WAITING], worth);
    const total = this.#withCallees(own);
    const returns = this.run.data.isFlat ? this.#withCallees(this.#byNode([Kind.RETURNS], worth)) : null;
    const functionOwn = new Float64Array(functionCount);
    const functionInclusive = new Float64Array(functionCount);
    for (let node = 1; node < counted.length; node++) {
      functionOwn[counted[node]] += own[node];
      if (isOutermost[node]) functionInclusive[counted[node]] += total[node] + (returns?.[node] ?? 0);
    }
    return { own, total, functionOwn, functionInclusive };
  }

  /**
   * @param {number[]} kinds
   * @param {(thread: number) => number} worth
   */
  #byNode(kinds, worth) {
    const { rowNode, rowCount, counted } = this.run;
    const sums = new Float64Array(counted.length);
    for (const { thread, kind, first, end } of this.parts) {
      if (!kinds.includes(kind)) continue;
      const each = worth(thread);
      for (let row = first; row < end; row++) sums[rowNode[row]] += rowCount[row] * each;
    }
    return sums;
  }

  /** @param {Float64Array} own */
  #withCallees(own) {
    const { parent } = this.run.shape;
    const totals = own.slice();
    for (let node = totals.length - 1; node > ROOT; node--) totals[parent[node]] += totals[node];
    return totals;
  }
}

/** Calls to or from one function, by the function at their other end. Under recursion a sample counts once. */
class Calls {
  /** @type {Map<number, Share>} */
  shares = new Map();
  /** @type {Map<number, number>} */
  #coveredUntil = new Map();
  #tally;

  /** @param {Tally} tally */
  constructor(tally) {
    this.#tally = tally;
  }

  /**
   * @param {number} other
   * @param {number} node The called end. Nodes come in their order.
   */
  add(other, node) {
    if (node < (this.#coveredUntil.get(other) ?? 0)) return;
    const { run, counts, ms } = this.#tally;
    const share = this.shares.get(other) ?? { count: 0, ms: 0 };
    this.shares.set(other, { count: share.count + counts.total[node], ms: share.ms + (ms?.total[node] ?? 0) });
    this.#coveredUntil.set(other, run.shape.end[node]);
  }
}
