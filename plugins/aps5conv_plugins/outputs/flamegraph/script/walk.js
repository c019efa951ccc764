// Walking a flame graph with the keyboard.
import { childrenOf, isWithin, ROOT } from "./tree.js";

/** @import { Boxes } from "./tree.js" */

/**
 * Where a key takes the cursor: up to the caller, down to the widest callee, or along its row within the zoom.
 * @param {Boxes} boxes
 * @param {number} zoom
 * @param {number} cursor
 * @param {string} key
 * @returns {number | undefined} The cursor itself at an edge, and undefined for a key that does not walk.
 */
export function walk(boxes, zoom, cursor, key) {
  switch (key) {
    case "ArrowUp":
      return Math.max(ROOT, boxes.parent[cursor]);
    case "ArrowDown":
      return below(boxes, zoom, cursor);
    case "ArrowLeft":
      return beside(boxes, zoom, cursor, -1);
    case "ArrowRight":
      return beside(boxes, zoom, cursor, 1);
    case "Home":
      return zoom;
    default:
      return undefined;
  }
}

/**
 * @param {Boxes} boxes
 * @param {number} zoom
 * @param {number} cursor
 */
function below(boxes, zoom, cursor) {
  let widest = cursor;
  let most = 0;
  for (const child of childrenOf(boxes, cursor)) {
    const isShown = isWithin(boxes, child, zoom) || isWithin(boxes, zoom, child);
    if (isShown && boxes.width[child] > most) {
      widest = child;
      most = boxes.width[child];
    }
  }
  return widest;
}

/**
 * @param {Boxes} boxes
 * @param {number} zoom
 * @param {number} cursor
 * @param {1 | -1} direction
 */
function beside(boxes, zoom, cursor, direction) {
  for (let node = cursor + direction; isWithin(boxes, node, zoom); node += direction) {
    if (boxes.depth[node] === boxes.depth[cursor] && boxes.width[node] > 0) return node;
  }
  return cursor;
}
