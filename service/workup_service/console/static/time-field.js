// The control for when a result was taken, in the browser's time zone.

import { h, labelled } from "./dom.js";
import { EntryError } from "./numbers.js";

// Chosen by hand, to allow for a ward computer whose clock is slow.
const CLOCK_SLACK_MS = 5 * 60_000;

/**
 * `read` gives undefined until the `initial` time is changed, and null once it is cleared.
 * @param {string | false} initial
 */
export function timeField(initial) {
  const shown = initial ? localTime(new Date(initial)) : "";
  const input = h("input", { type: "datetime-local", value: shown });
  const parts = labelled("Taken at (optional)", input);
  parts.element.classList.add("time");
  return {
    element: parts.element,
    parts,
    read() {
      if (input.validity.badInput) throw new EntryError("Give both the date and the time.");
      if (input.value === shown) return undefined;
      if (!input.value) return null;
      const time = new Date(input.value);
      if (!(time.getTime() - Date.now() < CLOCK_SLACK_MS))
        throw new EntryError("This is in the future.");
      return time.toISOString();
    },
  };
}

/** @param {Date} time */
const localTime = (time) =>
  new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
