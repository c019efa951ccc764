// Making elements. Text only ever goes in as text, and the page's policy refuses any markup from a script.
import { wholeLabel } from "../../flamegraph/script/labels.js";

/** @import { Data } from "./data.js" */
/** @typedef {Node | string} Content */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} content
 */
export function element(tag, className, ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...content);
  return made;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {Content[]} content
 */
export function button(className, action, ...content) {
  const made = element("button", className, ...content);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/**
 * Fills a group with buttons of which one is pressed.
 * @param {HTMLElement} group
 * @param {Record<string, string>} labels By the value that each stands for.
 * @param {(value: string) => void} choose
 * @returns {(value: string) => void} Shows which one is pressed.
 */
export function segments(group, labels, choose) {
  const values = Object.keys(labels);
  const buttons = values.map((value) => button("", () => choose(value), labels[value]));
  group.replaceChildren(...buttons);
  return (pressed) => {
    for (const [index, each] of buttons.entries()) each.setAttribute("aria-pressed", `${values[index] === pressed}`);
  };
}

/**
 * @param {string} colour Any CSS colour.
 * @param {string} [className]
 */
export function swatch(colour, className = "") {
  const made = element("span", `swatch ${className}`);
  made.style.backgroundColor = colour;
  return made;
}

/**
 * A function's colour, short name and module, with its whole spelling as a tooltip.
 * @param {Data} data
 * @param {number} fn
 */
export function functionName({ functions, palette, modules }, fn) {
  const label = wholeLabel(functions.label[fn]);
  const name = element("span", "name", swatch(palette[functions.colour[fn]]), element("bdi", "", label));
  const module = modules[functions.module[fn]];
  if (module && !label.startsWith(module)) name.append(element("bdi", "module", module));
  name.title = functions.spelling[fn];
  return name;
}

/**
 * Gives a cell a bar behind its text.
 * @param {HTMLElement} cell
 * @param {number} share From 0 to 1.
 */
export function addBar(cell, share) {
  cell.classList.add("bar");
  cell.style.setProperty("--share", `${100 * Math.min(1, share)}%`);
}
