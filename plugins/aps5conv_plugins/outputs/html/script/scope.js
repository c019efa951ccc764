// Which of a run's samples are shown: some threads, in a window of time.

/** @import { RunData, Slice, Thread, Timeline } from "./data.js" */
/** @import { Part } from "./run.js" */

/** @typedef {{first: number, last: number}} Window Slices, with both ends. */

const LEAST_COVER = 0.8;

export class Scope {
  /**
   * A choice that does not fit this run, as from an address that was edited, chooses all.
   * @param {RunData} run
   * @param {string} thread
   * @param {string} window
   */
  constructor(run, thread, window) {
    const isChosen = run.threads.map(({ label, process }) => [label, allOf(process)].includes(thread));
    this.thread = isChosen.includes(true) ? thread : "";
    this.hasThread = this.thread ? isChosen : isChosen.fill(true);
    this.window = parseWindow(window, run.timeline);
    /** @type {Slice[]} */
    this.slices = [];
    /** @type {number | null} The window's mean frame. */
    this.frameMs = null;
    this.intervalMs = run.intervalMs;
    /** By thread, what one of its samples adds to the mean frame, or 0 if that is not known. */
    this.frameMsASample = this.#costsInAll(run);
    if (this.window && run.timeline) this.#narrow(run, run.timeline, this.window);
  }

  get isWhole() {
    return !this.thread && !this.window;
  }

  /** @param {Part} part */
  hasTimeOf({ slice }) {
    return !this.window || (this.window.first <= slice && slice <= this.window.last);
  }

  /**
   * As `--thread` has it: the mean is over the runs that have a chosen thread.
   * @param {RunData} run
   */
  #costsInAll({ threads }) {
    const runs = new Set(threads.map(({ run }) => run));
    const chosenRuns = new Set(threads.filter((_, index) => this.hasThread[index]).map(({ run }) => run));
    return threads.map(({ frameMsASample }) => (frameMsASample ?? 0) * (runs.size / chosenRuns.size));
  }

  /**
   * As `--window` has it: a thread's share of its sampler's ticks is that share of the window's own mean frame.
   * @param {RunData} run
   * @param {Timeline} timeline
   * @param {Window} window
   */
  #narrow({ threads }, timeline, window) {
    this.slices = timeline.slices.slice(window.first, window.last + 1);
    this.frameMs = frameOfWindow(timeline, this.slices);
    const ticks = ticksIn(threads, window, this.slices);
    const frameMs = timeline.runs === 1 ? this.frameMs : null;
    this.frameMsASample = threads.map(({ frameMsASample }, index) =>
      frameMsASample && frameMs && ticks[index] ? frameMs / ticks[index] : 0,
    );
    const mostTicks = ticks.reduce((most, each) => Math.max(most, each), 0);
    if (timeline.hasAMeasuredInterval && mostTicks) this.intervalMs = (1000 * secondsOf(this.slices)) / mostTicks;
  }
}

/**
 * The choice of all the threads of a process. Its main thread may have the process's own label.
 * @param {string} process
 */
export function allOf(process) {
  return `All of ${process}`;
}

/**
 * By thread, how often its sampler ran in a window.
 * @param {Thread[]} threads
 * @param {Window} window
 * @param {Slice[]} slices
 */
function ticksIn(threads, { first, last }, slices) {
  const captured = threads.map((thread) => sum(thread.captured.slice(first, last + 1)));
  /** @type {Map<string, number>} */
  const busiestOf = new Map();
  for (const [index, { source }] of threads.entries()) {
    busiestOf.set(source, Math.max(busiestOf.get(source) ?? 0, captured[index]));
  }
  return threads.map(({ source, ticksASecond, recordedWithin }, index) => {
    if (!ticksASecond) return busiestOf.get(source) ?? 0;
    return Math.max(Math.round(secondsOf(slices, recordedWithin) * ticksASecond), captured[index]);
  });
}

/**
 * @param {Slice[]} slices
 * @param {[number, number] | null} [within]
 */
function secondsOf(slices, within) {
  const [earliest, latest] = within ?? [-Infinity, Infinity];
  return Math.min(slices[slices.length - 1].end, latest) - Math.max(slices[0].start, earliest);
}

/**
 * The mean frame, unless the frames are too few to stand for the window, as during a loading screen.
 * @param {Timeline} timeline
 * @param {Slice[]} slices
 */
function frameOfWindow(timeline, slices) {
  const cover = sum(slices.map((slice) => slice.frameSeconds)) / secondsOf(slices);
  return timeline.isContinuous && cover < LEAST_COVER ? timeline.givenFrameMs : meanFrameMs(timeline, slices);
}

/**
 * @param {Timeline} timeline
 * @param {Slice[]} slices
 */
export function meanFrameMs(timeline, slices) {
  const frames = sum(slices.map((slice) => slice.frames));
  return frames ? (1000 * sum(slices.map((slice) => slice.frameSeconds))) / frames : timeline.givenFrameMs;
}

/**
 * The choice of the window between two slices, in either order.
 * @param {number} one
 * @param {number} other
 */
export function windowBetween(one, other) {
  return `${Math.min(one, other)}-${Math.max(one, other)}`;
}

/**
 * The choice of the narrowest window that holds a stretch of time.
 * @param {Timeline} timeline
 * @param {number} start
 * @param {number | null} end
 */
export function windowAround({ slices }, start, end) {
  const first = slices.findLastIndex((slice) => slice.start <= start);
  const last = slices.findLastIndex((slice) => end === null || slice.start < end);
  return windowBetween(Math.max(0, first), Math.max(0, first, last));
}

/**
 * Such as `16.0 to 18.5 s`, with the digits that these slices need.
 * @param {Slice[]} slices
 */
export function spanText(slices) {
  const longest = slices.reduce((most, { start, end }) => Math.max(most, end - start), 0) || 1;
  const digits = Math.min(6, Math.max(1, Math.ceil(-Math.log10(longest) - 1e-6)));
  return `${slices[0].start.toFixed(digits)} to ${slices[slices.length - 1].end.toFixed(digits)} s`;
}

/** @param {number[]} numbers */
export function sum(numbers) {
  return numbers.reduce((total, number) => total + number, 0);
}

/**
 * @param {string} text
 * @param {Timeline | null} timeline
 * @returns {Window | null}
 */
function parseWindow(text, timeline) {
  const [first, last] = /^\d+-\d+$/.test(text) ? text.split("-").map(Number) : [0, -1];
  return timeline && first <= last && last < timeline.slices.length ? { first, last } : null;
}
