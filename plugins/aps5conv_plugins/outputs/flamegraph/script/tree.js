// The shape of a flame graph. Nodes are numbered depth first, from left to right, and node 0 is the root.

/**
 * @typedef {object} Shape
 * @property {ArrayLike<number>} depth
 * @property {Int32Array} parent The root's is -1.
 * @property {Int32Array} end The first node after those that lie within this one.
 */

/**
 * @typedef {object} Sizes
 * @property {ArrayLike<number>} start The count to its left.
 * @property {ArrayLike<number>} width Its count. A node of no width is not drawn.
 * @property {ArrayLike<number>} real The same, without the room that a diff makes for paths that are gone.
 */

/** @typedef {Shape & Sizes} Boxes */

export const ROOT = 0;

/**
 * @param {ArrayLike<number>} depth
 * @returns {Shape}
 */
export function shapeOf(depth) {
  const parent = new Int32Array(depth.length);
  const end = new Int32Array(depth.length).fill(depth.length);
  /** @type {number[]} */
  const path = [];
  for (let node = 0; node < depth.length; node++) {
    while (path.length > depth[node]) end[path.pop() ?? ROOT] = node;
    parent[node] = path.at(-1) ?? -1;
    path.push(node);
  }
  return { depth, parent, end };
}

/**
 * Whether a node is `outer` or lies within it.
 * @param {Shape} shape
 * @param {number} node
 * @param {number} outer
 */
export function isWithin(shape, node, outer) {
  return outer <= node && node < shape.end[outer];
}

/**
 * @param {Shape} shape
 * @param {number} node
 */
export function* childrenOf(shape, node) {
  for (let child = node + 1; child < shape.end[node]; child = shape.end[child]) yield child;
}
