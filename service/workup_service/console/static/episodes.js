// The list of episodes. Its filter and page live in the history entry, and so survive a reload.

import { at, get } from "./api.js";
import {
  alertBox,
  announce,
  button,
  fill,
  form,
  h,
  labelled,
  pageHead,
  select,
  table,
} from "./dom.js";
import { loadModel } from "./model.js";
import { stateBadge } from "./parts.js";
import { answerWords, counted, patientName, when } from "./words.js";

const PAGE = 20;
const STATUSES = [
  ["", "Any status"],
  ["awaiting_test", "In progress"],
  ["diagnosed", "Diagnosed or inconclusive"],
  ["ineligible", "Not eligible"],
  ["closed", "Closed"],
];

export async function episodesPage({ signal }) {
  const { models } = await get("models");
  const first = history.state ?? { filter: {}, cursors: [] };
  const patient = h("input", { type: "search", value: first.filter.patient, maxlength: 255 });
  const status = select(STATUSES, first.filter.status);
  const model = select(
    [["", "Any model"], ...models.map((each) => [each.name, each.title ?? each.name])],
    first.filter.model,
  );
  const [alert, listing] = [alertBox(), h("div.listing", { tabindex: -1 })];
  let latest;

  async function load(view) {
    latest = view;
    const { patient: sought, ...others } = view.filter;
    const page = await get("sessions", {
      ...others,
      [sought?.includes("|") ? "identifier" : "patient_ref"]: sought,
      limit: PAGE,
      cursor: view.cursors.at(-1),
    });
    const rows = await Promise.all(page.sessions.map(row));
    if (latest !== view || signal.aborted) return;
    history.replaceState(view, "");
    const header = ["Patient", "Status", "Answer", "Model", "Begun", "Spent"];
    const turn = (cursors) => go({ ...view, cursors }).then(() => listing.focus());
    fill(
      listing,
      rows.length ? table("Episodes", header, rows, 5) : h("p.empty", noneWords(view.filter)),
      pager(view.cursors, page.next_cursor, turn),
    );
    announce(`Page ${view.cursors.length + 1}: ${counted(rows.length, "episode")}.`);
  }

  function go(view) {
    alert.textContent = "";
    return load(view).catch((error) => {
      // Rows from the filter before would pass for this one's.
      fill(listing);
      alert.textContent = error.message;
    });
  }

  const search = () =>
    go({
      filter: { patient: patient.value.trim(), status: status.value, model: model.value },
      cursors: [],
    });
  for (const menu of [status, model]) menu.addEventListener("change", search);
  const controls = [
    labelled("Patient reference, in full", patient),
    labelled("Status", status),
    labelled("Model", model),
  ];
  const filters = form(
    search,
    h(
      "div.filters",
      controls.map((each) => each.element),
      h("button", "Search"),
    ),
  );
  await load(first);
  return [
    pageHead("Episodes", h("p.note", "Every work-up, newest first.")),
    h("div.card", filters, alert, listing),
  ];
}

function noneWords({ patient, status, model }) {
  if (patient)
    return "No episodes match. Type the whole reference, or an identifier as SYSTEM|VALUE.";
  return status || model ? "No episodes match." : "No work-up has been begun yet.";
}

async function row(session) {
  const model = await loadModel(session.model.name, session.model.version);
  const { outcome, closed } = session;
  return [
    h("a", { href: at`#/episodes/${session.id}` }, patientName(session)),
    stateBadge(session),
    outcome
      ? `Confirmed: ${model.diagnosisTitle(outcome.diagnosis)}`
      : closed
        ? "–"
        : answerWords(session, model),
    model.title,
    when(session.created_at),
    model.money(session.cost.spent),
  ];
}

function pager(cursors, next, turn) {
  if (!cursors.length && !next) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    button("Newer", () => turn(cursors.slice(0, -1)), { disabled: !cursors.length }),
    h("span.note", `Page ${cursors.length + 1}`),
    button("Older", () => turn([...cursors, next]), { disabled: !next }),
  );
}
