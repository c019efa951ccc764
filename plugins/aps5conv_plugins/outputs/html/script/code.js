// The chosen function's counts beside its source lines or its instructions. In a diff, each side has its own.
import { wholeLabel } from "../../flamegraph/script/labels.js";
import { cell, fixed } from "../../flamegraph/script/numbers.js";
import { byId, element, segments } from "./dom.js";
import { memo } from "./memo.js";
import { SIDES } from "./view.js";

/** @import { Data, Disassembly, Line, Listing, SourcePart } from "./data.js" */
/** @import { Content } from "./dom.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { Tally } from "./tally.js" */

/** @type {WeakMap<Line, HTMLElement>} The row that was last drawn for it. */
const rowOf = new WeakMap();

/**
 * @param {Page} page
 * @returns {Update}
 */
export function codeView({ data, choose }) {
  const labels = { source: "Source", instructions: "Instructions" };
  const hasCode = data.runs.some(
    ({ code }) =>
      code.listings.some((each) => each.parts.length) || code.disassemblies.some((each) => each.instructions.length),
  );
  const showKind = segments(byId("code-views"), labels, (code) => choose({ code }, { isPassing: true }));

  /**
   * @param {Tally[]} tallies
   * @param {number} fn
   * @param {string} wanted
   */
  function show(tallies, fn, wanted) {
    byId("code").hidden = fn < 0 || !hasCode;
    if (fn < 0) return;
    const listings = tallies.map(({ run: { data } }) => data.code.listings[data.code.listingOf[fn]]);
    const hasLines = listings.some((listing) => listing?.parts.length);
    const usual = hasLines ? "source" : "instructions";
    const kind = Object.hasOwn(labels, wanted) ? wanted : usual;
    showKind(kind);
    byId("code-views").hidden = !listings.some(Boolean);
    const name = wholeLabel(data.functions.label[fn]);
    const isWhole = tallies[0].scope.isWhole;
    byId("code-note").textContent = isWhole ? name : `${name}, in the whole run and all its threads`;

    const panes = tallies.map((tally, side) => {
      const pane = element("div", "listing", ...contents(data, tally, fn, listings[side], kind));
      pane.tabIndex = 0;
      const heading = element("h3", "", `${SIDES[side]}: ${tally.run.data.title}`);
      return element("div", "", ...(tallies.length > 1 ? [heading] : []), pane);
    });
    byId("listings").replaceChildren(...panes);
    requestAnimationFrame(() => byId("listings").querySelectorAll(".listing").forEach(revealHottest));
  }

  const showIfChanged = memo(show);
  return ({ tallies, chosen, choices }) => showIfChanged(tallies, chosen, choices.code);
}

/**
 * @param {Data} data
 * @param {Tally} tally
 * @param {number} fn
 * @param {Listing | undefined} listing
 * @param {string} kind
 * @returns {Content[]}
 */
function contents(data, tally, fn, listing, kind) {
  if (!listing) return [note(tally.run.counted.includes(fn) ? tally.run.data.code.whyNone : "It has no samples here.")];
  const code = kind === "source" ? source(data, tally, listing) : instructions(data, tally, listing);
  if (!listing.leftOut) return code;
  return [note(`Without ${listing.leftOut} of the functions that this row joins. --function chooses them.`), ...code];
}

/** @param {string} text */
function note(text) {
  return element("p", "note", text);
}

/**
 * @param {Data} data
 * @param {Tally} tally
 * @param {Listing} listing
 */
function source(data, tally, { parts }) {
  if (!parts.length) return [note(tally.run.data.code.whyNoLines)];
  const lines = parts.flatMap((part) => part.lines);
  const rows = new Rows(data, tally, lines);
  for (const part of parts) addLines(rows, part);
  const lacksText = !data.holdsSource && parts.every((part) => !part.remark);
  return lacksText ? [rows.table(), note("--source DIR puts the text of these lines on the page.")] : [rows.table()];
}

/**
 * @param {Data} data
 * @param {Tally} tally
 * @param {Listing} listing
 */
function instructions(data, tally, listing) {
  const disassemblies = withoutRepeats(listing.disassemblies.map((index) => tally.run.data.code.disassemblies[index]));
  const counted = disassemblies.flatMap((each) => each.instructions);
  const rows = new Rows(data, tally, counted);
  const remarks = new Set(disassemblies.map((each) => each.remark).filter(Boolean));
  const notes = Array.from(remarks, (remark) => note(`Not decoded: ${remark}.`));
  const neighbours = disassemblies.reduce((sum, each) => sum + each.neighbours, 0);
  if (neighbours) notes.push(note(`With ${neighbours} more addresses near it, in no known function.`));
  for (const each of disassemblies) {
    if (disassemblies.length > 1 && each.instructions.length) rows.addHeading(element("bdi", "name", each.function));
    addInstructions(rows, each);
  }
  return counted.length ? [...notes, rows.table()] : notes;
}

/**
 * Where one of a row's functions is inlined in another, both have those instructions. They stay with the host.
 * @param {Disassembly[]} disassemblies
 */
