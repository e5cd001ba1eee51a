// Reads typed numbers. Whatever could mean two things is refused.

export class EntryError extends Error {}

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?$/i;
const THOUSANDS = /^[+-]?[1-9]\d{0,2},\d{3}$/;

/** @param {string} typed */
export function readNumber(typed) {
  const text = typed.trim().replace("−", "-");
  if (THOUSANDS.test(text)) {
    const [whole, decimal] = [text.replace(",", ""), text.replace(",", ".")];
    throw new EntryError(`This could be ${whole} or ${decimal}. Type it as one of those.`);
  }
  const number = Number(text.replace(",", "."));
  if (!NUMBER.test(text) || !Number.isFinite(number))
    throw new EntryError("Type a number, such as 12.5.");
  return number;
}

/**
 * A number, or a bound such as "<5".
 * @param {string} typed @returns {Reading}
 */
export function readQuantity(typed) {
  const text = typed.trim().replace("≤", "<=").replace("≥", ">=");
  const comparator = /** @type {Reading["comparator"]} */ (text.match(/^[<>]=?/)?.[0]);
  return { value: readNumber(text.slice(comparator?.length)), comparator };
}
