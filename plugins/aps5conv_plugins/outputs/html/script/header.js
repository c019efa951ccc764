// The top of the page and its foot: the verdict, the figures, the findings and the remarks.
import { button, byId, element } from "./dom.js";
import { memo } from "./memo.js";
import { windowAround } from "./scope.js";

/** @import { Choices } from "./address.js" */
/** @import { ChangeData, Figure, Finding, RunData } from "./data.js" */
/** @import { Page, Update } from "./main.js" */

/**
 * A diff's verdict stays while one side is shown, so that nothing moves under the hand that chose the side.
 * @param {Page} page
 * @returns {Update}
 */
export function header(page) {
  const { change, runs, holdsSource } = page.data;
  const { summary } = change ?? runs[0];
  byId("holds-source").hidden = !holdsSource;
  byId("headline").replaceChildren(...clauses(summary.headline));
  byId("figures").replaceChildren(...figures(summary.figures));
  byId("findings").replaceChildren(...summary.findings.map((each) => finding(page, each)));
  byId("caveats").replaceChildren(...summary.caveats.map((caveat) => element("li", "", caveat)));

  const showRemarks = memo((/** @type {ChangeData | RunData} */ { remarks }) =>
    byId("remarks").replaceChildren(
      ...remarks.filter((remark) => !summary.caveats.includes(remark)).map((remark) => element("li", "", remark)),
    ),
  );
  return ({ change, tallies }) => showRemarks(change ?? tallies[0].run.data);
}

/** @param {Figure[]} shown */
export function figures(shown) {
  return shown.map(({ label, value, before, change }) => {
    const numbers = element("dd", "", element("b", "", value));
    if (before !== undefined) numbers.prepend(element("span", "before", `${before} → `));
    const figure = element("div", "", element("dt", "", label), numbers);
    if (change) figure.append(element("dd", "note", change));
    return figure;
  });
}

/**
 * A line breaks between them if it can.
 * @param {string} headline
 */
function clauses(headline) {
  return headline.split(/(?<=;) /).flatMap((clause) => [element("span", "", clause), " "]);
}

/**
 * @param {Page} page
 * @param {Finding} found
 */
function finding({ data, choose, keyOf }, found) {
  /** @type {Partial<Choices>} */
  const choices = {};
  const { timeline } = data.runs[0];
  if (found.function !== undefined) choices.function = keyOf(found.function);
  if (found.seconds && timeline) choices.window = windowAround(timeline, ...found.seconds);
  const words = element("span", "", element("bdi", "name", found.name), " ", element("span", "note", found.text));
  const made = button("", () => choose(choices), words);
  if (found.amount) {
    const direction = found.direction ? (found.direction > 0 ? "rose" : "fell") : "";
    made.prepend(element("span", `amount ${direction}`, found.amount));
  }
  return element("li", "", made);
}
