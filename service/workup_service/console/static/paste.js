// Fills a long form from pasted text: a finding on each line, or one spreadsheet row.

import { alertBox, button, h, labelled } from "./dom.js";
import { EntryError } from "./numbers.js";

/** @param {Model} model @param {Map<string, Field>} fields @param {() => unknown} pasted */
export function pasteBox(model, fields, pasted) {
  const text = h("textarea", { rows: 4, spellcheck: "false" });
  const how = `A name and a value on each line, or a spreadsheet row of all ${fields.size} values in the order below.`;
  const alert = alertBox();
  const findings = [...fields.keys()].map((name) => model.finding(name));
  const apply = () => {
    try {
      for (const [name, value] of pastedValues(text.value, findings)) fields.get(name).set(value);
      alert.textContent = text.value = "";
    } catch (error) {
      if (!(error instanceof EntryError)) throw error;
      alert.textContent = error.message;
    }
    pasted();
  };
  const box = labelled("Values", text, how).element;
  return h(
    "details",
    h("summary", "Paste many values"),
    box,
    alert,
    button("Fill the fields", apply),
  );
}

/** @param {string} text @param {Finding[]} findings */
function pastedValues(text, findings) {
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  const pairs = lines.map((line) => namedValue(line, findings));
  if (pairs.every(Boolean)) return pairs;
  if (lines.length > 1) {
    throw new EntryError(
      `Line ${pairs.indexOf(null) + 1} is not a finding's name and a value, as in “${findings[0].title} = 1”.`,
    );
  }
  const cells = lines[0].split(["\t", ";", ","].find((mark) => lines[0].includes(mark)) ?? " ");
  if (cells.length !== findings.length) {
    throw new EntryError(
      `The row has ${cells.length} values, and there are ${findings.length} findings.`,
    );
  }
  return findings.map(({ name }, place) => [name, cells[place].trim()]);
}

/**
 * A title may itself hold a separator, as "Na:K ratio" does, so the last one is tried first.
 * @param {string} line @param {Finding[]} findings
 */
function namedValue(line, findings) {
  for (const { index } of [...line.matchAll(/[\t=:;]/g)].reverse()) {
    const name = findingCalled(line.slice(0, index).trim(), findings);
    if (name !== undefined)
      return [
        name,
        line
          .slice(index + 1)
          .replace(/^\s*[=:;]/, "")
          .trim(),
      ];
  }
  return null;
}

/**
 * Finds a finding by title or column name. Letter case matters only if two findings would match.
 * @param {string} label @param {Finding[]} findings
 */
function findingCalled(label, findings) {
  /** @param {(name: string) => boolean} same */
  const called = (same) => findings.filter(({ name, title }) => same(name) || same(title));
  let found = called((each) => each.toLowerCase() === label.toLowerCase());
  if (found.length < 2) return found[0]?.name;
  const names = found.map(({ name }) => name).join(" or ");
  found = called((each) => each === label);
  if (found.length === 1) return found[0].name;
  throw new EntryError(`“${label}” could be ${names}. Type that value into its field.`);
}
