// The bar that says what is shown, and chooses the side, the thread and the search. The theme is chosen here too.
import { amount, fixed } from "../../flamegraph/script/numbers.js";
import { byId, element, segments } from "./dom.js";
import { memo } from "./memo.js";
import { allOf, spanText } from "./scope.js";

/** @import { Data, RunData } from "./data.js" */
/** @import { Graph } from "./graph.js" */
/** @import { Page, Update } from "./main.js" */
/** @import { View } from "./view.js" */

export const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {Page} page
 * @param {Graph} graph
 * @returns {Update}
 */
export function toolbar(page, graph) {
  const { data, choose } = page;
  const threads = /** @type {HTMLSelectElement} */ (byId("thread"));
  const search = searchBox(page, graph);
  const showSide = segments(byId("sides"), { "": "Change", before: "Before", after: "After" }, (side) =>
    choose({ side, thread: "", window: "", zoom: "", sort: "" }),
  );
  const listThreads = memo((/** @type {RunData} */ run) => threads.replaceChildren(...threadOptions(run)));
  byId("sides").hidden = !data.change;
  threads.addEventListener("change", () => choose({ thread: threads.value }));
  byId("window").addEventListener("click", () => {
    choose({ window: "" });
    // This button is gone now.
    /** @type {HTMLElement} */ (document.querySelector(".strip:not(.other)")).focus({ preventScroll: true });
  });
  byId("theme").addEventListener("click", () => choose({ theme: otherTheme() }, { isPassing: true }));

  return (view) => {
    const { change, choices } = view;
    const { run, scope } = view.tallies[0];
    showSide(change ? "" : choices.side);
    threads.hidden = Boolean(change) || run.data.threads.length < 2;
    listThreads(run.data);
    threads.value = scope.thread;
    byId("window").hidden = !scope.window;
    byId("window").textContent = scope.window ? spanText(scope.slices) : "";
    byId("shown").textContent = whatIsShown(data, view);
    if (search.value !== choices.search) search.value = choices.search;
    const isChosen = choices.theme === "light" || choices.theme === "dark";
    document.documentElement.dataset.theme = isChosen ? choices.theme : PREFERS_DARK.matches ? "dark" : "light";
    byId("theme").textContent = otherTheme() === "dark" ? "Dark" : "Light";
  };
}

function otherTheme() {
  return document.documentElement.dataset.theme === "dark" ? "light" : "dark";
}

/**
 * @param {Page} page
 * @param {Graph} graph
 */
function searchBox({ choose }, graph) {
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  search.addEventListener("input", () => choose({ search: search.value }, { isPassing: true }));
  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter") graph.goToMatch(event.shiftKey ? -1 : 1);
    if (event.key === "ArrowDown") byId("graph").focus();
  });
  document.addEventListener("keydown", (event) => {
    const isTyping = event.target === search;
    // In the search box, Ctrl-F is the browser's own again.
    if (!isTyping && (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey)))) {
      event.preventDefault();
      search.focus();
      search.select();
    } else if (event.key === "Escape" && !event.defaultPrevented && search.value) {
      choose({ search: "" });
    }
  });
  return search;
}

/** @param {RunData} run */
function threadOptions({ threads }) {
  /** @type {Map<string, HTMLOptionElement[]>} */
  const byProcess = new Map(threads.map(({ process }) => [process, []]));
  for (const { label, process } of threads) byProcess.get(process)?.push(new Option(label, label));
  const groups = Array.from(byProcess).flatMap(([process, options]) => {
    if (!process || byProcess.size === 1) return /** @type {HTMLElement[]} */ (options);
    const group = element("optgroup", "", new Option(allOf(process)), ...options);
    group.label = process;
    return [group];
  });
  return [new Option(`All ${threads.length} threads`, ""), ...groups];
}

/**
 * @param {Data} data
 * @param {View} view
 */
function whatIsShown(data, { change, tallies }) {
  const amounts = tallies.map(({ total }) => amount(total, data.unit));
  if (change) return `${amounts[0]} before, ${amounts[1]} after`;
  const { run, scope } = tallies[0];
  const text = data.change ? `${run.data.title}: ${amounts[0]}` : amounts[0];
  return scope.window && scope.frameMs ? `${text}, ${fixed(scope.frameMs, 1)} ms a frame` : text;
}
