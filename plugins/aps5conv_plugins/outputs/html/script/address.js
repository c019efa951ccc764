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

const RETRY_MS = 500;
let retry = 0;

/** @returns {Choices} */
export function readAddress() {
  clearTimeout(retry);
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.keys(DEFAULTS).map((key) => [key, given.get(key) ?? ""]);
  return Object.fromEntries(entries);
}

/**
 * Browsers limit how often the address may change, and a key that is held down gets there in seconds. Safari and
 * Firefox then throw, and Chromium does nothing. So a change that did not take is made again.
 * @param {Choices} choices
 * @param {boolean} isPassing
 */
export function writeAddress(choices, isPassing) {
  const hash = `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
  const isWritten = () => hash === (location.hash || "#");
  clearTimeout(retry);
  if (isWritten()) return;
  try {
    if (isPassing) history.replaceState(null, "", hash);
    else history.pushState(null, "", hash);
  } catch (error) {
    if (!(error instanceof DOMException && error.name === "SecurityError")) throw error;
  }
  if (!isWritten()) retry = setTimeout(() => writeAddress(choices, isPassing), RETRY_MS);
}
