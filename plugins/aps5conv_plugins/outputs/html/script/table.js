// A table that sorts by any column, and whose rows are chosen by mouse or keyboard. It draws rows as they are needed.
import { grouped } from "../../flamegraph/script/numbers.js";
import { addBar, button, element } from "./dom.js";

/** @import { Content } from "./dom.js" */

/**
 * A row is a number, such as a function's index, which the columns know how to show.
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {(row: number) => number | string} value What it sorts by: numbers falling, and text rising.
 * @property {(row: number) => Content} content
 * @property {(row: number) => number} [bar]
 * @property {string} [className] `text` is aligned left, `wide` takes the room that is left, `optional` may go.
 */

/**
 * @typedef {object} Actions
 * @property {(row: number, isPassing: boolean) => void} [choose]
 * @property {boolean} [choosesOnWalking] Whether an arrow key chooses the row that it reaches.
 * @property {(order: string) => void} [sort] Without it, the table keeps its order itself.
 */

const ROWS_AT_A_TIME = 24;

export class Table {
  #head = element("tr", "");
  #body = element("tbody", "");
  #more = button("quiet more", () => this.#addRows());
  #frame;
  #actions;
  /** @type {Column[]} */
  #columns = [];
  /** @type {number[]} */
  #rows = [];
  #order = "";
  #chosen = -1;
  /** Asking the frame itself would lay out the whole page. */
  #isScrolled = false;

