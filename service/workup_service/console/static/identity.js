// A message that contradicts who the patient is, or says that they have died or were merged.

import { alertBox, button, card, h } from "./dom.js";
import { birthDate, when } from "./words.js";

/**
 * What is in doubt, in a few words, or nothing.
 * @param {Api["PatientStatus"]} identity
 */
export const doubtWords = ({ conflict, deceased, merged, merge_undone: undone }) =>
  (conflict && "Birth date contradicted") ||
  (deceased && "Reported dead") ||
  (undone && "Merge overruled") ||
  (merged && "Record merged or inactive");

/** @param {Workup} workup */
export function identityPanel(workup) {
  const { identity, closed } = workup.session;
  if (closed || !doubtWords(identity)) return null;
  const alert = alertBox();
  /** @param {string} text @param {"session" | "message"} correct */
  const answer = (text, correct) =>
    button(text, () =>
      workup.send("identity", { correct }, { alert, saved: () => workup.readRecord() }),
    );
  const [words, answers] = identity.conflict
    ? [
        conflictWords(identity.conflict),
        [answer("The work-up is right", "session"), answer("The message is right", "message")],
      ]
    : identity.merge_undone && !identity.deceased
      ? [
          [
            "A merge of this patient's record was overruled, so results here may be another patient's, or missing.",
          ],
          answer("I have checked the results: carry on", "session"),
        ]
      : [
          [
            `The record says that this patient ${identity.deceased ? "has died" : "was merged into another, or is inactive"}, so no test is proposed.`,
          ],
          answer("The record is wrong: carry on", "session"),
        ];
  const panel = card(
    "Check who this patient is",
    words.map((text) => h("p", text)),
    alert,
    workup.editable && h("div.actions", answers),
  );
  panel.classList.add("identity");
  return panel;
}

/** @param {Api["IdentityConflict"]} conflict */
const conflictWords = ({ at, message_birth_date: theirs, session_birth_date: ours }) => [
  `A message of ${when(at)} was refused. It gives the birth date ${birthDate(theirs)}, ` +
    (ours ? `and this work-up has ${birthDate(ours)}.` : "which does not fit this work-up's age."),
  "If the message is right, the age is corrected from it, and its results must be sent again.",
];
