// What is known, ordered and declined so far, and putting it right.

import { alertBox, button, card, form, h, openDialog, submitButton } from "./dom.js";
import { findingsForm } from "./findings-form.js";
import { asReading } from "./model.js";
import { badge } from "./parts.js";
import { openTest } from "./test-dialog.js";
import { counted, own, when } from "./words.js";

const MOST_LISTED = 8;

/** @param {Workup} workup */
export function resultsPanel(workup) {
  const { session, model } = workup;
  const reported = [...model.tests.values()].filter((test) => valuesOf(session, test).size);
  const names = new Set([
    ...session.cost.charges.map((charge) => charge.test),
    ...reported.map((test) => test.name),
    ...session.pending,
    ...session.unavailable,
  ]);
  const rows = [...names].map((name) => row(workup, model.tests.get(name)));
  const panel = card(
    "Results",
    rows.length ? h("ul.rows", rows) : h("p.note", "Nothing has been entered yet."),
  );
  panel.classList.add("results");
  return panel;
}

/**
 * The test's values as they were entered, which is also how they are corrected.
 * @param {Session} session @param {Test} test
 */
function valuesOf({ observations, originals, observed_at: times }, test) {
  /** @param {string} name */
  const entered = (name) => {
    const [reading, original] = [observations[name], own(originals, name)];
    return { ...(original?.unit ? original : asReading(reading)), observed_at: own(times, name) };
  };
  const known = test.columns.filter((name) => Object.hasOwn(observations, name));
  return new Map(known.map((name) => [name, entered(name)]));
}

/** @param {Workup} workup @param {Test} test */
function row(workup, test) {
  const { session, model } = workup;
  const values = valuesOf(session, test);
  const charge = session.cost.charges.find((each) => each.test === test.name);
  const [pending, declined] = [session.pending, session.unavailable].map((names) =>
    names.includes(test.name),
  );
  /** @param {string} text @param {() => unknown} act */
  const action = (text, act) =>
    button(text, act, { class: "link", "aria-label": `${text}: ${test.title}` });
  const restore = () => workup.send("observe", { available: [test.name] });
  const actions = [
    values.size > 0 && action("Correct", () => openCorrection(workup, test, values)),
    pending && [
      action("Enter result", () => openTest(workup, test.name)),
      action("Cancel order", restore),
    ],
    declined && action("Make available", restore),
  ];
  return h(
    "li",
    h("b", test.title),
    h(
      "div",
      valueList(workup, test, values),
      pending && badge("open", "Ordered"),
      declined && badge("closed", "Declined or unavailable"),
      !values.size && !pending && !declined && badge("closed", "Retracted"),
    ),
    h("span.charge", charge && (charge.prior ? "no charge" : model.money(charge.cost))),
    h("div.row-actions", workup.editable && actions),
  );
}

/** @param {Workup} workup @param {Test} test @param {Map<string, Reading>} values */
function valueList({ session, model }, test, values) {
  const lines = [...values].map(([name, entered]) => {
    const { title } = model.finding(name);
    return h(
      "p",
      title !== test.title && h("span.note", `${title}: `),
      model.enteredWords(name, session.observations[name], entered),
      entered.observed_at && h("small.taken", when(entered.observed_at)),
    );
  });
  if (lines.length <= MOST_LISTED) return lines;
  return h("details", h("summary", counted(lines.length, "finding")), lines);
}

/** @param {Workup} workup @param {Test} test @param {Map<string, Reading>} values */
function openCorrection(workup, test, values) {
  const fields = findingsForm(workup.model, [...values.keys()], { reported: values });
  const alert = alertBox();
  function save() {
    const entered = fields.read();
    if (!entered) return;
    // A standing value gives way neither to an earlier time nor to a blank, unless it is taken back.
    const displaced = [...entered.observations].filter(
      ([, { value }]) => entered.retimed || value === null,
    );
    const retract = [...entered.emptied, ...displaced.map(([name]) => name)];
    workup.send(
      "observe",
      { observations: Object.fromEntries(entered.observations), retract },
      { alert, fields },
    );
  }
  const retractAll = () => workup.send("observe", { retract: [...values.keys()] }, { alert });
  openDialog(
    `Correct: ${test.title}`,
    h("p.note", "A correction is free. Emptying a field retracts it, which refunds nothing."),
    form(
      save,
      fields.element,
      alert,
      h(
        "div.actions",
        submitButton("Save correction"),
        button("Retract result", retractAll, { class: "danger" }),
      ),
    ),
  );
}
