// From the user's choices to what they stand for. Each part stays the same object until its choices change.
import { matching } from "../../flamegraph/script/search.js";
import { memo } from "./memo.js";
import { changePicture, runPicture } from "./pictures.js";
import { Run } from "./run.js";
import { Scope } from "./scope.js";
import { Tally } from "./tally.js";

/** @import { Choices } from "./address.js" */
/** @import { ChangeData, Data } from "./data.js" */
/** @import { Picture } from "./pictures.js" */

/**
 * @typedef {object} View
 * @property {Choices} choices
 * @property {ChangeData | null} change Set while a diff shows the change, and not one side.
 * @property {Tally[]} tallies The side that is shown, or for the change both.
 * @property {Picture} picture
 * @property {number} chosen A function, or -1.
 * @property {boolean[] | null} matches By function, if there is a search.
 */

export const SIDES = ["before", "after"];

export class Views {
  #data;
  #keys;
  #matches;
  #side;

  /** @param {Data} data */
  constructor(data) {
    this.#data = data;
    const functionCount = data.functions.spelling.length;
    /** Each run with all its samples. */
    this.wholes = data.runs.map((run) => new Tally(new Run(run, functionCount), new Scope(run, "", "")));
    this.#keys = distinct(data.functions.spelling);
    this.#matches = memo((/** @type {string} */ text) => (text ? matching(text, data.functions.spelling) : null));
    this.#side = memo(this.#workOutSide.bind(this));
  }

  /**
   * @param {Choices} choices
   * @returns {View}
   */
  of(choices) {
    const side = this.#side(choices.side, choices.thread, choices.window);
    const named = choices.function ? this.#keys.indexOf(choices.function) : -1;
    const chosen = named >= 0 ? named : (this.#data.change ?? this.#data.runs[0]).summary.firstChoice;
    return { choices, ...side, chosen, matches: this.#matches(choices.search) };
  }

  /**
   * What the address calls a function.
   * @param {number} fn
   */
  keyOf(fn) {
    return this.#keys[fn] ?? "";
  }

  /**
   * @param {string} side
   * @param {string} thread
   * @param {string} window
   */
  #workOutSide(side, thread, window) {
    const data = this.#data;
    if (data.change && !SIDES.includes(side)) {
      return { change: data.change, tallies: this.wholes, picture: changePicture(data, data.change) };
    }
    const whole = this.wholes[data.change ? SIDES.indexOf(side) : 0];
    const scope = new Scope(whole.run.data, thread, window);
    const tally = scope.isWhole ? whole : new Tally(whole.run, scope);
    return { change: null, tallies: [tally], picture: runPicture(data, tally) };
  }
}

/**
 * Two static functions may be spelled alike. The later ones get a number, after a character that no name has.
 * @param {string[]} spellings
 */
function distinct(spellings) {
  /** @type {Map<string, number>} */
  const uses = new Map();
  return spellings.map((spelling) => {
    const use = (uses.get(spelling) ?? 0) + 1;
    uses.set(spelling, use);
    return use === 1 ? spelling : `${spelling}\t${use}`;
  });
}
