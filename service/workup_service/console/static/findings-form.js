// The fields for some findings, and for their time. A long list gains search, a tally and pasting.

import { button, h, labelled, setError } from "./dom.js";
import { findingField } from "./field.js";
import { isYesOrNo } from "./model.js";
import { EntryError } from "./numbers.js";
import { pasteBox } from "./paste.js";
import { timeField } from "./time-field.js";

const LONG = 20;

/**
 * `reported` maps findings to the values to begin with, as they were entered.
 * `earlier` is a form whose fields are taken over, with whatever was typed in them.
 * @param {Model} model
 * @param {string[]} names
 * @param {{buttons?: boolean, needsTime?: boolean, reported?: Map<string, Reading>,
 *   earlier?: {fields: Map<string, Field>, time: ReturnType<typeof timeField>}}} [options]
 */
export function findingsForm(
  model,
  names,
  { buttons, needsTime, reported = new Map(), earlier } = {},
) {
  const long = names.length > LONG;
  const style = { buttons: buttons && !long };
  const fields = new Map(
    names.map((name) => [
      name,
      earlier?.fields.get(name) ?? findingField(model.finding(name), style),
    ]),
  );
  const began = new Map();
  for (const [name, entry] of reported) {
    fields.get(name).restore(entry);
    began.set(name, fields.get(name).state());
  }
  /** @param {string} name */
  const changed = (name) => fields.get(name).state() !== (began.get(name) ?? "");
  const times = new Set([...reported.values()].map((entry) => entry.observed_at));
  const time = earlier?.time ?? timeField(times.size === 1 && [...times][0], needsTime);
  const grid = h(
    "div.fields",
    [...fields.values()].map((field) => field.element),
  );
  const tools = long && longListTools(model, fields, grid);
  const numeric =
    grid.querySelector(".quantity") &&
    h("p.hint", "A result such as <5 or >400 can be typed as it is.");

  const coded =
    names.some((name) => model.finding(name).sentAsNumber) &&
    h("p.hint", "Yes is recorded as 1, and no as 0.");

  /**
   * Shows each error at its field, and focuses the first. Returns true if there were any.
   * @param {Map<unknown, string>} messages
   */
  function showErrors(messages) {
    const all = [...fields.values(), time];
    for (const field of all) setError(field.parts, messages.get(field));
    const first = all.find((field) => messages.has(field));
    if (!first) return false;
    if (tools) tools.showAll();
    first.parts.control.focus();
    return true;
  }

  return {
    element: h(
      "div.findings",
      { "data-long": long },
      tools.element,
      grid,
      buttons && restButton(model, fields, grid),
      numeric,
      coded,
      time.element,
    ),
    fields,
    time,
    hasChanges: () => names.some(changed),

    /** The changed `observations`, and the `blank` and newly `emptied` names. */
    read() {
      const errors = new Map();
      /** @type {<T>(field: {read(): T}) => T} */
      const checked = (field) => {
        try {
          return field.read();
        } catch (error) {
          if (!(error instanceof EntryError)) throw error;
          errors.set(field, error.message);
        }
      };
      const taken = checked(time);
      // A new time applies to the changed values or, if none was changed, to all of them.
      const onlyRetimed = taken !== undefined && !names.some(changed);
      const filled = names.filter((name) => fields.get(name).state());
      /** @param {string} name */
      const entry = (name) => ({
        ...checked(fields.get(name)),
        observed_at: taken,
      });
      const observations = new Map(
        filled.filter((name) => onlyRetimed || changed(name)).map((name) => [name, entry(name)]),
      );
      const blank = names.filter((name) => !filled.includes(name));
      const emptied = blank.filter(changed);
      return showErrors(errors) ? null : { observations, blank, emptied };
    },

    /**
     * True if the service's refusal was about these fields.
     * @param {{errors?: Api["Fault"][]}} problem
     */
    showProblem(problem) {
      const messages = new Map();
      for (const { pointer, detail } of problem.errors ?? [])
        messages.set(fields.get(findingAt(pointer)), model.withTitles(detail));
      return showErrors(messages);
    },
  };
}

/**
 * The button that answers "no" to a question's remaining parts. It fills the form without sending.
 * @param {Model} model @param {Map<string, Field>} fields @param {HTMLElement} grid
 */
function restButton(model, fields, grid) {
  const parts = [...fields].filter(([name]) => isYesOrNo(model.finding(name)));
  const answerNo = () => {
    for (const [, field] of parts) if (!field.state()) field.set("no");
    grid.dispatchEvent(new Event("change"));
  };
  return parts.length > 1 && button("All the rest are no", answerNo);
}

/** @param {string} pointer */
const findingAt = (pointer) =>
  pointer
    .match(/^#\/observations\/([^/]*)/)?.[1]
    .replaceAll("~1", "/")
    .replaceAll("~0", "~");

/** @param {Model} model @param {Map<string, Field>} fields @param {HTMLElement} grid */
function longListTools(model, fields, grid) {
  const search = h("input", { type: "search" });
  const tally = h("p.note", { role: "status" });
  const refresh = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const [name, field] of fields) {
      field.element.hidden = !`${name} ${model.finding(name).title}`.toLowerCase().includes(wanted);
    }
    const all = [...fields.values()];
    const shown = wanted && `, ${all.filter((field) => !field.element.hidden).length} shown`;
    tally.textContent = `${all.filter((field) => field.state()).length} of ${all.length} filled in${shown}`;
  };
  search.addEventListener("input", refresh);
  // Enter here must not send a half-filled form.
  search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  grid.addEventListener("change", refresh);
  refresh();
  const showAll = () => {
    search.value = "";
    refresh();
  };
  const finder = h("div.finder", labelled("Find a finding", search).element, tally);
  const note = h("p.hint", "Press Enter in any field to send the form.");
  return { element: [finder, pasteBox(model, fields, showAll), note], showAll };
}
