// The timeline, on which a drag or the arrow keys choose a window. A diff has one for each side.
import { wholeLabel } from "../../flamegraph/script/labels.js";
import { amount, fixed, percent } from "../../flamegraph/script/numbers.js";
import { byId, element, swatch } from "./dom.js";
import { memo } from "./memo.js";
import { meanFrameMs, spanText, windowBetween } from "./scope.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { along, axis, frameTrack, hitchTrack, sampleTrack, sliceCounts } from "./tracks.js";
import { SIDES } from "./view.js";

/** @import { Timeline } from "./data.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { Window } from "./scope.js" */
/** @import { Tally } from "./tally.js" */
/** @import { SliceCounts } from "./tracks.js" */

/**
 * @param {Page} page
 * @param {Tally[]} wholes Each run with all its samples, for the side that is not shown.
 * @returns {Update}
 */
export function timelines(page, wholes) {
  const { data } = page;
  const known = data.runs.flatMap(({ timeline }) => timeline ?? []);
  const longestMs = Math.max(0, ...known.flatMap(({ longestFrames }) => longestFrames.map(([, , ms]) => ms)));
  const strips = data.runs.map(({ timeline }, side) => timeline && new Strip(page, timeline, side, longestMs));
  byId("time").hidden = known.length === 0;
  const hasWaits = wholes.some(({ waiting }) => waiting.some((count) => count > 0));
  const how = data.change ? "Drag to see one side in a window" : "Drag to choose a window";
  byId("time-note").textContent = [how, ...new Set(known.map(({ fineness }) => fineness))].join("; ");

  return ({ tallies, chosen, change }) => {
    strips.forEach((strip, side) => {
      const shown = tallies.find(({ run }) => run === wholes[side].run);
      strip?.update(shown ?? wholes[side], chosen, Boolean(shown), !change && Boolean(shown));
    });
    const key = (/** @type {string} */ label, /** @type {string} */ colour) => element("li", "", swatch(colour), label);
    const keys = longestMs ? [key("longest frame", "var(--frames)"), key("mean frame", "var(--ink)")] : [];
    if (chosen >= 0) keys.push(key(`in ${wholeLabel(data.functions.label[chosen])}`, "var(--accent)"));
    keys.push(key("elsewhere", "var(--samples)"));
    if (hasWaits) keys.push(key("waiting", "var(--waiting)"));
    byId("time-legend").replaceChildren(...keys);
  };
}

