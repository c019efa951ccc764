// Searching a flame graph.
import { amount, percent } from "./numbers.js";
import { isWithin, ROOT } from "./tree.js";

/** @import { Boxes } from "./tree.js" */
/** @import { Unit } from "./numbers.js" */

/**
 * For each name, whether the pattern matches it. Case is ignored, and an empty pattern matches nothing.
 *
 * A pattern is a regular expression, unless it is no valid one or is pasted from a name: as an expression,
 * `submit(int)` would not match itself.
 * @param {string} pattern
 * @param {string[]} names
 */
export function matching(pattern, names) {
  if (!pattern) return names.map(() => false);
  const lowered = pattern.toLowerCase();
  const literally = names.map((name) => name.toLowerCase().includes(lowered));
  let expression;
  try {
    expression = new RegExp(pattern, "i");
  } catch {
    return literally;
  }
  const isPasted = expression.exec(pattern)?.[0] !== pattern && literally.includes(true);
  return isPasted ? literally : names.map((name) => expression.test(name));
}

/**
 * The count of the matches within the zoom. A match within another adds nothing.
 * @param {Boxes} boxes
 * @param {number} zoom
 * @param {(node: number) => boolean} isMatch
 */
export function matchedCount(boxes, zoom, isMatch) {
  let count = 0;
  let node = zoom;
  while (node < boxes.end[zoom]) {
    if (node !== ROOT && isMatch(node)) {
      count += boxes.real[node];
      node = boxes.end[node];
    } else {
      node++;
    }
  }
  return count;
}

/**
 * Such as `20.0% of what is shown (20 samples)`.
 * @param {Boxes} boxes
 * @param {number} zoom
 * @param {number} count
 * @param {Unit} unit
 */
export function matchedShare(boxes, zoom, count, unit) {
  return `${percent(count, boxes.real[zoom])}${zoom === ROOT ? "" : " of what is shown"} (${amount(count, unit)})`;
}

/**
 * The match within the zoom that comes after the cursor, or before it. The first follows the last.
 * @param {Boxes} boxes
 * @param {number} zoom
 * @param {(node: number) => boolean} isMatch
 * @param {number} cursor
 * @param {1 | -1} direction
 * @returns {number | undefined}
 */
export function nextMatch(boxes, zoom, isMatch, cursor, direction) {
  const size = boxes.end[zoom] - zoom;
  const from = isWithin(boxes, cursor, zoom) ? cursor - zoom : 0;
  for (let steps = 1; steps <= size; steps++) {
    const node = zoom + ((from + size + direction * steps) % size);
    if (node !== ROOT && boxes.width[node] > 0 && isMatch(node)) return node;
  }
  return undefined;
}
