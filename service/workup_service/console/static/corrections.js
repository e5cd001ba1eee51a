// The dialogs that correct a result and that add a further sample. They are kept separate.

import { alertBox, button, fill, form, h, openDialog, submitButton } from "./dom.js";
import { findingsForm } from "./findings-form.js";
import { takenWords } from "./words.js";

/**
 * A result is corrected in the unit in which it was entered.
 * @param {Result} result @returns {Reading}
 */
function asEntered({ value, comparator, original, observed_at: time, observed_on: day }) {
  const reading = original?.unit && value !== null ? original : { value, comparator };
  return { ...reading, observed_at: day ? undefined : time };
}

/** @param {Workup} workup @param {Test} test @param {Result[]} sample */
export function openCorrection(workup, test, sample) {
  const old = new Map(sample.map((result) => [result.finding, result]));
  const reported = new Map(sample.map((result) => [result.finding, asEntered(result)]));
  const fields = findingsForm(workup.model, [...old.keys()], { reported });
  const alert = alertBox();
  function save() {
    const entered = fields.read();
    if (!entered) return;
    const retracted = entered.emptied.map((name) => old.get(name).id);
    /** @type {[string, Api["Measurement"]][]} */
    const observations = [...entered.observations].map(([name, reading]) => {
      const { id, value } = old.get(name);
      // The API cannot correct a value to a blank, so retract the value and send the blank as new.
      if (reading.value !== null || value === null) return [name, { ...reading, corrects: id }];
      retracted.push(id);
      return [
        name,
        { ...reading, observed_at: reading.observed_at ?? reported.get(name).observed_at },
      ];
    });
    const body = { observations: Object.fromEntries(observations), retract_results: retracted };
    workup.send("observe", body, { alert, fields });
  }
  const retractAll = () =>
    workup.send("observe", { retract_results: sample.map(({ id }) => id) }, { alert });
  const taken = takenWords(sample[0]);
  openDialog(
    `Correct: ${test.title}`,
    h(
      "p.note",
      `For a mistake in this result${taken ? ` (${taken})` : ""}, and not for a new sample. `,
      "A correction is free. Emptying a field retracts it, which refunds nothing.",
    ),
    form(
      save,
      fields.element,
      sample.length > 1 &&
        h("p.hint", "A new time moves the values that you change or, if you change none, all."),
      alert,
      h(
        "div.actions",
        submitButton("Save correction"),
        button("Retract result", retractAll, { class: "danger" }),
      ),
    ),
  );
}

/** @param {Workup} workup @param {Test} test */
export function openAddition(workup, test) {
  const fields = findingsForm(workup.model, test.columns, { buttons: true, needsTime: true });
  const alert = alertBox();
  function save() {
    const entered = fields.read();
    if (!entered) return;
    if (!entered.observations.size) return fill(alert, "Enter a result first.");
    const body = { observations: Object.fromEntries(entered.observations) };
    workup.send("observe", body, { alert, fields });
  }
  openDialog(
    `Add a result: ${test.title}`,
    h(
      "p.note",
      "For a further sample. The earlier results stay, and Results shows which is in use.",
    ),
    form(save, fields.element, alert, h("div.actions", submitButton("Save result"))),
  );
}
