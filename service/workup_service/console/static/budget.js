// Reads a typed budget, and raises the budget of an open work-up.

import { alertBox, button, form, h, labelled, openDialog, setError, submitButton } from "./dom.js";
import { EntryError, readNumber } from "./numbers.js";

/** @param {string} label @param {Model} model */
export const budgetField = (label, model) =>
  labelled(
    label,
    h("input", { type: "text", inputmode: "decimal" }),
    `The most that advice may spend. Every test together costs ${model.money(model.detail.full_cost)}.`,
  );

/**
 * The typed budget: undefined if the field is empty, and null if it is invalid.
 * @param {Labelled} field
 */
export function readBudget(field) {
  setError(field);
  if (!field.control.value.trim()) return undefined;
  try {
    const amount = readNumber(field.control.value);
    if (amount < 0) throw new EntryError("A budget cannot be below 0.");
    return amount;
  } catch (error) {
    setError(field, error.message);
    field.control.focus();
    return null;
  }
}

/** @param {Workup} workup */
export const raiseButton = (workup) =>
  workup.editable &&
  workup.session.cost.budget !== null &&
  button("Raise budget", () => askBudget(workup));

/** @param {Workup} workup */
function askBudget(workup) {
  const { model } = workup;
  const { budget, spent } = workup.session.cost;
  const [field, alert] = [budgetField("New budget", model), alertBox()];
  function save() {
    const amount = readBudget(field);
    if (amount > budget) workup.send("observe", { budget: amount }, { alert });
    else if (amount !== null) setError(field, `Give more than ${model.money(budget)}.`);
  }
  openDialog(
    "Raise the budget",
    h(
      "p.note",
      `${model.money(spent)} of ${model.money(budget)} is spent. The new budget includes that.`,
    ),
    form(save, field.element, alert, h("div.actions", submitButton("Save budget"))),
  );
}
