// Everything that was reported and advised in one episode, oldest first.

import { at, get } from "./api.js";
import { factList, h, pageHead } from "./dom.js";
import { loadModel } from "./model.js";
import { badge, stateBadge, warningList } from "./parts.js";
import { CLOSINGS, answerWords, counted, list, patientName, when } from "./words.js";

const MOST_LISTED = 15;
const KINDS = { created: "Work-up begun", observed: "Reported", ...CLOSINGS };
const MARKS = {
  pending: "Ordered",
  unavailable: "Declined or unavailable",
  available: "Available, and not on order",
};

export async function historyPage({ name: id }) {
  const [session, { events }] = await Promise.all([
    get(at`sessions/${id}`),
    get(at`sessions/${id}/events`),
  ]);
  const model = await loadModel(session.model.name, session.model.version);
  const facts = factList([
    ["Status", stateBadge(session)],
    ["Model", model.title],
    ["Version", h("code", model.version)],
    ["Spent", model.money(session.cost.spent)],
  ]);
  const back = h("a.button", { href: at`#/episodes/${id}` }, "Back to the work-up");
  const withdrawn = session.warnings.filter(({ code }) => code === "model_withdrawn");
  return [
    pageHead(`History: ${patientName(session)}`, facts, back),
    warningList(withdrawn, model),
    h(
      "ol.card.timeline",
      events.map((event) => entry(event, model)),
    ),
  ];
}

function entry(event, model) {
  const advice = event.recommendation;
  return h(
    "li",
    h("div.note", h("time", { datetime: event.at }, when(event.at)), h("small", event.actor)),
    h(
      "div",
      h(
        "h2",
        KINDS[event.kind] ?? event.kind,
        event.followed === false && badge("closed", "Departed from the advice"),
      ),
      values(event, model),
      changes(event, model).map((line) => h("p", line)),
      event.reason && h("p.given", event.reason),
      advice &&
        h(
          "div.advised",
          h("b", answerWords(advice, model)),
          h("p.note", advice.explanation.summary),
        ),
      advice && warningList(advice.warnings, model),
    ),
  );
}

function values(event, model) {
  const lines = Object.entries(event.observations).map(([name, reading]) =>
    h("p", `${model.finding(name).title}: `, h("b", model.valueWords(name, reading))),
  );
  if (lines.length <= MOST_LISTED) return lines;
  return h("details", h("summary", counted(lines.length, "finding")), lines);
}

function changes(event, model) {
  const tests = (names) => list(names.map((name) => model.testTitle(name)));
  const cancelled = event.not_pending.filter((name) => !event.available.includes(name));
  const paid = event.charges.filter((charge) => !charge.prior);
  return [
    event.retract.length &&
      `Retracted: ${list(event.retract.map((name) => model.finding(name).title))}`,
    ...Object.entries(MARKS).map(
      ([field, words]) => event[field].length && `${words}: ${tests(event[field])}`,
    ),
    cancelled.length && `Order cancelled: ${tests(cancelled)}`,
    ...paid.map(({ test, cost }) => `Charged ${model.money(cost)} for ${model.testTitle(test)}`),
    event.kind === "outcome" && `Confirmed: ${model.diagnosisTitle(event.outcome)}`,
  ].filter(Boolean);
}