  /**
   * @param {HTMLElement} frame
   * @param {Actions} actions
   */
  constructor(frame, actions = {}) {
    this.#frame = frame;
    this.#actions = actions;
    frame.classList.add("table");
    frame.append(element("table", actions.choose ? "choosable" : "", element("thead", "", this.#head), this.#body));
    frame.append(this.#more);
    this.#body.addEventListener("click", (event) => this.#choose(rowOf(event), false));
    this.#body.addEventListener("keydown", (event) => this.#press(event));
    frame.addEventListener("scroll", () => {
      this.#isScrolled = frame.scrollTop > 0;
      if (frame.scrollTop + 1.5 * frame.clientHeight > frame.scrollHeight) this.#addRows();
    });
  }

  /**
   * @param {Column[]} columns Without an order, it is sorted by the first.
   * @param {number[]} rows
   * @param {string} order A column's key, after `-` for the reverse.
   */
  show(columns, rows, order = this.#order) {
    const focused = document.activeElement;
    const focusedHeading = Array.from(this.#head.children).findIndex((heading) => heading.contains(focused));
    const focusedRow = Array.from(this.#body.rows).find((row) => row === focused);
    const column = columns.find(({ key }) => key === order.replace(/^-/, "")) ?? columns[0];
    const isReversed = order === `-${column.key}`;
    this.#columns = columns;
    this.#order = order;
    this.#rows = sorted(rows, column, isReversed);
    this.#head.replaceChildren(...columns.map((each) => this.#heading(each, each === column, isReversed)));
    this.#body.replaceChildren();
    this.#addRows();
    if (this.#isScrolled) this.#frame.scrollTop = 0;
    this.#head.children[focusedHeading]?.querySelector("button")?.focus();
    if (focusedRow) {
      const same = Array.from(this.#body.rows).find((row) => row.dataset.row === focusedRow.dataset.row);
      (same ?? this.#body.rows[0])?.focus({ preventScroll: true });
    }
  }

  /**
   * Marks a row, and brings it into sight. One that is not drawn yet is shown after the others.
   * @param {number} chosen
   */
  mark(chosen) {
    if (chosen === this.#chosen) return;
    this.#chosen = chosen;
    this.#body.querySelector(".stray")?.remove();
    this.#markRows();
    requestAnimationFrame(() => this.#reveal());
  }

  get hasRows() {
    return this.#rows.length > 0;
  }

  focus() {
    this.#body.rows[0].focus({ preventScroll: true });
  }

  #reveal() {
    const marked = this.#body.querySelector("[aria-current=true]");
    if (!(marked instanceof HTMLElement) || marked.classList.contains("stray")) return;
    const frame = this.#frame;
    const lowest = marked.offsetTop + marked.offsetHeight - frame.clientHeight;
    frame.scrollTop = Math.min(marked.offsetTop - this.#head.offsetHeight, Math.max(frame.scrollTop, lowest));
  }

  /** One row is the table's stop for the Tab key. */
  #markRows() {
    const isFurtherDown = this.#rows.indexOf(this.#chosen) >= this.#body.rows.length;
    if (isFurtherDown) this.#body.append(this.#row(this.#chosen, "stray"));
    const rows = Array.from(this.#body.rows);
    const marked = rows.find((row) => Number(row.dataset.row) === this.#chosen);
    for (const row of rows) {
      row.setAttribute("aria-current", `${row === marked}`);
      if (this.#actions.choose) row.tabIndex = row === (marked ?? rows[0]) ? 0 : -1;
    }
  }

  #addRows() {
    this.#body.querySelector(".stray")?.remove();
    const drawn = this.#body.rows.length;
    this.#body.append(...this.#rows.slice(drawn, drawn + ROWS_AT_A_TIME).map((row) => this.#row(row)));
    const left = this.#rows.length - this.#body.rows.length;
    this.#more.hidden = left === 0;
    this.#more.textContent = `${grouped(left)} more`;
    this.#markRows();
  }

  /**
   * @param {Column} column
   * @param {boolean} isSorted
   * @param {boolean} isReversed
   */
  #heading(column, isSorted, isReversed) {
    const order = isSorted && !isReversed ? `-${column.key}` : column.key;
    const sort = this.#actions.sort ?? (() => this.show(this.#columns, this.#rows, order));
    const heading = element(
      "th",
      column.className ?? "",
      button("", () => sort(order), column.heading),
    );
    heading.scope = "col";
    const isText = Boolean(column.className?.includes("text"));
    if (isSorted) heading.setAttribute("aria-sort", isText === isReversed ? "descending" : "ascending");
    return heading;
  }

  /**
   * @param {number} row
   * @param {string} className
   */
  #row(row, className = "") {
    const made = element("tr", className);
    made.dataset.row = `${row}`;
    for (const column of this.#columns) {
      const cell = made.appendChild(element("td", column.className ?? "", column.content(row)));
      if (column.bar) addBar(cell, column.bar(row));
    }
    return made;
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const row = rowOf(event);
    if (event.key === "Enter" || event.key === " ") {
      this.#choose(row, false);
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      const place = (row?.sectionRowIndex ?? 0) + (event.key === "ArrowDown" ? 1 : -1);
      if (place >= this.#body.rows.length - 1 && !row?.classList.contains("stray")) this.#addRows();
      const next = this.#body.rows[place];
      next?.focus();
      if (this.#actions.choosesOnWalking) this.#choose(next, true);
    } else {
      return;
    }
    event.preventDefault();
  }

  /**
   * @param {HTMLTableRowElement | null | undefined} row
   * @param {boolean} isPassing
   */
  #choose(row, isPassing) {
    if (row) this.#actions.choose?.(Number(row.dataset.row), isPassing);
  }
}

/** @param {Event} event */
function rowOf(event) {
  return /** @type {Element} */ (event.target).closest("tr");
}

/**
 * Equal rows keep their order.
 * @param {number[]} rows
 * @param {Column} column
 * @param {boolean} isReversed
 */
function sorted(rows, column, isReversed) {
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));
  const isText = typeof keyed[0]?.value === "string";
  const sign = isText === isReversed ? -1 : 1;
  keyed.sort((one, other) => (one.value === other.value ? 0 : sign * (one.value < other.value ? -1 : 1)));
  return keyed.map(({ row }) => row);
}
