// Starts the page. The choices make a view, every part draws the view, and a part's only say is to change the choices.
import { readAddress, writeAddress } from "./address.js";
import { chosenFunction } from "./chosen.js";
import { codeView } from "./code.js";
import { loadData } from "./data.js";
import { byId } from "./dom.js";
import { functionTable } from "./functions.js";
import { Graph } from "./graph.js";
import { header } from "./header.js";
import { hotLines } from "./lines.js";
import { moduleTable } from "./modules.js";
import { threadTable } from "./threads.js";
import { timelines } from "./timeline.js";
import { PREFERS_DARK, toolbar } from "./toolbar.js";
import { Views } from "./view.js";

/** @import { Choose } from "./address.js" */
/** @import { Data } from "./data.js" */
/** @import { View } from "./view.js" */

/**
 * What every part of the page is given.
 * @typedef {object} Page
 * @property {Data} data
 * @property {Choose} choose
 * @property {(fn: number) => string} keyOf The choice that stands for a function.
 */

/** @typedef {(view: View) => void} Update */

/** @param {Data} data */
function start(data) {
  const views = new Views(data);
  let choices = readAddress();
  /** @type {Page} */
  const page = {
    data,
    keyOf: (fn) => views.keyOf(fn),
    choose(changes, { isPassing = false } = {}) {
      choices = { ...choices, ...changes };
      draw();
      writeAddress(choices, isPassing);
    },
  };
  const graph = new Graph(page, views.of(choices));
  /** @type {Update[]} */
  const parts = [
    toolbar(page, graph),
    header(page),
    timelines(page, views.wholes),
    functionTable(page),
    chosenFunction(page),
    hotLines(page),
    codeView(page),
    threadTable(page),
    moduleTable(),
    (view) => graph.update(view),
  ];

  function draw() {
    const view = views.of(choices);
    for (const update of parts) update(view);
  }

  window.addEventListener("popstate", () => {
    choices = readAddress();
    draw();
  });
  PREFERS_DARK.addEventListener("change", draw);
  document.body.classList.add("ready");
  draw();
}

loadData()
  .then(start)
  .catch((error) => {
    byId("problem").textContent = `The page cannot be drawn (${error}). It needs a whole file and a browser of 2023.`;
    throw error;
  });
