// The ward's board: every work-up, those with a red flag first, and what each is waiting for.

import { answerWords, redFlags, wasIneligible } from "./answers.js";
import { ask, at, get } from "./api.js";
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
import { doubtWords } from "./identity.js";
import { loadModel } from "./model.js";
import { stateBadge } from "./parts.js";
import { keepFresh } from "./polling.js";
import { recall, remember } from "./tab.js";
import { clockTime, counted, patientName, since, when } from "./words.js";

const PAGE = 20;
const VIEW = "user.worklist";
const STATUSES = [
  ["", "Any status"],
  ["needs_decision", "Needs a decision"],
  ["awaiting_result", "Awaiting a result"],
  ["awaiting_test", "In progress"],
  ["diagnosed", "Answered"],
  ["ineligible", "Not eligible"],
  ["closed", "Closed"],
];
const HEADER = ["Patient", "Status", "Answer", "On order", "Model", "Spent"];

/** @param {Visit} visit */
export async function episodesPage({ signal }) {
  const { models } = await get("/models");
  /** @type {BoardView} */
  let view = recall(VIEW) ?? { filter: {}, cursors: [] };
  /** @type {string} */
  let shown;
  const [alert, listing] = [alertBox(), h("div.listing", { tabindex: -1 })];
  const freshness = h("p.note");

  async function load() {
    const asked = view;
    const query = { ...asked.filter, limit: PAGE, cursor: asked.cursors.at(-1) };
    const page = await ask("/worklist", { ...query, unless: shown });
    const rows = await Promise.all(page.sessions.map(row));
    if (view !== asked || signal.aborted) return;
    if (page.digest !== shown) draw(rows, page.next_cursor);
    shown = page.digest;
    for (const wait of listing.querySelectorAll("time"))
      wait.textContent = since(wait.dateTime, page.now);
    alert.textContent = "";
    freshness.textContent = `Red flags first, then those still waiting. As of ${clockTime(page.now)}.`;
  }

  /** @param {Content[][]} rows @param {string} nextCursor */
  function draw(rows, nextCursor) {
    const focused = document.activeElement;
    const wasHere = listing.contains(focused);
    /** @param {string[]} cursors */
    const turn = (cursors) => go({ ...view, cursors }).then(() => listing.focus());
    fill(
      listing,
      rows.length ? table("Episodes", HEADER, rows, 5) : h("p.empty", noneWords(view)),
      pager(view.cursors, nextCursor, turn),
    );
    if (wasHere)
      (
        [...listing.querySelectorAll("a")].find((link) => link.isEqualNode(focused)) ?? listing
      ).focus();
  }

  /** @param {BoardView} next */
  async function go(next) {
    [view, shown] = [next, undefined];
    remember(VIEW, view);
    try {
      await load();
      const count = listing.querySelectorAll("tbody tr").length;
      announce(`Page ${view.cursors.length + 1}: ${counted(count, "episode")}.`);
    } catch (error) {
      // Rows from the filter before would pass for this one's.
      fill(listing);
      alert.textContent = error.message;
    }
  }

  await load();
  keepFresh(signal, load);
  const filters = filterForm(models, view.filter, (filter) => go({ filter, cursors: [] }));
  return [pageHead("Episodes", freshness), h("div.card", filters, alert, listing)];
}

/**
 * @param {Api["ModelSummary"][]} models
 * @param {BoardView["filter"]} chosen
 * @param {(filter: BoardView["filter"]) => unknown} apply
 */
function filterForm(models, chosen, apply) {
  const search = h("input", { type: "search", value: chosen.search, maxlength: 255 });
  const status = select(STATUSES, chosen.status);
  const names = models.map((each) => [each.name, each.title ?? each.name]);
  const model = select([["", "Any model"], ...names], chosen.model);
  /** @param {Control} control */
  const given = (control) => control.value.trim() || undefined;
  const submit = () =>
    apply({
      search: given(search),
      status: /** @type {BoardView["filter"]["status"]} */ (given(status)),
      model: given(model),
    });
  for (const menu of [status, model]) menu.addEventListener("change", submit);
  // The field's × and Escape empty it without sending the form, and the list would look whole.
  search.addEventListener("input", () => given(search) || submit());
  const fields = [
    labelled("Find a patient", search),
    labelled("Status", status),
    labelled("Model", model),
  ];
  return form(
    submit,
    h(
      "div.filters",
      fields.map((each) => each.element),
      h("button", "Search"),
    ),
  );
}

/** @param {BoardView} view */
const noneWords = ({ filter, cursors }) =>
  cursors.length || Object.values(filter).some(Boolean)
    ? "No episodes match."
    : "No work-up has been begun yet.";

/** @param {Session} session */
async function row(session) {
  const model = await loadModel(session.model.name, session.model.version);
  const name = patientName(session);
  return [
    [
      h("a", { href: at`#/episodes/${session.id}` }, name),
      session.identifiers
        .filter(({ value }) => value !== name)
        .map(({ value }) => h("small", value)),
    ],
    [stateBadge(session), !session.closed && h("small.doubt", doubtWords(session.identity))],
    answer(session, model),
    session.closed || !session.pending.length
      ? h("span.none", "–")
      : h(
          "ul",
          session.pending.map((test) => order(session, model, test)),
        ),
    [h("small", model.title), h("small", `Begun ${when(session.created_at)}`)],
    model.money(session.cost.spent),
  ];
}

/** @param {Session} session @param {Model} model */
function answer(session, model) {
  const { outcome, closed } = session;
  if (!closed) {
    const flags = redFlags(session).map(({ message }) => h("p.flag-words", message));
    const forClinician = flags.length > 0 || session.diagnosis?.conclusive === false;
    const { updated_at: time } = session;
    return [
      flags.length ? flags : answerWords(session, model),
      // At handover, this tells a new referral from one that has stood since the shift before.
      forClinician &&
        h("small.stood", "Unchanged ", h("time", { datetime: time, title: when(time) })),
    ];
  }
  return [
    outcome ? `Confirmed: ${model.diagnosisTitle(outcome.diagnosis)}` : "–",
    wasIneligible(session) && h("small", "Not eligible"),
  ];
}

/** @param {Session} session @param {Model} model @param {string} test */
function order({ ordered_at: times }, model, test) {
  const time = Object.hasOwn(times, test) && times[test];
  return h(
    "li",
    model.testTitle(test),
    " ",
    time && h("time.note", { datetime: time, title: when(time) }),
  );
}

/** @param {string[]} cursors @param {string} next @param {(cursors: string[]) => unknown} turn */
function pager(cursors, next, turn) {
  if (!cursors.length && !next) return null;
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    button("Previous", () => turn(cursors.slice(0, -1)), { disabled: !cursors.length }),
    h("span.note", `Page ${cursors.length + 1}`),
    button("Next", () => turn([...cursors, next]), { disabled: !next }),
  );
}
