"use strict";
// Zoom and search for the flame graph. Names are read from the boxes and written back as text, never as markup.
const CHARACTER_PIXELS = 6.5;
const NARROWEST_LABELLED_PIXELS = 18;
const [layer, search, matched, reset, status] = ["boxes", "search", "matched", "reset", "status"].map((id) =>
  document.getElementById(id),
);
const hint = status.textContent;
// In depth-first order, so a box comes before those that lie within it.
const boxes = Array.from(layer.children, (element) => {
  const [start, samples] = element.dataset.span.split(" ").map(Number);
  const [name, facts] = element.firstChild.textContent.split("\n");
  const label = element.dataset.label ?? element.lastChild.textContent;
  // In a diff, a box is wider than its real samples by the paths within it that are gone.
  const real = Number(element.dataset.real ?? samples);
  const y = Number(element.getAttribute("y"));
  return { element, name, facts, label, start, samples, real, end: start + samples, y };
});
const boxOf = new Map(boxes.map((box) => [box.element, box]));
const root = boxes[0];
const boxAt = (event) => boxOf.get(event.target.closest("svg"));

let zoomed = root;

function fit(label, pixels) {
  while (label.length * CHARACTER_PIXELS > pixels && label.includes("::")) label = label.slice(label.indexOf("::") + 2);
  return label;
}

function zoom(target) {
  if (!target.samples) return;
  zoomed = target;
  const pixelsAPercent = document.documentElement.clientWidth / 100;
  for (const box of boxes) {
    const isCaller = box.y < target.y && box.start <= target.start && target.end <= box.end;
    const isWithin = box.y >= target.y && target.start <= box.start && box.end <= target.end;
    const width = isCaller ? 100 : (100 * box.samples) / target.samples;
    box.element.classList.toggle("hidden", !isCaller && !isWithin);
    box.element.classList.toggle("caller", isCaller);
    if (isCaller || isWithin) {
      box.element.classList.toggle("narrow", width * pixelsAPercent < NARROWEST_LABELLED_PIXELS);
      box.element.lastChild.textContent = fit(box.label, width * pixelsAPercent);
      box.element.setAttribute("x", `${isCaller ? 0 : (100 * (box.start - target.start)) / target.samples}%`);
      box.element.setAttribute("width", `${width}%`);
    }
  }
  reset.classList.toggle("hidden", target === root);
}

// Text pasted from a tooltip, such as `submit(int)`, would not match itself as a regular expression.
function matcher(pattern) {
  const literally = (name) => name.includes(pattern);
  try {
    const expression = new RegExp(pattern);
    const isPasted = !new RegExp(`^(?:${pattern})$`).test(pattern) && boxes.some((box) => literally(box.name));
    return isPasted ? literally : (name) => expression.test(name);
  } catch {
    return literally;
  }
}

function highlight() {
  const matches = search.value ? matcher(search.value) : () => false;
  let samples = 0;
  let countedTo = 0;
  for (const box of boxes) {
    const isMatch = box !== root && matches(box.name);
    box.element.classList.toggle("match", isMatch);
    if (isMatch && box.start >= countedTo) {
      samples += box.real;
      countedTo = box.end;
    }
  }
  const share = ((100 * samples) / (root.real || 1)).toFixed(1);
  const atLeast = layer.dataset.least === "1" ? "" : "at least ";
  matched.textContent = search.value ? `Matched ${atLeast}${share}% (${samples.toLocaleString("en-US")} samples)` : "";
}

layer.addEventListener("click", (event) => zoom(boxAt(event)));
layer.addEventListener("mouseover", (event) => (status.textContent = `${boxAt(event).facts}: ${boxAt(event).name}`));
layer.addEventListener("mouseleave", () => (status.textContent = hint));
reset.addEventListener("click", () => zoom(root));
search.addEventListener("input", highlight);
document.addEventListener("keydown", (event) => {
  if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    search.focus();
    search.select();
  } else if (event.key === "Escape") {
    search.value = "";
    highlight();
    zoom(root);
  }
});
window.addEventListener("resize", () => zoom(zoomed));
document.documentElement.classList.add("live");
zoom(root);
