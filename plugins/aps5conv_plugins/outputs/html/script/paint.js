// Paints the rows of a flame graph that are in sight. The work grows with the pixels, and hardly with the profile.
import { fit, NARROW_PIXELS } from "../../flamegraph/script/labels.js";
import { isWithin, ROOT } from "../../flamegraph/script/tree.js";
import { WAITING } from "./pictures.js";

/** @import { Picture } from "./pictures.js" */

export const ROW_PIXELS = 20;

const BOX_PIXELS = ROW_PIXELS - 1;
const CORNER_PIXELS = 7;
const CALLER_ALPHA = 0.7;
const UNMATCHED_ALPHA = 0.25;
const CHOSEN = "chosen";
const INK_ON_COLOUR = "#1c1c1c";

/**
 * @typedef {object} Scene
 * @property {Picture} picture
 * @property {string[]} labels By function.
 * @property {number} zoom
 * @property {number} cursor A node, or -1.
 * @property {number} chosen A function.
 * @property {((node: number) => boolean) | null} isMatch
 * @property {number} top How many pixels are scrolled out of sight.
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function paint(canvas, scene) {
  const painter = new Painter(canvas, scene);
  const { boxes } = scene.picture;
  const lastRow = (scene.top + painter.height) / ROW_PIXELS;
  for (let node = boxes.parent[scene.zoom]; node >= ROOT; node = boxes.parent[node]) painter.box(node);
  let node = scene.zoom;
  while (node < boxes.end[scene.zoom]) {
    // A box gets the pixels whose right edge it covers, so one that has none has no callee with any.
    const [left, right] = painter.edges(node);
    const isInSight = right > left && boxes.depth[node] < lastRow;
    if (isInSight) painter.box(node);
    node = isInSight ? node + 1 : boxes.end[node];
  }
  if (scene.isMatch) painter.narrowMatches(scene.isMatch);
  if (scene.cursor >= ROOT) painter.cursor(scene.cursor);
}

class Painter {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Scene} scene
   */
  constructor(canvas, scene) {
    this.scene = scene;
    this.boxes = scene.picture.boxes;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(name);
    this.theme = {
      ink: colour("--ink"),
      card: colour("--card"),
      chosen: colour("--accent"),
      waiting: colour("--waiting"),
      unchanged: colour("--unchanged"),
      rose: colour("--rose-fill"),
      fell: colour("--fell-fill"),
    };
    this.font = `12px ${style.fontFamily}`;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(this.height * devicePixelRatio);
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
  }

  /** @param {number} node */
  edges(node) {
    const { start, width } = this.boxes;
    const { zoom } = this.scene;
    if (node <= zoom) return [0, this.width];
    const left = start[node] - start[zoom];
    return [left, left + width[node]].map((count) => Math.floor((count * this.width) / width[zoom]));
  }

  /** @param {number} node */
  box(node) {
    const { pen, scene, theme } = this;
    const y = this.#yOf(node);
    if (y === undefined) return;
    const [x, right] = this.edges(node);
    const width = right - x > 2 ? right - x - 1 : right - x;
    const alpha = this.#alphaOf(node);
    const isChosen = node !== ROOT && scene.picture.tree.function[node] === scene.chosen;
    const fill = isChosen && !scene.picture.isChange ? CHOSEN : scene.picture.fill(node);
    this.#fill(fill, alpha, x, y, width);
    pen.globalAlpha = alpha < CALLER_ALPHA ? 0.55 : 1;
    pen.fillStyle = alpha < CALLER_ALPHA ? theme.ink : this.#inkOn(fill);
    if (width >= NARROW_PIXELS) this.#label(node, x, y, width);
    if (width > 4 && !this.boxes.real[node] && node !== ROOT) this.#outline(x, y, width, theme.ink, 1, [3, 2]);
    // In a diff the colour is the answer, and must stay.
    if (isChosen && scene.picture.isChange) this.#outline(x, y, width, theme.ink, 1.5);
  }

  /**
   * A match that is too narrow for a pixel gets one all the same, or a search could not find a rare function.
   * @param {(node: number) => boolean} isMatch
   */
  narrowMatches(isMatch) {
    const { boxes, scene } = this;
    /** @type {Map<number, number>} */
    const lastInRow = new Map();
    for (let node = scene.zoom; node < boxes.end[scene.zoom]; node++) {
      const y = boxes.width[node] && isMatch(node) ? this.#yOf(node) : undefined;
      if (y === undefined) continue;
      const [left, right] = this.edges(node);
      if (left < right || lastInRow.get(y) === left) continue;
      lastInRow.set(y, left);
      this.#fill(scene.picture.fill(node), 1, left, y, 1);
    }
  }

  /** @param {number} node */
  cursor(node) {
    const { zoom } = this.scene;
    const y = this.#yOf(node);
    if (y === undefined || !(isWithin(this.boxes, node, zoom) || isWithin(this.boxes, zoom, node))) return;
    const [left, right] = this.edges(node);
    this.pen.globalAlpha = 1;
    this.#outline(left, y, Math.max(3, right - left - 1), this.theme.ink, 3);
  }

  /**
   * Undefined for a node whose row is out of sight.
   * @param {number} node
   */
  #yOf(node) {
    const y = this.boxes.depth[node] * ROW_PIXELS - this.scene.top;
    return -ROW_PIXELS < y && y < this.height ? y : undefined;
  }

  /**
   * A module's colour is light in either theme.
   * @param {string | number} fill
   */
  #inkOn(fill) {
    if (fill === CHOSEN) return this.theme.card;
    return typeof fill === "string" && fill !== WAITING ? INK_ON_COLOUR : this.theme.ink;
  }

  /** @param {number} node */
  #alphaOf(node) {
    const { isMatch, zoom } = this.scene;
    if (isMatch) return isMatch(node) ? 1 : UNMATCHED_ALPHA;
    return node < zoom ? CALLER_ALPHA : 1;
  }

  /**
   * @param {string | number} fill
   * @param {number} alpha
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #fill(fill, alpha, x, y, width) {
    const { pen, theme } = this;
    pen.globalAlpha = alpha;
    if (fill === WAITING || fill === CHOSEN) pen.fillStyle = theme[fill];
    else pen.fillStyle = typeof fill === "string" ? fill : theme.unchanged;
    pen.fillRect(x, y, width, BOX_PIXELS);
    if (typeof fill === "string" || !fill) return;
    pen.globalAlpha = alpha * Math.abs(fill);
    pen.fillStyle = fill > 0 ? theme.rose : theme.fell;
    pen.fillRect(x, y, width, BOX_PIXELS);
  }

  /**
   * Inlined code has a slanted label and a marked corner.
   * @param {number} node
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  #label(node, x, y, width) {
    const { pen, scene } = this;
    const { tree } = scene.picture;
    pen.font = tree.inlined[node] ? `italic ${this.font}` : this.font;
    pen.fillText(fit(node === ROOT ? "all" : scene.labels[tree.function[node]], width, pen), x + 5, y + 14);
    if (!tree.inlined[node]) return;
    pen.globalAlpha *= 0.55;
    pen.fill(new Path2D(`M${x} ${y}h${CORNER_PIXELS}L${x} ${y + CORNER_PIXELS}z`));
    pen.globalAlpha /= 0.55;
  }

  /**
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {string} colour
   * @param {number} pixels
   * @param {number[]} dashes
   */
  #outline(x, y, width, colour, pixels, dashes = []) {
    const { pen } = this;
    pen.strokeStyle = colour;
    pen.lineWidth = Math.min(pixels, width / 2);
    pen.setLineDash(dashes);
    pen.strokeRect(x + pen.lineWidth / 2, y + pen.lineWidth / 2, width - pen.lineWidth, BOX_PIXELS - pen.lineWidth);
  }
}