class Strip {
  #page;
  #timeline;
  #side;
  #area = element("div", "strip");
  #samples = element("div", "");
  #veil = element("div", "veil");
  /** @type {SliceCounts[]} */
  #counts = [];
  /** @type {Window | null} */
  #window = null;
  /** The slice at which the window was begun, and which stays while the other end moves. */
  #anchor = 0;
  #isDragging = false;
  #isCurrent = false;
  #drawSamples = memo((/** @type {Tally} */ tally, /** @type {number} */ fn) => {
    this.#counts = sliceCounts(tally, this.#timeline, fn);
    this.#samples.replaceChildren(sampleTrack(this.#timeline, this.#counts, this.#page.data.unit));
  });

  /**
   * @param {Page} page
   * @param {Timeline} timeline
   * @param {number} side
   * @param {number} longestMs
   */
  constructor(page, timeline, side, longestMs) {
    this.#page = page;
    this.#timeline = timeline;
    this.#side = side;
    const area = this.#area;
    if (timeline.longestFrames.length) area.append(frameTrack(timeline, longestMs));
    if (timeline.hasHitches) area.append(hitchTrack(timeline));
    area.append(this.#samples, axis(timeline), this.#veil);
    area.tabIndex = 0;
    area.setAttribute("role", "application");
    area.setAttribute("aria-label", "Timeline. The arrow keys move the window, Shift widens it and Escape clears it.");
    const heading = page.data.change ? [element("h3", "", `${SIDES[side]}: ${page.data.runs[side].title}`)] : [];
    byId("timelines").append(element("div", "", ...heading, area));

    area.addEventListener("pointerdown", (event) => this.#beginDrag(event));
    area.addEventListener("pointermove", (event) => this.#move(event));
    area.addEventListener("pointerup", (event) => this.#endDrag(event));
    area.addEventListener("pointercancel", () => this.#cancelDrag());
    area.addEventListener("pointerleave", hideTooltip);
    area.addEventListener("keydown", (event) => this.#press(event));
  }

  /**
   * @param {Tally} tally
   * @param {number} fn
   * @param {boolean} isShown Whether the rest of the page has this run's samples.
   * @param {boolean} isCurrent Whether it has those alone.
   */
  update(tally, fn, isShown, isCurrent) {
    this.#isCurrent = isCurrent;
    this.#window = tally.scope.window;
    this.#area.classList.toggle("other", !isShown);
    this.#drawSamples(tally, fn);
    this.#showWindow(this.#window);
  }

  /** @param {Window | null} window */
  #showWindow(window) {
    this.#veil.hidden = !window;
    if (!window) return;
    const { slices } = this.#timeline;
    const left = along(this.#timeline, slices[window.first].start);
    this.#veil.style.left = `${100 * left}%`;
    this.#veil.style.width = `${100 * (along(this.#timeline, slices[window.last].end) - left)}%`;
  }

  /**
   * The slice under the pointer, or the nearest.
   * @param {PointerEvent} event
   */
  #sliceAt(event) {
    const { left, width } = this.#area.getBoundingClientRect();
    const { start, end, slices } = this.#timeline;
    const seconds = start + ((event.clientX - left) / width) * (end - start);
    const distances = slices.map((slice) => Math.max(0, slice.start - seconds, seconds - slice.end));
    return distances.indexOf(distances.reduce((least, distance) => Math.min(least, distance)));
  }

  /** @param {PointerEvent} event */
  #beginDrag(event) {
    if (event.button !== 0) return;
    this.#isDragging = true;
    this.#anchor = this.#sliceAt(event);
    this.#area.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const slice = this.#sliceAt(event);
    const anchor = this.#isDragging ? this.#anchor : slice;
    const window = { first: Math.min(anchor, slice), last: Math.max(anchor, slice) };
    if (this.#isDragging) this.#showWindow(window);
    showTooltip(event, this.#describe(window));
  }

  /**
   * A click on the one slice that is chosen shows the whole run again.
   * @param {PointerEvent} event
   */
  #endDrag(event) {
    if (!this.#isDragging) return;
    this.#isDragging = false;
    const slice = this.#sliceAt(event);
    const isSame = slice === this.#anchor && this.#window?.first === slice && this.#window.last === slice;
    this.#choose(isSame ? "" : windowBetween(this.#anchor, slice), false);
  }

  #cancelDrag() {
    this.#isDragging = false;
    this.#showWindow(this.#window);
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const window = this.#window;
    if (event.key === "Escape" && window) {
      this.#choose("", false);
    } else if ((event.key === "ArrowLeft" || event.key === "ArrowRight") && !event.altKey && !event.metaKey) {
      this.#choose(this.#stepped(event.key === "ArrowLeft" ? -1 : 1, event.shiftKey), Boolean(window));
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * The window one slice further; or with its free end alone moved.
   * @param {1 | -1} step
   * @param {boolean} movesOneEnd
   */
  #stepped(step, movesOneEnd) {
    const final = this.#timeline.slices.length - 1;
    if (!this.#window) return step > 0 ? windowBetween(0, 0) : windowBetween(final, final);
    const { first, last } = this.#window;
    if (!movesOneEnd) {
      const fits = first + step >= 0 && last + step <= final;
      return fits ? windowBetween(first + step, last + step) : windowBetween(first, last);
    }
    if (this.#anchor !== last) this.#anchor = first;
    const free = this.#anchor === first ? last : first;
    return windowBetween(this.#anchor, Math.min(final, Math.max(0, free + step)));
  }

  /**
   * @param {string} window
   * @param {boolean} isPassing
   */
  #choose(window, isPassing) {
    const toThisSide = { side: SIDES[this.#side], thread: "", zoom: "", sort: "" };
    this.#page.choose(this.#isCurrent ? { window } : { ...toThisSide, window }, { isPassing });
  }

  /** @param {Window} window */
  #describe({ first, last }) {
    const slices = this.#timeline.slices.slice(first, last + 1);
    const counts = this.#counts.slice(first, last + 1);
    const total = counts.reduce((sum, each) => sum + each.total, 0);
    const chosen = counts.reduce((sum, each) => sum + each.chosen, 0);
    const lines = [`${spanText(slices)} ${slices.length === 1 ? slices[0].label : ""}`];
    const frameMs = slices.some((slice) => slice.frames) && meanFrameMs(this.#timeline, slices);
    if (frameMs) lines.push(`${fixed(frameMs, 1)} ms a frame`);
    const where = this.#page.data.runs[this.#side].isFlat ? "the chosen function itself" : "the chosen function";
    return [...lines, `${amount(total, this.#page.data.unit)}, ${percent(chosen, total)} in ${where}`];
  }
}
