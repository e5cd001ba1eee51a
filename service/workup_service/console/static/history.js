// Everything that was reported and advised in one episode, oldest first.

import { actorWords, answerWords, STATES } from "./answers.js";
import { at, get } from "./api.js";
import { launchId } from "./credential.js";
import { factList, h, pageHead } from "./dom.js";
import { doubtWords } from "./identity.js";
import { loadModel } from "./model.js";
import { badge, stateBadge, warningList, withdrawalReason } from "./parts.js";
import { redrawOnChange } from "./polling.js";
import { counted, list, patientName, takenWords, UNUSED, when } from "./words.js";

const MOST_LISTED = 15;
/** @type {Record<string, string>} */
const KINDS = {
  created: "Work-up begun",
  observed: "Reported",
  merged: "Records merged",
  expired: "Time passed",
  acknowledged: "Acknowledged",
  amended: "Changed after closing",
  ...Object.fromEntries(Object.entries(STATES).map(([state, [, words]]) => [state, words])),
};
/** @type {Record<Api["ResultChange"], string>} */
const CHANGES = {
  new: "",
  corrected: "corrected",
  retracted: "retracted",
  replaced: "replaced by another copy",
  now_used: "now in use",
  aged_out: "no longer used",
};

/** @param {Visit} visit */
export async function historyPage({ name: id, signal }) {
  const [session, { events }] = await Promise.all([
    get("/sessions/{id}", { id }),
    get("/sessions/{id}/events", { id }),
  ]);
  const model = await loadModel(session.model.name, session.model.version);
  redrawOnChange(signal, session, () => get("/sessions/{id}", { id }));
  const facts = factList([
    ["Status", stateBadge(session)],
    ["Model", model.title],
    ["Version", h("code", model.version)],
    ["Spent", model.money(session.cost.spent)],
  ]);
  const back = h("a.button", { href: at`#/episodes/${id}` }, "Back to the work-up");
  const withdrawn = session.warnings.filter(({ code }) => code === "model_withdrawn");
  return [
    pageHead(launchId() ? "History" : `History: ${patientName(session)}`, facts, back),
    warningList(withdrawn, model),
    withdrawalReason(session),
    h(
      "ol.card.timeline",
      events.map((event) => entry(event, model)),
    ),
  ];
}

/** @param {Api["EventView"]} event @param {Model} model */
function entry(event, model) {
  const { recommendation: advice, results } = event;
  const lines = results.map((result) => resultLine(result, model));
  const corrects =
    event.kind === "observed" &&
    results.length > 0 &&
    results.every(({ change }) => change === "corrected");
  return h(
    "li",
    h(
      "div.note",
      h("time", { datetime: event.at }, when(event.at)),
      h("small", { title: event.actor }, event.actor_name ?? actorWords(event.actor)),
    ),
    h(
      "div",
      h(
        "h2",
        corrects ? "Corrected" : KINDS[event.kind],
        event.followed === false && badge("closed", "Departed from the advice"),
      ),
      lines.length > MOST_LISTED
        ? h("details", h("summary", counted(lines.length, "finding")), lines)
        : lines,
      changes(event, model).map((line) => h("p", line)),
      event.reason && h("p.given", event.reason),
      advice &&
        h(
          "div.advised",
          h("b", answerWords({ ...advice, display: event.display }, model)),
          h("p.note", advice.explanation.summary),
        ),
      advice && warningList(advice.warnings, model),
    ),
  );
}

/** @param {Api["ResultEvent"]} result @param {Model} model */
function resultLine(result, model) {
  const { finding, previous, unused_because: why } = result;
  const notes = [
    result.observed_at && `taken ${takenWords(result)}`,
    previous ? `corrected from ${model.valueWords(finding, previous)}` : CHANGES[result.change],
    why && `not used: ${UNUSED[why]}`,
  ];
  return h(
    "p",
    `${model.fullTitle(finding)}: `,
    h(result.change === "retracted" ? "s" : "b", model.resultWords(result)),
    notes.map((note) => note && h("span.note", ` · ${note}`)),
  );
}

/** @param {Api["EventView"]} event @param {Model} model */
function changes(event, model) {
  /** @param {string[]} names */
  const tests = (names) => list(names.map((name) => model.testTitle(name)));
  const cancelled = event.not_pending.filter((name) => !event.available.includes(name));
  const paid = event.charges.filter((charge) => !charge.prior);
  return [
    event.pending.length && `Ordered: ${tests(event.pending)}`,
    event.unavailable.length && `Declined or unavailable: ${tests(event.unavailable)}`,
    event.available.length && `Available, and not on order: ${tests(event.available)}`,
    cancelled.length && `Order cancelled: ${tests(cancelled)}`,
    event.identity && (doubtWords(event.identity) || "The doubt about the patient was resolved"),
    event.budget != null && `Budget raised to ${model.money(event.budget)}`,
    ...paid.map(({ test, cost }) => `Charged ${model.money(cost)} for ${model.testTitle(test)}`),
    event.kind === "outcome" && `Confirmed: ${model.diagnosisTitle(event.outcome)}`,
  ].filter(Boolean);
}
