// The answer: a red flag, the next tests, a diagnosis, the lack of one, or how the work-up was closed.

import {
  adviceWords,
  answerWords,
  isBarred,
  redFlags,
  roundOf,
  stateOf,
  wasIneligible,
} from "./answers.js";
import { raiseButton } from "./budget.js";
import { button, factList, h } from "./dom.js";
import { ordersPanel } from "./orders.js";
import { warningList, withdrawalReason } from "./parts.js";
import { openTest } from "./test-dialog.js";
import { testForm, wantedFindings } from "./test-form.js";
import { chance, duration, list, when } from "./words.js";

/** @param {Workup} workup */
export function advicePanel(workup) {
  const { session } = workup;
  if (session.closed) return closed(workup);
  if (session.shadow) return panel("closed", "Silent trial", "No advice is shown");
  if (redFlags(session).length) return redFlag(workup);
  if (isBarred(session))
    return panel("closed", "No advice", "No test is proposed", reasons(workup));
  if (session.status === "ineligible") return ineligible(workup);
  if (session.next) return nextTests(workup);
  return session.diagnosis.conclusive ? diagnosis(workup) : noDiagnosis(workup);
}

/**
 * The tests whose forms the panel holds.
 * @param {Workup} workup
 */
export function testsAskedFor({ session, model, editable }) {
  if (!editable || redFlags(session).length || isBarred(session)) return [];
  if (session.status !== "ineligible") return session.next ? [session.next.test] : [];
  const unknown = model.catalogue.eligibility
    .map(({ finding }) => finding)
    .filter((name) => !Object.hasOwn(session.observations, name));
  return [...model.tests.values()]
    .filter((test) => test.columns.some((name) => unknown.includes(name)))
    .map((test) => test.name);
}

/**
 * @param {string} kind @param {string} label @param {Content} title @param {...Content} children
 */
function panel(kind, label, title, ...children) {
  const heading = h("h2", { tabindex: -1 }, h("span.kicker", label), " ", title);
  return h(`section.card.advice.${kind}`, { "aria-label": "Advice" }, heading, children);
}

/** @param {Workup} workup */
const reasons = ({ session, model }) => [
  // The test that could settle an answer has a box of its own.
  h(
    "p.why",
    session.explanation.summary.replace(session.diagnosis?.unsettled_by?.message ?? "", ""),
  ),
  warningList(
    session.warnings.filter(({ code }) => code !== "red_flag"),
    model,
  ),
];

/** @param {Workup} workup */
function redFlag(workup) {
  const { session, model } = workup;
  const messages = redFlags(session).map(({ message }) => h("span.flag-words", message));
  const besides = session.status === "ineligible" ? "Not eligible" : adviceWords(session, model);
  return panel("flag", "Red flag", messages, h("p", h("b", besides)), reasons(workup));
}

/** @param {Workup} workup */
function ineligible(workup) {
  const forms = testsAskedFor(workup).map((name) => testForm(workup, name, []));
  const title = forms.length ? "Enter what is missing to find out" : "This model does not apply";
  return panel("closed", "Not eligible", title, reasons(workup), forms);
}

/** @param {Workup} workup */
function nextTests(workup) {
  const { session, model } = workup;
  const { next } = session;
  const round = roundOf(next);
  /** @param {string[]} tests */
  const titles = (tests) => list(tests.map((name) => model.testTitle(name)));
  const wait = next.minutes
    ? `about ${duration(next.minutes)}`
    : next.delayed && "the result takes time";
  const notes = [
    round.length === 1 && model.money(next.cost),
    next.pending ? "marked as ordered" : wait,
  ];
  return panel(
    "open",
    next.pending
      ? "Waiting for the result"
      : round.length > 1
        ? "Next tests, together"
        : "Next test",
    titles(round),
    h("p.price", notes.filter(Boolean).join(" · ")),
    reasons(workup),
    next.together.length > 0 && together(workup, titles(next.together)),
    workup.editable && ordersPanel(workup),
    workup.editable && round.length > 1 && h("h3", `Result of ${next.title}`),
    workup.editable && testForm(workup, next.test),
  );
}

/** @param {Workup} workup @param {string} titles */
function together(workup, titles) {
  const { next } = workup.session;
  // Questions and examinations take no waiting, so there is nothing to order.
  if (next.minutes === 0) return null;
  const order = () => workup.send("observe", { pending: [next.test, ...next.together] });
  let words = "Order these at once, so that they are waited for once.";
  if (next.minutes == null)
    words = `Nearly always needed next, from the same sample or visit: ${titles}.`;
  else if (next.pending) words = `Order now too, so as to wait only once: ${titles}.`;
  return h("div.together", h("p", words), workup.editable && button("Mark all as ordered", order));
}

/** @param {Workup} workup */
function diagnosis(workup) {
  const { session, model } = workup;
  const { label, probability, cost, disposition } = session.diagnosis;
  const { positive } = model.catalogue;
  const ruledOut = disposition === "rule_out" && model.diagnosisTitle(positive);
  const onlyRuledOut = ruledOut && model.labels.length === 2;
  const facts = factList([
    !onlyRuledOut && ["Probability", chance(probability)],
    ruledOut && [
      onlyRuledOut ? "Chance that remains" : `${ruledOut}, ruled out`,
      chance(session.probabilities[positive]),
    ],
    ["Cost of this work-up", model.money(cost)],
    ["Ordering everything", model.money(model.detail.full_cost)],
  ]);
  // The title must say so too: the name of a disease in large type reads as its diagnosis.
  const [kicker, title] = onlyRuledOut
    ? ["Ruled out", `${ruledOut} is ruled out`]
    : [disposition === "rule_in" ? "Ruled in" : "Diagnosis", model.diagnosisTitle(label)];
  return panel("diagnosed", kicker, title, facts, reasons(workup));
}

/** @param {Workup} workup */
function noDiagnosis(workup) {
  const { disposition, unsettled_by: wanted } = workup.session.diagnosis;
  const [kicker, title] =
    disposition === "refer"
      ? ["Refer", "A clinician must decide"]
      : ["Inconclusive", "No diagnosis can be given"];
  const otherwise = h("p.note", "Use your own judgement. A further result may still settle it.");
  return panel(
    "caution",
    kicker,
    title,
    reasons(workup),
    wanted ? wouldSettle(workup, wanted) : otherwise,
  );
}

/** @param {Workup} workup @param {Api["Obstacle"]} obstacle */
function wouldSettle(workup, { test, obstacle, message }) {
  return h(
    "div.together",
    h("p", h("b", message)),
    h(
      "div.actions",
      obstacle === "budget" && raiseButton(workup),
      workup.editable &&
        obstacle !== "contraindicated" &&
        wantedFindings(workup.session, workup.model.tests.get(test)).length > 0 &&
        button("Open this test", () => openTest(workup, test)),
    ),
  );
}

/** @param {Workup} workup */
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
    wasIneligible(session) && h("p", h("b", "Not eligible. "), session.explanation.summary),
    closing.reason !== "cancelled" && warningList(session.warnings, model),
    withdrawalReason(session),
  );
}
