// The flame graph: choosing, zooming, walking and searching. paint.js draws it.
import { matchedCount, matchedShare, nextMatch } from "../../flamegraph/script/search.js";
import { childrenOf, isWithin, ROOT } from "../../flamegraph/script/tree.js";
import { walk } from "../../flamegraph/script/walk.js";
import { byId, element, swatch } from "./dom.js";
import { memo } from "./memo.js";
import { paint, ROW_PIXELS } from "./paint.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Page } from "./main.js" */
/** @import { Picture } from "./pictures.js" */
/** @import { View } from "./view.js" */

const FEWEST_ROWS = 3;
const MOST_ROWS = 22;
const CALLER_ROWS_IN_SIGHT = 3;
const HINT = "Click a box to choose its function, and again to zoom.";

export class Graph {
  #page;
  #view;
  #frame = byId("graph");
  #canvas = /** @type {HTMLCanvasElement} */ (this.#frame.querySelector("canvas"));
  #zoom = ROOT;
  /** The box that was last chosen or walked to, or -1. */
  #cursor = -1;
  #painting = 0;
  #paintedWidth = 0;
  #showPicture = memo(showFrameAndLegend);

  /**
   * @param {Page} page
   * @param {View} view
   */
  constructor(page, view) {
    this.#page = page;
    this.#view = view;
    this.#canvas.addEventListener("click", (event) => this.#click(this.#nodeAt(event)));
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", hideTooltip);
    this.#frame.addEventListener("keydown", (event) => this.#press(event));
    this.#frame.addEventListener("scroll", () => this.#paintSoon());
    new ResizeObserver(() => {
      if (this.#canvas.clientWidth !== this.#paintedWidth) this.#paint();
    }).observe(this.#frame);
    byId("zoom-out").addEventListener("click", () => {
      page.choose({ zoom: "" });
      this.#frame.focus();
    });
  }

  /** @param {View} view */
  update(view) {
    const earlier = { picture: this.#view.picture, zoom: this.#zoom };
    const { boxes, tree, counted } = view.picture;
    this.#view = view;
    this.#zoom = this.#zoomOf(view);
    const isOfAnotherTree = tree !== earlier.picture.tree;
    const isCursorChosen = this.#cursor === ROOT || counted[this.#cursor] === view.chosen;
    if (isOfAnotherTree || !boxes.width[this.#cursor] || !isCursorChosen) this.#cursor = -1;

    const scrolls = this.#showPicture(view.picture, this.#zoom);
    if (isOfAnotherTree || this.#zoom !== earlier.zoom) {
      this.#frame.scrollTop = (boxes.depth[this.#zoom] - CALLER_ROWS_IN_SIGHT) * ROW_PIXELS;
    }
    byId("zoom-out").hidden = this.#zoom === ROOT;
    byId("matched").textContent = this.#note();
    const hint = boxes.width[ROOT] ? HINT + (scrolls ? " Scroll for the deeper rows." : "") : "";
    byId("cursor").textContent = this.#cursor < 0 ? hint : this.#describe(this.#cursor).reverse().join(": ");
    this.#paintSoon();
  }

  /** A scroll, a new size and a choice may all fall in one frame. */
  #paintSoon() {
    cancelAnimationFrame(this.#painting);
    this.#painting = requestAnimationFrame(() => this.#paint());
  }

  #paint() {
    this.#paintedWidth = this.#canvas.clientWidth;
    paint(this.#canvas, {
      picture: this.#view.picture,
      labels: this.#page.data.functions.label,
      zoom: this.#zoom,
      cursor: this.#cursor,
      chosen: this.#view.chosen,
      isMatch: this.#matcher(),
      top: this.#frame.scrollTop,
    });
  }

  /** @param {1 | -1} direction */
  goToMatch(direction) {
    const isMatch = this.#matcher();
    const node = isMatch && nextMatch(this.#view.picture.boxes, this.#zoom, isMatch, this.#cursor, direction);
    if (node) this.#moveTo(node, { isPassing: true });
  }

  /**
   * The chosen node, or its nearest caller that has samples in this thread and window.
   * @param {View} view
   */
  #zoomOf({ choices, picture: { boxes } }) {
    let node = /^\d+$/.test(choices.zoom) && Number(choices.zoom) < boxes.end[ROOT] ? Number(choices.zoom) : ROOT;
    while (node !== ROOT && !boxes.width[node]) node = boxes.parent[node];
    return node;
  }

  #matcher() {
    const { matches, picture } = this.#view;
    return matches && ((/** @type {number} */ node) => node !== ROOT && matches[picture.tree.function[node]]);
  }

  #note() {
    const { picture, change, tallies } = this.#view;
    const isMatch = this.#matcher();
    if (isMatch) {
      const count = matchedCount(picture.boxes, this.#zoom, isMatch);
      return `Matched ${matchedShare(picture.boxes, this.#zoom, count, this.#page.data.unit)}`;
    }
    if (!picture.boxes.width[ROOT]) return "There are no samples here";
    if (change) return "Widths are after; the colour is where the change is";
    return tallies[0].run.data.isFlat ? "The capture has no stacks, so each function stands alone" : "";
  }

  /**
   * Its name, and its facts.
   * @param {number} node
   */
  #describe(node) {
    const { tree, facts } = this.#view.picture;
    const name = node === ROOT ? "all" : this.#page.data.functions.spelling[tree.function[node]];
    return [name, tree.inlined[node] ? `${facts(node)}, inlined` : facts(node)];
  }

  /**
   * @param {MouseEvent} event
   * @returns {number | undefined}
   */
  #nodeAt(event) {
    const { boxes } = this.#view.picture;
    const area = this.#canvas.getBoundingClientRect();
    const row = Math.floor((event.clientY - area.top + this.#frame.scrollTop) / ROW_PIXELS);
    const share = (Math.floor(event.clientX - area.left) + 1) / this.#canvas.clientWidth;
    const count = boxes.start[this.#zoom] + share * boxes.width[this.#zoom];
    const covers = (/** @type {number} */ node) => count <= boxes.start[node] + boxes.width[node];
    /** @type {number | undefined} */
    let node = this.#zoom;
    while (boxes.depth[node] > Math.max(0, row)) node = boxes.parent[node];
    while (node !== undefined && boxes.depth[node] < row) node = Array.from(childrenOf(boxes, node)).find(covers);
    return node;
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const node = this.#nodeAt(event);
    this.#canvas.classList.toggle("pointing", node !== undefined);
    if (node === undefined) hideTooltip();
    else showTooltip(event, this.#describe(node));
  }

  /** @param {number | undefined} node */
  #click(node) {
    if (node === undefined) return;
    hideTooltip();
    this.#moveTo(node, { andZoom: node === this.#cursor || node < this.#zoom });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const from = this.#cursor < 0 ? this.#zoom : this.#cursor;
    const walkedTo = walk(this.#view.picture.boxes, this.#zoom, from, event.key);
    if (walkedTo !== undefined) this.#moveTo(walkedTo, { isPassing: true });
    else if (event.key === "Enter") this.#moveTo(from, { andZoom: true });
    else if (event.key === "Escape" && this.#zoom !== ROOT) this.#page.choose({ zoom: "" });
    else return;
    event.preventDefault();
  }

  /**
   * @param {number} node
   * @param {{isPassing?: boolean, andZoom?: boolean}} how
   */
  #moveTo(node, { isPassing, andZoom }) {
    const { boxes, counted } = this.#view.picture;
    this.#cursor = node;
    const y = boxes.depth[node] * ROW_PIXELS;
    const frame = this.#frame;
    frame.scrollTop = Math.min(y, Math.max(frame.scrollTop, y + ROW_PIXELS - frame.clientHeight));
    const chosen = node === ROOT ? {} : { function: this.#page.keyOf(counted[node]) };
    const zoom = andZoom ? { zoom: node === ROOT ? "" : `${node}` } : {};
    this.#page.choose({ ...chosen, ...zoom }, { isPassing });
  }
}

/**
 * The frame's height is the whole tree's, so that what lies below it stays in place.
 * @param {Picture} picture
 * @param {number} zoom
 * @returns {boolean} Whether there are more rows than the frame shows.
 */
function showFrameAndLegend({ boxes, legend }, zoom) {
  let deepest = 0;
  let deepestShown = 0;
  for (let node = 0; node < boxes.depth.length; node++) {
    deepest = Math.max(deepest, boxes.depth[node]);
    if (boxes.width[node] && isWithin(boxes, node, zoom)) deepestShown = Math.max(deepestShown, boxes.depth[node]);
  }
  const rows = Math.min(MOST_ROWS, Math.max(FEWEST_ROWS, deepest + 1));
  byId("graph").style.setProperty("--height", `${rows * ROW_PIXELS}px`);
  byId("graph-rows").style.height = `${Math.max(rows, deepestShown + 1) * ROW_PIXELS}px`;
  const keys = legend.map(({ label, colour, mark }) => element("li", "", swatch(colour, mark), label));
  byId("graph-legend").replaceChildren(...keys);
  return deepestShown >= rows;
}
