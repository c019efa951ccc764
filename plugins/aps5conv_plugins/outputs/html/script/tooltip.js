// The one tooltip, which follows the mouse over the graph and the timeline.
import { byId, element } from "./dom.js";

const GAP_PIXELS = 14;

/**
 * @param {PointerEvent} event
 * @param {string[]} lines The first is a heading.
 */
export function showTooltip(event, lines) {
  if (event.pointerType === "touch") return;
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.map((line) => element("p", "", line)));
  tooltip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const left = Math.min(event.clientX + GAP_PIXELS, clientWidth - tooltip.offsetWidth - GAP_PIXELS);
  const fitsBelow = event.clientY + GAP_PIXELS + tooltip.offsetHeight < clientHeight;
  const top = fitsBelow ? event.clientY + GAP_PIXELS : event.clientY - GAP_PIXELS - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(0, left)}px ${top}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
