// Enters one test's result, marks it as ordered, or declines it.

import { alertBox, button, form, h, openDialog, submitButton } from "./dom.js";
import { findingsForm } from "./findings-form.js";
import { list } from "./words.js";

export const wantedFindings = (session, test) =>
  test.columns.filter((name) => !Object.hasOwn(session.observations, name));

export function testForm(workup, name) {
  const { session, model, drafts } = workup;
  const wanted = wantedFindings(session, model.tests.get(name));
  const key = JSON.stringify(wanted);
  if (!drafts.has(key)) drafts.set(key, findingsForm(model, wanted, { buttons: true }));
  const fields = drafts.get(key);
  const alert = alertBox();
  const notObtained = model.tests.get(name).columns.length > 1 && h("input", { type: "checkbox" });

  function save() {
    const entered = fields.read();
    if (!entered) return;
    const { observations, blank } = entered;
    if (notObtained.checked) for (const finding of blank) observations.set(finding, null);
    if (!observations.size) {
      alert.textContent = "Enter a result first, or decline the test.";
      return;
    }
    const body = { observations: Object.fromEntries(observations) };
    workup.send("observe", body, { alert, fields, saved: () => drafts.delete(key) });
  }

  const mark = (how) => () => workup.send("observe", { [how]: [name] }, { alert });
  return form(
    save,
    fields.element,
    notObtained && h("label.check", notObtained, "What I left blank was not obtained"),
    alert,
    h(
      "div.actions",
      submitButton("Save result"),
      !session.pending.includes(name) && button("Mark as ordered", mark("pending")),
      button("Decline test", mark("unavailable")),
    ),
  );
}

/** Any test may be reported, advised or not, so its rules are shown here. */
export function openTest(workup, name) {
  const { session, model } = workup;
  if (name === session.next?.test) {
    return workup.element.querySelector(".advice :is(input, select)").focus();
  }
  const test = model.tests.get(name);
  const missing = test.requires.filter(
    (other) => !session.cost.charges.some((charge) => charge.test === other),
  );
  const rules = [
    ...test.contraindicated_if.map((rule) => `Must not be done if ${model.conditionWords(rule)}.`),
    ...(missing.length
      ? [`${list(missing.map((other) => model.testTitle(other)))} must come first.`]
      : []),
  ];
  openDialog(
    test.title,
    h("p.price", `List price ${model.money(test.cost)}`),
    rules.length > 0 &&
      h(
        "ul.warnings",
        rules.map((rule) => h("li", rule)),
      ),
    testForm(workup, name),
  );
}
