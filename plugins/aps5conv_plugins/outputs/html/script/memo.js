// Doing work only when what it depends on has changed, which is what keeps a click quick.

/**
 * A function that repeats its last result for as long as its arguments stay the same.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} work
 * @returns {(...values: Arguments) => Result}
 */
export function memo(work) {
  /** @type {{values: Arguments, result: Result} | undefined} */
  let last;
  return (...values) => {
    if (!last || last.values.some((value, index) => value !== values[index])) {
      last = { values, result: work(...values) };
    }
    return last.result;
  };
}
