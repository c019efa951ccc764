// Numbers, digit for digit as the text outputs write them. `cell` and `amount` are those of model/unit.py.

/**
 * @typedef {object} Unit
 * @property {string} name `samples`, `nanoseconds`, `bytes`, or a file's own word.
 * @property {string} label The name, and perhaps what was measured: `bytes of inuse_space`.
 * @property {number} decimals A count is its weight times ten to this power.
 */

const TIMES = [
  { size: 1e9, symbol: "s", digits: 2 },
  { size: 1e6, symbol: "ms", digits: 1 },
  { size: 1e3, symbol: "us", digits: 1 },
];
const SIZES = [
  { size: 2 ** 40, symbol: "TiB" },
  { size: 2 ** 30, symbol: "GiB" },
  { size: 2 ** 20, symbol: "MiB" },
  { size: 2 ** 10, symbol: "KiB" },
];
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 15 });

/**
 * Python rounds an exact half to the even digit, where `toFixed` rounds it up.
 * @param {number} value
 * @param {number} digits
 */
export function fixed(value, digits) {
  const isExactHalf = Math.abs(value * 2 ** (digits + 1)) % 2 === 1;
  const scale = 10 ** digits;
  return (isExactHalf ? (2 * Math.round((value * scale) / 2)) / scale : value).toFixed(digits);
}

/**
 * @param {number} value
 * @param {number} digits
 */
export function signed(value, digits) {
  return `${value < 0 ? "-" : "+"}${fixed(Math.abs(value), digits)}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${fixed(whole ? (100 * part) / whole : 0, 1)}%`;
}

/** @param {number} value */
export function grouped(value) {
  return GROUPED.format(value);
}

/** @param {number} ms */
export function duration(ms) {
  return ms >= 1000 ? `${fixed(ms / 1000, 2)} s` : `${fixed(ms, 1)} ms`;
}

/**
 * A count for a table's column.
 * @param {number} count
 * @param {Unit} unit
 */
export function cell(count, unit) {
  const value = count / 10 ** unit.decimals;
  if (unit.name === "nanoseconds") {
    const step = TIMES.find(({ size }) => value >= size);
    return step ? `${fixed(value / step.size, step.digits)} ${step.symbol}` : `${value} ns`;
  }
  if (unit.name === "bytes") {
    const step = SIZES.find(({ size }) => value >= size);
    return step ? `${Number(fixed(value / step.size, 2))} ${step.symbol}` : `${value} B`;
  }
  return grouped(value);
}

/**
 * A count for a sentence.
 * @param {number} count
 * @param {Unit} unit
 */
export function amount(count, unit) {
  const hasSymbol = unit.name === "nanoseconds" || unit.name === "bytes";
  return cell(count, unit) + (hasSymbol ? unit.label.slice(unit.name.length) : ` ${unit.label}`);
}
