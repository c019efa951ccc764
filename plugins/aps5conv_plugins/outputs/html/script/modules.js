// The table of modules, and how each was named.
import { fixed } from "../../flamegraph/script/numbers.js";
import { byId, element, swatch } from "./dom.js";
import { memo } from "./memo.js";
import { Table } from "./table.js";
import { SIDES } from "./view.js";

/** @import { Module, RunData } from "./data.js" */
/** @import { Update } from "./main.js" */
/** @import { Column } from "./table.js" */

const SOUND = ["verified", "given"];
const IN_DOUBT = ["weak", "unverified", "no module"];

/** @returns {Update} */
export function moduleTable() {
  const table = new Table(byId("module-table"));

  /**
   * @param {RunData} run
   * @param {RunData | undefined} later
   */
  function show(run, later) {
    const runs = later ? [run, later] : [run];
    const modules = runs.flatMap((each, side) => each.modules.map((module) => ({ ...module, side: SIDES[side] })));

    const known = /** @type {const} */ ([
      ["inclusive", "Inclusive"],
      ["named", "Named"],
    ]).filter(([key]) => modules.some((module) => module[key] !== null));

    /** @type {(key: "own" | "inclusive" | "named", heading: string, className: string) => Column} */
    const share = (key, heading, className) => ({
      key,
      heading,
      className,
      value: (row) => modules[row][key] ?? 0,
      content: (row) => (modules[row][key] === null ? "" : `${fixed(modules[row][key], 1)}%`),
    });
    /** @type {(key: "name" | "side" | "status" | "next", heading: string, className: string) => Column} */
    const text = (key, heading, className) => {
      const value = (/** @type {number} */ row) => modules[row][key];
      return { key, heading, className: `text ${className}`, value, content: value };
    };

    const hasAdvice = modules.some(({ next }) => next);
    /** @type {Column[]} */
    const columns = [
      { ...share("own", "Self", ""), bar: (row) => modules[row].own / 100 },
      ...known.map(([key, heading]) => share(key, heading, "optional")),
      { ...text("name", "Module", "module-name"), content: (row) => name(modules[row]) },
      ...(later ? [text("side", "Side", "side")] : []),
      { ...text("status", "Status", hasAdvice ? "status" : "status prose"), content: (row) => status(modules[row]) },
    ];
    if (hasAdvice) columns.push(text("next", "What would name more of it", "prose advice"));
    byId("modules").hidden = modules.length === 0;
    table.show(columns, Array.from(modules.keys()));
  }

  const showIfChanged = memo(show);
  return ({ tallies }) => showIfChanged(tallies[0].run.data, tallies[1]?.run.data);
}

/** @param {Module} module */
function name(module) {
  return element("span", "name", swatch(module.colour), element("bdi", "", module.name));
}

/** @param {Module} module */
function status(module) {
  let grade = "missing";
  if (SOUND.includes(module.status)) grade = "sound";
  if (IN_DOUBT.includes(module.status)) grade = "in-doubt";
  const badge = element("span", `badge ${grade}`, module.status);
  return element("span", "", badge, element("span", "note optional", module.sources && ` ${module.sources}`));
}
