// Draws a timeline's tracks: the length of the frames, and what was sampled. Both stretch to any width.
import { cell, grouped } from "../../flamegraph/script/numbers.js";
import { element } from "./dom.js";
import { Kind } from "./run.js";
import { meanFrameMs } from "./scope.js";

/** @import { Unit } from "../../flamegraph/script/numbers.js" */
/** @import { Timeline } from "./data.js" */
/** @import { Tally } from "./tally.js" */

/** @typedef {{total: number, waiting: number, chosen: number}} SliceCounts */
/** @typedef {[start: number, end: number, height: number]} Bar */

const SVG = "http://www.w3.org/2000/svg";
const WIDTH = 1000;
const HEIGHT = 100;
const NARROWEST_BAR = 4;
const MOST_TICKS = 8;

/**
 * For each slice, the chosen threads' samples: all, the waiting ones, and those with the function in their stack.
 * @param {Tally} tally
 * @param {Timeline} timeline
 * @param {number} fn
 * @returns {SliceCounts[]}
 */
export function sliceCounts({ run, scope }, timeline, fn) {
  const hasFunction = new Uint8Array(run.counted.length);
  for (let node = 1; node < hasFunction.length; node++) {
    if (run.counted[node] === fn || hasFunction[run.shape.parent[node]]) hasFunction[node] = 1;
  }
  const counts = timeline.slices.map(() => ({ total: 0, waiting: 0, chosen: 0 }));
  for (const { thread, slice, kind, first, end, total } of run.parts) {
    if (slice < 0 || kind === Kind.RETURNS || !scope.hasThread[thread]) continue;
    let chosen = 0;
    for (let row = first; row < end; row++) if (hasFunction[run.rowNode[row]]) chosen += run.rowCount[row];
    counts[slice].total += total;
    counts[slice].chosen += chosen;
    if (kind === Kind.WAITING) counts[slice].waiting += total - chosen;
  }
  return counts;
}

/**
 * How far along the timeline a time is, from 0 to 1.
 * @param {Timeline} timeline
 * @param {number} seconds
 */
export function along({ start, end }, seconds) {
  return (seconds - start) / (end - start || 1);
}

/**
 * Heights are square roots, or one long hitch would flatten all the other frames.
 * @param {Timeline} timeline
 * @param {number} longestMs The top of the scale.
 */
export function frameTrack(timeline, longestMs) {
  const height = (/** @type {number} */ ms) => Math.sqrt(ms / longestMs);
  /** @type {Bar[]} */
  const frames = timeline.longestFrames.map(([start, end, ms]) => [start, end, height(ms)]);
  const withFrames = timeline.slices.filter((slice) => slice.frames);
  const means = withFrames.map((slice, index) => {
    const y = HEIGHT * (1 - height(meanFrameMs(timeline, [slice]) ?? 0));
    return `${index ? "L" : "M"}${WIDTH * along(timeline, slice.start)} ${y}H${WIDTH * along(timeline, slice.end)}`;
  });
  const label = `frames, up to ${grouped(Math.round(longestMs))} ms on a square-root scale`;
  return track(label, { frames: bars(timeline, frames, 1, 0), mean: means.join("") });
}

/** @param {Timeline} timeline */
export function hitchTrack(timeline) {
  /** @type {Bar[]} */
  const hitches = timeline.slices.map(({ start, end }) => [start, end, 1000 * (end - start)]);
  const longest = highestOf(hitches);
  const label = `hitches, up to ${grouped(Math.round(longest))} ms`;
  return track(label, { frames: bars(timeline, hitches, longest || 1, NARROWEST_BAR) });
}

/**
 * Slices differ in length, so their heights are counts a second. Hitches are as high as their counts.
 * @param {Timeline} timeline
 * @param {SliceCounts[]} counts
 * @param {Unit} unit
 */
export function sampleTrack(timeline, counts, unit) {
  const { slices, isContinuous } = timeline;
  /** @type {(count: (counts: SliceCounts) => number) => Bar[]} */
  const layer = (count) =>
    slices.map(({ start, end }, index) => [start, end, count(counts[index]) / ((isContinuous && end - start) || 1)]);
  const all = layer(({ total }) => total);
  const highest = highestOf(all);
  const narrowest = isContinuous ? 0 : NARROWEST_BAR;
  const path = (/** @type {Bar[]} */ each) => bars(timeline, each, highest || 1, narrowest);
  return track(`${unit.name}, up to ${cell(Math.ceil(highest), unit)}${isContinuous ? " a second" : ""}`, {
    waiting: path(all),
    working: path(layer(({ total, waiting }) => total - waiting)),
    chosen: path(layer(({ chosen }) => chosen)),
  });
}

/** @param {Timeline} timeline */
export function axis(timeline) {
  const least = (timeline.end - timeline.start || 1) / MOST_TICKS;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5].map((factor) => factor * power).find((each) => each >= least) ?? 10 * power;
  const made = element("div", "axis");
  for (let tick = Math.ceil(timeline.start / step); along(timeline, tick * step) < 0.95; tick++) {
    const label = made.appendChild(element("span", "", `${grouped(Number((tick * step).toPrecision(12)))} s`));
    label.style.left = `${100 * along(timeline, tick * step)}%`;
  }
  return made;
}

/** @param {Bar[]} all */
function highestOf(all) {
  return all.reduce((most, [, , height]) => Math.max(most, height), 0);
}

/**
 * @param {Timeline} timeline
 * @param {Bar[]} all
 * @param {number} highest
 * @param {number} narrowest
 */
function bars(timeline, all, highest, narrowest) {
  const outlines = all.map(([start, end, height]) => {
    const left = WIDTH * along(timeline, start);
    const width = Math.max(narrowest, WIDTH * along(timeline, end) - left);
    return `M${Math.min(left, WIDTH - width)} ${HEIGHT}v${(-HEIGHT * height) / highest}h${width}V${HEIGHT}z`;
  });
  return outlines.join("");
}

/**
 * @param {string} label
 * @param {Record<string, string>} paths By their class, the hindmost first.
 */
function track(label, paths) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${WIDTH} ${HEIGHT}`);
  svg.setAttribute("preserveAspectRatio", "none");
  for (const [className, outline] of Object.entries(paths)) {
    const path = svg.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", className);
    path.setAttribute("d", outline);
  }
  return element("div", "track", element("p", "note", label), svg);
}
