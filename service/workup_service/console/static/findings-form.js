// The fields for some findings. A long list gains a search box, a tally and pasting.

import { alertBox, button, h, labelled, setError } from "./dom.js";
import { findingField } from "./field.js";
import { EntryError } from "./numbers.js";
import { SIGNS } from "./words.js";

const LONG = 20;

/** `values` are shown to begin with, in the catalogue's units. */
export function findingsForm(model, names, { buttons = false, values = new Map() } = {}) {
  const long = names.length > LONG;
  const style = { buttons: buttons && !long, optional: names.length > 1 };
  const fields = new Map(names.map((name) => [name, findingField(model.finding(name), style)]));
  for (const [name, value] of values) if (value !== null) fields.get(name).set(typed(value));
  const began = new Map(names.map((name) => [name, fields.get(name).state()]));
  const grid = h(
    "div.fields",
    [...fields.values()].map((field) => field.element),
  );
  const tools = long && longListTools(model, fields, grid);
  const numeric =
    grid.querySelector(".quantity") &&
    h("p.hint", "A result such as <5 or >400 can be typed as it is.");

  /** Put each message at its field, and go to the first. True if there was any. */
  function showErrors(messages) {
    for (const [name, field] of fields) setError(field.parts, messages.get(name));
    const first = names.find((name) => messages.has(name));
    if (first === undefined) return false;
    if (tools) tools.showAll();
    fields.get(first).parts.control.focus();
    return true;
  }

  return {
    element: h("div.findings", { "data-long": long }, tools.element, grid, numeric),

    /** What changed: `observations`, and the names left `blank`. Null if a field is wrong. */
    read() {
      const [observations, errors] = [new Map(), new Map()];
      for (const [name, field] of fields) {
        try {
          if (field.state() && field.state() !== began.get(name))
            observations.set(name, field.read());
        } catch (error) {
          if (!(error instanceof EntryError)) throw error;
          errors.set(name, error.message);
        }
      }
      const blank = names.filter((name) => !fields.get(name).state());
      return showErrors(errors) ? null : { observations, blank };
    },

    /** True if the service's refusal was about these fields. */
    showProblem(problem) {
      const faults = (problem.errors ?? []).map((fault) => [
        findingAt(fault.pointer),
        model.withTitles(fault.detail),
      ]);
      return showErrors(new Map(faults));
    },
  };
}

const typed = (value) =>
  value.comparator ? `${SIGNS[value.comparator]}${value.value}` : String(value);

const findingAt = (pointer) =>
  pointer
    .match(/^#\/observations\/([^/]*)/)?.[1]
    .replaceAll("~1", "/")
    .replaceAll("~0", "~");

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
  return { element: [finder, pasteBox(fields, showAll), note], showAll };
}

function pasteBox(fields, pasted) {
  const text = h("textarea", { rows: 4, spellcheck: "false" });
  const how = `A name and a value on each line, or a spreadsheet row of all ${fields.size} values in the order below.`;
  const alert = alertBox();
  const apply = () => {
    try {
      for (const [name, value] of pastedValues(text.value, [...fields.keys()]))
        fields.get(name).set(value);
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

function pastedValues(text, names) {
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  const pairs = lines.map(
    (line) => line.match(/^\s*(.+?)\s*[\t=:;]\s*(.*?)\s*$/)?.slice(1) ?? [line],
  );
  const unknown = pairs.findIndex(([name, value]) => !names.includes(name) || value === undefined);
  if (unknown < 0) return pairs;
  if (lines.length > 1)
    throw new EntryError(
      `Line ${unknown + 1} is not a finding's name and a value, as in “${names[0]} = 1”.`,
    );
  const cells = lines[0].split(["\t", ";", ","].find((mark) => lines[0].includes(mark)) ?? " ");
  if (cells.length !== names.length) {
    throw new EntryError(
      `The row has ${cells.length} values, and there are ${names.length} findings.`,
    );
  }
  return names.map((name, place) => [name, cells[place].trim()]);
}
