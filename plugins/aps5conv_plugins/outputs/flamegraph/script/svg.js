// Brings the SVG to life. Names are read from the boxes and written back as text, never as markup.
import { fit, NARROW_PIXELS } from "./labels.js";
import { matchedCount, matchedShare, matching, nextMatch } from "./search.js";
import { isWithin, ROOT, shapeOf } from "./tree.js";
import { walk } from "./walk.js";

const [layer, matched, reset, status] = ["boxes", "matched", "reset", "status"].map(
  (id) => /** @type {SVGGraphicsElement} */ (document.querySelector(`#${id}`)),
);
const search = /** @type {HTMLInputElement} */ (document.querySelector("#search"));
const hint = status.textContent;
const unit = JSON.parse(layer.dataset.unit ?? "");
const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
const { fontSize, fontFamily } = getComputedStyle(document.documentElement);
ruler.font = `${fontSize} ${fontFamily}`;

const elements = /** @type {SVGSVGElement[]} */ (Array.from(layer.children));
const drawn = elements.map(read);
const rowHeight = Number(elements[ROOT].getAttribute("height"));
const boxes = {
  ...shapeOf(drawn.map(({ y }) => (y - drawn[ROOT].y) / rowHeight)),
  start: drawn.map(({ start }) => start),
  width: drawn.map(({ width }) => width),
  real: drawn.map(({ real }) => real),
};
const names = drawn.map(({ name }) => name);

let zoom = ROOT;
let cursor = ROOT;
let matches = matching("", names);

/** @param {SVGSVGElement} element */
function read(element) {
  const text = /** @type {Element} */ (element.lastElementChild);
  const [name, facts] = (element.firstElementChild?.textContent ?? "").split("\n");
  const [start, width] = (element.dataset.span ?? "").split(" ").map(Number);
  const label = element.dataset.label ?? text.textContent;
  const real = Number(element.dataset.real ?? width);
  return { text, name, facts, label, start, width, real, y: Number(element.getAttribute("y")) };
}

/** @param {Event} event */
function nodeAt(event) {
  return elements.indexOf(/** @type {SVGSVGElement} */ (/** @type {Element} */ (event.target).parentNode));
}

/** @param {number} node */
function isMatch(node) {
  return node !== ROOT && matches[node];
}

/** @param {number} target */
function zoomTo(target) {
  zoom = target;
  const whole = boxes.width[zoom] || 1;
  const pixels = layer.ownerSVGElement?.width.baseVal.value ?? 0;
  elements.forEach((element, node) => {
    const isCaller = node !== zoom && isWithin(boxes, zoom, node);
    const isShown = isCaller || isWithin(boxes, node, zoom);
    element.classList.toggle("hidden", !isShown);
    if (!isShown) return;
    const left = isCaller ? 0 : (boxes.start[node] - boxes.start[zoom]) / whole;
    const share = isCaller ? 1 : boxes.width[node] / whole;
    element.classList.toggle("caller", isCaller);
    element.classList.toggle("narrow", share * pixels < NARROW_PIXELS);
    element.setAttribute("x", `${100 * left}%`);
    element.setAttribute("width", `${100 * share}%`);
    drawn[node].text.textContent = fit(drawn[node].label, share * pixels, ruler);
  });
  reset.classList.toggle("hidden", zoom === ROOT);
  showMatched();
}

function showMatched() {
  const share = matchedShare(boxes, zoom, matchedCount(boxes, zoom, isMatch), unit);
  const atLeast = layer.dataset.least === "1" ? "" : "at least ";
  matched.textContent = search.value ? `Matched ${atLeast}${share}` : "";
}

function highlight() {
  matches = matching(search.value, names);
  for (const [node, element] of elements.entries()) element.classList.toggle("match", isMatch(node));
  showMatched();
}

/** @param {number} node */
function describe(node) {
  status.textContent = `${drawn[node].facts}: ${drawn[node].name}`;
}

/** @param {number} node */
function moveCursor(node) {
  elements[cursor].classList.remove("cursor");
  cursor = node;
  elements[cursor].classList.add("cursor");
  elements[cursor].scrollIntoView({ block: "nearest" });
  describe(cursor);
}

function startAgain() {
  search.value = "";
  search.blur();
  highlight();
  zoomTo(ROOT);
  elements[cursor].classList.remove("cursor");
  cursor = ROOT;
  status.textContent = hint;
}

/**
 * @param {KeyboardEvent} event
 * @returns {boolean} Whether the key was ours.
 */
function press(event) {
  const isTyping = event.target === search;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  const walkedTo = isTyping || hasModifier ? undefined : walk(boxes, zoom, cursor, event.key);
  if (walkedTo !== undefined) {
    moveCursor(walkedTo);
  } else if ((event.key === "f" && (event.ctrlKey || event.metaKey)) || (event.key === "/" && !isTyping)) {
    search.focus();
    search.select();
  } else if (event.key === "Escape") {
    startAgain();
  } else if (event.key === "Enter" && isTyping) {
    moveCursor(nextMatch(boxes, zoom, isMatch, cursor, event.shiftKey ? -1 : 1) ?? cursor);
  } else if (event.key === "ArrowDown" && isTyping) {
    search.blur();
    moveCursor(cursor);
  } else if (event.key === "Enter") {
    zoomTo(cursor);
  } else {
    return false;
  }
  return true;
}

layer.addEventListener("click", (event) => {
  search.blur();
  moveCursor(nodeAt(event));
  zoomTo(cursor);
});
layer.addEventListener("mouseover", (event) => describe(nodeAt(event)));
layer.addEventListener("mouseleave", () => {
  status.textContent = hint;
});
reset.addEventListener("click", () => zoomTo(ROOT));
search.addEventListener("input", highlight);
document.addEventListener("keydown", (event) => {
  if (press(event)) event.preventDefault();
});
window.addEventListener("resize", () => zoomTo(zoom));
document.documentElement.classList.add("live");
zoomTo(ROOT);
