// The user's choices, which live in the address after `#`. An empty text is the default of each.

const DEFAULTS = {
  /** In a diff, `before` or `after`. The default is the change. */
  side: "",
  /** A thread's label, or a process's. */
  thread: "",
  /** The first and last slice of time, as `3-9`. */
  window: "",
  /** Its spelling. */
  function: "",
  /** A node of the side's graph. */
  zoom: "",
  search: "",
  /** A column of the table of functions, after `-` for the reverse of its usual order. */
  sort: "",
  /** `source` or `instructions`. */
  code: "",
  /** `light` or `dark`. The default is the system's. */
  theme: "",
};

/** @typedef {typeof DEFAULTS} Choices */

/**
 * Changes some of the choices. A passing change, such as one key of many, is no step for the Back button.
 * @typedef {(changes: Partial<Choices>, options?: {isPassing?: boolean}) => void} Choose
 */

/** @returns {Choices} */
export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(DEFAULTS).map((key) => [key, given.get(key) ?? ""]);
  return Object.fromEntries(entries);
}

/**
 * @param {Choices} choices
 * @param {boolean} isPassing
 */
export function writeAddress(choices, isPassing) {
  const hash = `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
  if (hash === (location.hash || "#")) return;
  if (isPassing) history.replaceState(null, "", hash);
  else history.pushState(null, "", hash);
}
