// Ends a work-up: with the confirmed diagnosis, or as a mistake.

import {
  alertBox,
  button,
  form,
  h,
  labelled,
  openDialog,
  select,
  setError,
  submitButton,
} from "./dom.js";

/** @param {Workup} workup */
export function closingButtons(workup) {
  const { closed, outcome } = workup.session;
  if (closed?.reason === "cancelled") return null;
  return [
    button(outcome ? "Amend outcome" : "Record outcome", () => askOutcome(workup)),
    !outcome && button("Cancel work-up", () => askReason(workup)),
  ];
}

/** @param {Workup} workup */
function askOutcome(workup) {
  const { model } = workup;
  // No diagnosis is preselected, because defaulting to the model's answer would bias monitoring.
  const menu = select([
    ["", "Choose…"],
    ...model.labels
      .map((label) => [label, model.diagnosisTitle(label)])
      .sort((a, b) => a[1].localeCompare(b[1], undefined, { numeric: true })),
  ]);
  ask({
    title: "Record the outcome",
    note: "The diagnosis as later confirmed. This closes the work-up, and can be amended.",
    field: labelled("Confirmed diagnosis", menu),
    missing: "Choose the diagnosis.",
    action: "Save outcome",
    send: (diagnosis, alert) => workup.send("outcome", { diagnosis }, { alert }),
  });
}

/** @param {Workup} workup */
function askReason(workup) {
  ask({
    title: "Cancel this work-up?",
    note: "It closes with no outcome, and stays out of exports and monitoring. This cannot be undone.",
    field: labelled("Reason", h("textarea", { rows: 3, maxlength: 2000 })),
    missing: "Give a reason.",
    action: "Cancel it for good",
    send: (reason, alert) => workup.send("cancel", { reason }, { alert }),
  });
}

/**
 * @param {{title: string, note: string, field: Labelled, missing: string, action: string,
 *   send: (answer: string, alert: HTMLElement) => unknown}} question
 */
function ask({ title, note, field, missing, action, send }) {
  const alert = alertBox();
  const submit = () => {
    const answer = field.control.value.trim();
    setError(field, answer ? "" : missing);
    if (answer) send(answer, alert);
    else field.control.focus();
  };
  const actions = h(
    "div.actions",
    submitButton(action),
    button("Go back", () => dialog.close()),
  );
  const dialog = openDialog(title, h("p.note", note), form(submit, field.element, alert, actions));
}
