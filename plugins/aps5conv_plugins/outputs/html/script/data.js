// What the page holds, as the Python modules beside this folder write it. A function is an index into `functions`.
import { byId } from "./dom.js";

/** @import { Unit } from "../../flamegraph/script/numbers.js" */

/**
 * @typedef {object} Data
 * @property {Unit} unit
 * @property {string} countHeading
 * @property {boolean} holdsSource
 * @property {Functions} functions
 * @property {string[]} modules
 * @property {string[]} palette
 * @property {RunData[]} runs One, or for a diff the earlier and the later.
 * @property {ChangeData | null} change
 */

/**
 * @typedef {object} Functions
 * @property {string[]} spelling
 * @property {string[]} label
 * @property {number[]} module An index into `modules`, or -1.
 * @property {number[]} colour An index into `palette`.
 * @property {Record<number, string>} remark
 * @property {number} unlisted The one that holds samples without a row, and is in no table; or -1.
 */

/**
 * @typedef {object} RunData
 * @property {string} title
 * @property {Summary} summary
 * @property {string[]} remarks
 * @property {string} rowHeading
 * @property {boolean} isFlat
 * @property {boolean} hasInclusive
 * @property {boolean} countsInlined If not, inlined code is only drawn, and counts for the function that holds it.
 * @property {number | null} intervalMs
 * @property {Tree} tree
 * @property {Record<"thread" | "slice" | "kind" | "size" | "step" | "count", number[]>} parts See Breakdown.
 * @property {Thread[]} threads
 * @property {Timeline | null} timeline
 * @property {Module[]} modules
 * @property {Code} code
 */

/** @typedef {Record<"function" | "depth" | "inlined", number[]>} Tree By node. The root's function is -1. */

/**
 * @typedef {object} ChangeData
 * @property {Summary} summary
 * @property {string[]} remarks
 * @property {boolean} isTime Whether its values are milliseconds a frame, and not percentages.
 * @property {boolean} isTested Whether its unit has a noise test.
 * @property {ChangeRow[]} self
 * @property {ChangeRow[]} inclusive
 * @property {number} fullChange The change that is drawn in full colour.
 * @property {Tree} tree
 * @property {Record<"width" | "before" | "after" | "afterCount" | Judged, number[]>} nodes
 */

/** @typedef {"blame" | "inlinedBlame" | "strength" | "isWaiting"} Judged */

/** @typedef {[fn: number, before: number, after: number, isSignificant: boolean]} ChangeRow */

/**
 * @typedef {object} Summary
 * @property {string} headline
 * @property {Figure[]} figures
 * @property {Finding[]} findings
 * @property {string[]} caveats
 * @property {number} firstChoice The function that is chosen until the user chooses one, or -1.
 */

/** @typedef {{label: string, value: string, before?: string, change?: string}} Figure */

/**
 * @typedef {object} Finding
 * @property {string} name
 * @property {string} text
 * @property {string} [amount]
 * @property {number} [direction] 1 for a rise in busy time, and -1 for a fall.
 * @property {number} [function]
 * @property {[number, number | null]} [seconds] From when, and until when unless it lasts to the end.
 */

/**
 * @typedef {object} Thread
 * @property {string} label
 * @property {string} process
 * @property {string} source Which of several merged captures it is from.
 * @property {boolean} neverWaits
 * @property {number} run
 * @property {number | null} ticksASecond
 * @property {[start: number, end: number] | null} recordedWithin Outside these seconds that rate does not hold.
 * @property {number | null} frameMsASample In the whole run.
 * @property {number[]} captured By slice, its count before any filter.
 */

/**
 * @typedef {object} Timeline
 * @property {number} start
 * @property {number} end
 * @property {boolean} isContinuous
 * @property {boolean} hasHitches Whether each slice is one.
 * @property {string} fineness
 * @property {boolean} hasAMeasuredInterval If so, each window has its own.
 * @property {number | null} givenFrameMs
 * @property {number} runs
 * @property {Slice[]} slices
 * @property {[start: number, end: number, ms: number][]} longestFrames
 */

/** @typedef {{start: number, end: number, label: string, frames: number, frameSeconds: number}} Slice */

/**
 * @typedef {object} Module
 * @property {string} name
 * @property {string} colour
 * @property {number} own A percentage, as are the next two.
 * @property {number | null} inclusive
 * @property {number | null} named
 * @property {string} status
 * @property {string} sources
 * @property {string} next
 */

/**
 * @typedef {object} Code
 * @property {Listing[]} listings
 * @property {Record<number, number>} listingOf
 * @property {Disassembly[]} disassemblies
 * @property {string} whyNone
 * @property {string} whyNoLines
 */

/**
 * @typedef {object} Listing
 * @property {SourcePart[]} parts
 * @property {number[]} disassemblies Several where a diff joined functions, such as a function and its cold part.
 * @property {number} leftOut How many of those functions it lacks.
 */

/**
 * @typedef {object} Disassembly
 * @property {string} function
 * @property {number} build The same number for those of one module's file.
 * @property {number} neighbours How many other addresses of no known function it stands for.
 * @property {Instruction[]} instructions
 * @property {string} remark Why the instructions are not decoded.
 */

/** @typedef {{function: string, isInlined: boolean, file: string, remark: string, lines: Line[]}} SourcePart */
/** @typedef {{number: number, own: number, inclusive: number, text: string | null}} Line */
/** @typedef {"rva" | "end" | "text" | "target" | "targetName" | "place" | "inlined" | "host"} InstructionText */
/** @typedef {{own: number, inclusive: number} & Record<InstructionText, string>} Instruction */

/** @returns {Promise<Data>} */
export async function loadData() {
  const characters = atob(byId("data").textContent);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