function withoutRepeats(disassemblies) {
  const shown = new Set();
  for (const { build, instructions } of disassemblies) {
    for (const { rva, host } of instructions) if (!host) shown.add(`${build} ${rva}`);
  }
  return disassemblies.map((each) => {
    const instructions = each.instructions.filter(({ rva, host }) => !host || !shown.has(`${each.build} ${rva}`));
    for (const { rva } of instructions) shown.add(`${each.build} ${rva}`);
    return { ...each, instructions };
  });
}

/**
 * @param {Rows} rows
 * @param {SourcePart} part
 */
function addLines(rows, part) {
  const file = [part.isInlined && "inlined", part.file || "no file", part.remark].filter(Boolean).join(", ");
  const name = element("bdi", "name", part.function);
  rows.addHeading(name, " ", element("span", "note", file));
  part.lines.forEach((line, index) => {
    if (index && line.text !== null && line.number > part.lines[index - 1].number + 1) rows.addGap();
    const text = line.text ?? element("span", "note", `${part.file}:${line.number || "?"}`);
    rowOf.set(line, rows.add(line, `${line.number || "?"}`, [text]));
  });
}

/**
 * @param {Rows} rows
 * @param {Disassembly} disassembly
 */
function addInstructions(rows, { instructions, remark }) {
  const targets = new Set(instructions.map(({ target }) => target));
  instructions.forEach((each, index) => {
    const previous = instructions[index - 1];
    if (each.text && each.host !== (previous?.host ?? "")) {
      rows.addHeading(each.host ? `inlined in ${each.host}` : "its own copy");
    } else if (previous && previous.end !== each.rva && !remark) {
      rows.addGap();
    }
    const text = [each.text, element("span", "target", each.targetName && ` <${each.targetName}>`)];
    const place = each.inlined ? `${each.place} (${each.inlined})` : each.place;
    rows.add(each, targets.has(each.rva) ? `› ${each.rva}` : each.rva, text, place);
  });
}

/** @param {Element} pane */
function revealHottest(pane) {
  const hottest = pane.querySelector(".hottest");
  if (hottest instanceof HTMLElement) centre(pane, hottest);
}

/**
 * Takes the reader to one of the lines that are shown.
 * @param {Line} line
 */
export function goToLine(line) {
  const row = rowOf.get(line);
  const pane = row?.closest(".listing");
  if (!row || !pane) return;
  centre(pane, row);
  byId("code").scrollIntoView({ block: "nearest" });
  row.tabIndex = -1;
  row.focus();
}

/**
 * @param {Element} pane
 * @param {HTMLElement} row
 */
function centre(pane, row) {
  pane.scrollTop = row.offsetTop - pane.clientHeight / 2;
}

/** A listing's table. It has milliseconds if a sample is worth the same in every thread. */
class Rows {
  #body = element("tbody", "");
  #data;
  #own;
  #hasInclusive;
  #msASample;
  /** @type {{row: HTMLElement, own: number} | undefined} */
  #hottest;

  /**
   * @param {Data} data
   * @param {Tally} tally
   * @param {{own: number, inclusive: number}[]} counted The rows to come.
   */
  constructor(data, { run }, counted) {
    this.#data = data;
    this.#own = counted.reduce((sum, { own }) => sum + own, 0);
    this.#hasInclusive = run.data.hasInclusive && counted.some(({ own, inclusive }) => own !== inclusive);
    const costs = new Set(run.data.threads.map((thread) => thread.frameMsASample));
    this.#msASample = costs.size === 1 ? run.data.threads[0].frameMsASample : null;
  }

  /**
   * @param {{own: number, inclusive: number}} counts
   * @param {string} where
   * @param {Content[]} text
   * @param {string} place
   */
  add({ own, inclusive }, where, text, place = "") {
    const count = (/** @type {number} */ value) => (value ? cell(value, this.#data.unit) : "");
    const row = element("tr", own ? "sampled" : "", element("td", "", count(own)));
    if (this.#msASample) row.append(element("td", "optional", own ? fixed(own * this.#msASample, 2) : ""));
    if (this.#hasInclusive) row.append(element("td", "optional", count(inclusive)));
    row.append(element("td", "where", where), element("td", "text", ...text), element("td", "text place", place));
    row.style.setProperty("--heat", `${own / (this.#own || 1)}`);
    if (own > (this.#hottest?.own ?? 0)) this.#hottest = { row, own };
    return this.#body.appendChild(row);
  }

  /** @param {Content[]} content */
  addHeading(...content) {
    this.#addAcross("part", content);
  }

  addGap() {
    this.#addAcross("gap", ["⋯"]);
  }

  table() {
    this.#hottest?.row.classList.add("hottest");
    const head = element("tr", "", element("th", "", "Self"));
    if (this.#msASample) head.append(element("th", "optional", "ms/frame"));
    if (this.#hasInclusive) head.append(element("th", "optional", "Inclusive"));
    head.appendChild(element("td", "")).colSpan = 3;
    return element("table", "", element("thead", "", head), this.#body);
  }

  /**
   * @param {string} className
   * @param {Content[]} content
   */
  #addAcross(className, content) {
    const across = element("td", "text", ...content);
    across.colSpan = 6;
    this.#body.append(element("tr", className, across));
  }
}
