// Says what came in from the laboratory, or from a colleague, while a work-up was on show.

import { counted, list, takenWords } from "./words.js";

const MOST_NAMED = 6;

/** @param {Session} before @param {Session} after @param {Model} model */
export function changeWords(before, after, model) {
  /** @param {Result} result */
  const version = (result) =>
    `${result.finding} ${result.observed_at} ${model.resultWords(result)}`;
  /** @param {Session} session @param {Session} other */
  const onlyIn = (session, other) => {
    const known = new Set(other.results.map(version));
    return session.results
      .filter((result) => !known.has(version(result)))
      .map((result) => {
        // A sample that arrives late must not pass for the patient's latest.
        const taken = !result.used && takenWords(result);
        const words = `${model.fullTitle(result.finding)} ${model.resultWords(result)}`;
        return taken ? `${words} (${taken}, not in use)` : words;
      });
  };
  /** @param {"pending" | "unavailable"} state */
  const newly = (state) =>
    after[state]
      .filter((test) => !before[state].includes(test))
      .map((test) => model.testTitle(test));
  const cancelled = before.pending
    .filter((test) => !after.pending.includes(test) && !after.unavailable.includes(test))
    .filter(
      (test) =>
        !model.tests.get(test).columns.some((name) => Object.hasOwn(after.observations, name)),
    )
    .map((test) => model.testTitle(test));
  const sentences = [
    sentence("New result", onlyIn(after, before), "finding"),
    sentence("No longer stands", onlyIn(before, after), "finding"),
    sentence("Ordered", newly("pending"), "test"),
    sentence("Order cancelled", cancelled, "test"),
    sentence("Unavailable", newly("unavailable"), "test"),
  ].filter(Boolean);
  return sentences.join(" ") || "This work-up was changed elsewhere, and is shown as it stands.";
}

/** @param {string} opening @param {string[]} items @param {string} noun */
const sentence = (opening, items, noun) =>
  items.length > 0 &&
  `${opening}: ${items.length > MOST_NAMED ? counted(items.length, noun) : list(items)}.`;
