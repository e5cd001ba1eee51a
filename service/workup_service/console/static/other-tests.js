// The next best tests, and the menu for entering any other test.

import { button, card, form, h, labelled, select, table } from "./dom.js";
import { openTest } from "./test-dialog.js";
import { wantedFindings } from "./test-form.js";

/** @param {Workup} workup */
export function otherTestsPanel(workup) {
  const { session, model } = workup;
  const left = [...model.tests.values()].filter(
    (test) =>
      test.name !== session.next?.test &&
      !session.unavailable.includes(test.name) &&
      wantedFindings(session, test).length,
  );
  if (!left.length) return null;
  const menu = select(left.map((test) => [test.name, test.title]));
  const picker = labelled(
    "Any other test",
    menu,
    "",
    h("div.inline", menu, h("button", "Open test")),
  );
  const panel = card(
    "Other tests",
    runnersUp(workup),
    form(() => openTest(workup, menu.value), picker.element),
  );
  panel.classList.add("others");
  return panel;
}

/** @param {Workup} workup */
function runnersUp(workup) {
  const { session, model } = workup;
  const rows = session.explanation.alternatives.map(({ test, title, cost, gain }) => [
    button(title, () => openTest(workup, test), { class: "link" }),
    model.money(gain * session.error_price),
    model.money(cost),
  ]);
  if (!rows.length) return null;
  return [
    table("Runners-up", ["Runner-up", "Worth in errors avoided", "Price"], rows, 1),
    h("p.hint", "Worth is a rough estimate. Open a test to enter its result."),
  ];
}
