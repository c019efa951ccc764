// Fitting a label into its box. labels.py marks where one may be cut, and fits them for a viewer without scripts.

const SCOPE_END = "\t";
const PADDING_PIXELS = 8;
const FEWEST_CHARACTERS = 2;

/** Below this width a box has no label. */
export const NARROW_PIXELS = 18;

/** @param {string} label */
export function wholeLabel(label) {
  return label.replaceAll(SCOPE_END, "");
}

/**
 * A label that is too long loses its outer scopes first, and then its end, for an ellipsis.
 * @param {string} label
 * @param {number} pixels The box's width.
 * @param {CanvasText} ruler A canvas that has the label's font.
 */
export function fit(label, pixels, ruler) {
  if (pixels < NARROW_PIXELS) return "";
  const fits = (/** @type {string} */ text) => ruler.measureText(text).width <= pixels - PADDING_PIXELS;
  const parts = label.split(SCOPE_END);
  for (let first = 0; first < parts.length; first++) {
    const text = parts.slice(first).join("");
    if (fits(text)) return text;
  }
  const characters = Array.from(parts[parts.length - 1]);
  const cutTo = (/** @type {number} */ length) => `${characters.slice(0, length).join("")}…`;
  let fitting = 0;
  let tooLong = characters.length;
  while (tooLong - fitting > 1) {
    const middle = Math.floor((fitting + tooLong) / 2);
    if (fits(cutTo(middle))) fitting = middle;
    else tooLong = middle;
  }
  return fitting < FEWEST_CHARACTERS ? "" : cutTo(fitting);
}
