// The answer: the next test, a diagnosis, the lack of one, or how the work-up was closed.

import { button, factList, h } from "./dom.js";
import { warningList } from "./parts.js";
import { testForm } from "./test-form.js";
import { answerWords, chance, list, stateOf, when } from "./words.js";

export function advicePanel(workup) {
  const { session } = workup;
  if (session.closed) return closed(workup);
  if (session.status === "ineligible") {
    return panel(
      "closed",
      "Not eligible",
      "This model does not apply",
      h("p", session.explanation.summary),
    );
  }
  if (session.next) return nextTest(workup);
  return session.diagnosis.conclusive ? diagnosis(workup) : inconclusive(workup);
}

function panel(kind, label, title, ...children) {
  const heading = h("h2", { tabindex: -1 }, h("span.kicker", label), " ", title);
  return h(`section.card.advice.${kind}`, { "aria-label": "Advice" }, heading, children);
}

const reasons = ({ session, model }) => [
  h("p.why", session.explanation.summary),
  warningList(session.warnings, model),
];

function nextTest(workup) {
  const { next } = workup.session;
  const notes = [
    workup.model.money(next.cost),
    next.pending ? "already ordered" : next.delayed && "the result takes time",
  ];
  return panel(
    "open",
    next.pending ? "Waiting for the result" : "Next test",
    next.title,
    h("p.price", notes.filter(Boolean).join(" · ")),
    reasons(workup),
    next.together.length > 0 && together(workup),
    workup.editable && testForm(workup, next.test),
  );
}

function together(workup) {
  const { next } = workup.session;
  const titles = list(next.together.map((name) => workup.model.testTitle(name)));
  const order = () => workup.send("observe", { pending: [next.test, ...next.together] });
  return h(
    "div.together",
    h("p", `Nearly always needed next, from the same sample or visit: ${titles}.`),
    workup.editable && button("Mark all as ordered", order),
  );
}

function diagnosis(workup) {
  const { session, model } = workup;
  const { label, probability, cost } = session.diagnosis;
  const facts = factList([
    ["Probability", chance(probability)],
    ["Cost of this work-up", model.money(cost)],
    ["Ordering everything", model.money(model.full_cost)],
  ]);
  return panel("diagnosed", "Diagnosis", model.diagnosisTitle(label), facts, reasons(workup));
}

function inconclusive(workup) {
  const advice = h("p.note", "Use your own judgement. A further result may still settle it.");
  return panel("caution", "Inconclusive", "No diagnosis can be given", reasons(workup), advice);
}

function closed({ session, model }) {
  const { closed: closing, outcome } = session;
  const title = outcome
    ? `Confirmed: ${model.diagnosisTitle(outcome.diagnosis)}`
    : stateOf(session)[1];
  const counts = session.probabilities !== null && closing.reason !== "cancelled";
  const answer = session.diagnosis ? answerWords(session, model) : "It had not reached one.";
  return panel(
    "closed",
    `Closed ${when(closing.at)}`,
    title,
    closing.note && h("p.given", closing.note),
    counts && h("p", h("b", "The model's answer. "), answer),
    closing.reason !== "cancelled" && warningList(session.warnings, model),
  );
}
