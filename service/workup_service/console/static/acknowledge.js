// Records that a clinician has dealt with a referral or a red flag. The work-up stays open.

import { mayWrite } from "./account.js";
import { acknowledgedWords } from "./answers.js";
import { alertBox, button, form, h, labelled, openDialog, submitButton } from "./dom.js";

/** @param {Workup} workup */
export function acknowledgementPart(workup) {
  const { acknowledgement: given, needs_acknowledgement: needed } = workup.session;
  if (needed)
    return (
      mayWrite() &&
      h(
        "div.actions",
        button("Acknowledge", () => ask(workup), { class: "primary" }),
      )
    );
  return (
    given &&
    h(
      "div.acknowledged",
      h("b", acknowledgedWords(workup.session)),
      given.note && h("p.given", given.note),
    )
  );
}

/** @param {Workup} workup */
function ask(workup) {
  const field = labelled("What was done (optional)", h("textarea", { rows: 3, maxlength: 2000 }));
  const alert = alertBox();
  let seen = workup.session.advised_at;
  function save() {
    // The page refreshes behind the dialog, so a new red flag must not be acknowledged unread.
    const changed = seen !== workup.session.advised_at;
    seen = workup.session.advised_at;
    if (changed)
      alert.textContent =
        "The advice changed while this was open. If that is dealt with too, press again.";
    else workup.send("acknowledge", { note: field.control.value.trim() || undefined }, { alert });
  }
  const words =
    "This takes the patient off “Needs a decision”, under your name. A new red flag puts them back.";
  openDialog(
    "Has this been dealt with?",
    h("p.note", words),
    form(save, field.element, alert, h("div.actions", submitButton("It is dealt with"))),
  );
}
