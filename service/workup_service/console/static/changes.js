// Says what came in from the laboratory, or from a colleague, while a work-up was on show.

import { counted, list } from "./words.js";

const MOST_NAMED = 6;

/** @param {Session} before @param {Session} after @param {Model} model */
export function changeWords(before, after, model) {
  /** @param {Session} session @param {string} name */
  const reading = ({ observations }, name) =>
    Object.hasOwn(observations, name) ? JSON.stringify(observations[name]) : undefined;
  const differing = model.columns.filter((name) => reading(before, name) !== reading(after, name));
  /** @param {string} name */
  const withValue = (name) =>
    `${model.fullTitle(name)} ${model.valueWords(name, after.observations[name])}`;
  /** @param {string} opening @param {string[]} names @param {(name: string) => string} words */
  const sentence = (opening, names, words, noun = "finding") =>
    names.length > 0 &&
    `${opening}: ${names.length > MOST_NAMED ? counted(names.length, noun) : list(names.map(words))}.`;
  const gone = differing.filter((name) => !reading(after, name));
  const fresh = differing.filter((name) => !reading(before, name));
  const changed = differing.filter((name) => reading(before, name) && reading(after, name));
  /** @param {"pending" | "unavailable"} state */
  const newly = (state) => after[state].filter((test) => !before[state].includes(test));
  const sentences = [
    sentence("New result", fresh, withValue),
    sentence("Changed", changed, withValue),
    sentence("Retracted", gone, (name) => model.fullTitle(name)),
    sentence("Ordered", newly("pending"), (test) => model.testTitle(test), "test"),
    sentence("Unavailable", newly("unavailable"), (test) => model.testTitle(test), "test"),
  ].filter(Boolean);
  return sentences.join(" ") || "This work-up was changed elsewhere, and is shown as it stands.";
}
