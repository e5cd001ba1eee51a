// The control for when a result was taken, in the browser's time zone.

import { h, labelled } from "./dom.js";
import { EntryError } from "./numbers.js";

// Chosen by hand, to allow for a ward computer whose clock is slow.
const CLOCK_SLACK_MS = 5 * 60_000;

/**
 * The field's `read` returns undefined unless the user has changed the `initial` time.
 * @param {string | false} initial @param {boolean} [needed]
 */
export function timeField(initial, needed) {
  const shown = initial ? localTime(new Date(initial)) : "";
  const input = h("input", { type: "datetime-local", value: shown });
  const parts = labelled(needed ? "Taken at" : "Taken at (optional)", input);
  parts.element.classList.add("time");
  return {
    element: parts.element,
    parts,
    read() {
      if (input.validity.badInput) throw new EntryError("Give both the date and the time.");
      if (!input.value && (needed || shown)) throw new EntryError("Give the time of the sample.");
      if (input.value === shown) return undefined;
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
