// The dialog for a test that is not the advised one: its price and rules for this patient.

import { get } from "./api.js";
import { focusFirst, h, openDialog } from "./dom.js";
import { testForm } from "./test-form.js";
import { list } from "./words.js";

/** @param {Workup} workup @param {string} name */
export async function openTest(workup, name) {
  const { model, drafts } = workup;
  const onPage = drafts.get(name)?.element;
  if (onPage?.isConnected) return focusFirst(onPage, "input, select");
  const terms = await workup.attempt(() =>
    get("/sessions/{id}/test", { id: workup.session.id, name }),
  );
  if (!terms || !workup.element.isConnected) return;
  const dialog = openDialog(
    model.testTitle(name),
    h("p.price", priceWords(model, terms)),
    rules(model, terms),
    testForm(workup, name),
  );
  dialog.classList.add("of-test");
  // Closing it abandons what was typed, unless a redraw closed it and moved that to the page.
  dialog.addEventListener("close", () => {
    if (dialog.contains(drafts.get(name)?.element ?? null)) drafts.delete(name);
  });
}

/** @param {Model} model @param {Api["Terms"]} terms */
function priceWords(model, { test, cost }) {
  const listed = model.tests.get(test).cost;
  return cost === listed
    ? model.money(cost)
    : `${model.money(cost)} in this work-up (list price ${model.money(listed)})`;
}

/** @param {Model} model @param {Api["Terms"]} terms */
function rules(model, { contraindications, missing_prerequisites: missing }) {
  /** @param {Api["Contraindication"]["state"]} state */
  const having = (state) =>
    contraindications.filter((each) => each.state === state).map((each) => each.condition);
  const warnings = [
    ...having("met").map((words) => `Contraindicated for this patient: ${words}.`),
    ...having("unknown").map(
      (words) => `Must not be done if ${words}. That has not been ruled out.`,
    ),
    ...(missing.length
      ? [`${list(missing.map((name) => model.testTitle(name)))} must come first.`]
      : []),
  ];
  return [
    warnings.length > 0 &&
      h(
        "ul.warnings",
        warnings.map((words) => h("li", words)),
      ),
    having("clear").map((words) =>
      h("p.note", `Must not be done if ${words}, which is not so for this patient.`),
    ),
  ];
}
