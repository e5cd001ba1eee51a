// Asks before a second work-up is begun for one patient.

import { ask, at } from "./api.js";
import { loadChart } from "./chart.js";
import { button, h, openDialog } from "./dom.js";
import { loadModel } from "./model.js";
import { stateBadge } from "./parts.js";
import { when } from "./words.js";

/**
 * True if the patient has no open work-up, or the user wants another all the same.
 * @param {string} reference In a chart, the patient is the launched one.
 */
export async function mayBegin(reference) {
  const found =
    (await loadChart()) ?? (reference ? await ask("/worklist", { patient: reference }) : null);
  if (!found?.sessions.length) return true;
  const rows = await Promise.all(found.sessions.map(row));
  const dialog = openDialog(
    "This patient already has an open work-up",
    h("ul.rows", rows),
    h(
      "div.actions",
      button("Go back", () => dialog.close()),
      button("Start another", () => dialog.close("another")),
    ),
  );
  await new Promise((done) => dialog.addEventListener("close", done));
  return dialog.returnValue === "another";
}

/** @param {Session} session */
async function row(session) {
  const model = await loadModel(session.model.name, session.model.version);
  return h(
    "li",
    h("a", { href: at`#/episodes/${session.id}` }, `Open it: ${model.title}`),
    " ",
    stateBadge(session),
    h("p.note", `Begun ${when(session.created_at)}`),
  );
}
