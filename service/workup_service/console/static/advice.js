// The answer: a red flag, the next tests, a diagnosis, the lack of one, or how the work-up was closed.

import { acknowledgementPart } from "./acknowledge.js";
import { adviceWords, answerWords, STATES } from "./answers.js";
import { raiseButton } from "./budget.js";
import { button, factList, h } from "./dom.js";
import { ordersPanel } from "./orders.js";
import { repeatTiming, warningList, withdrawalReason } from "./parts.js";
import { openTest } from "./test-dialog.js";
import { testForm, wantedFindings } from "./test-form.js";
import { chance, duration, list, when } from "./words.js";

/** @param {Workup} workup */
export function advicePanel(workup) {
  const shown = panelFor(workup);
  shown.append(acknowledgementPart(workup) || "");
  return shown;
}

/** @param {Workup} workup */
function panelFor(workup) {
  const { session } = workup;
  const { state, red_flags: flags } = session.display;
  if (session.closed) return closed(workup);
  if (flags.length) return redFlag(workup);
  switch (state) {
    case "silent_trial":
      return panel("closed", "Silent trial", "No advice is shown");
    case "no_advice":
      return panel("closed", "No advice", "No test is proposed", reasons(workup));
    case "ineligible":
      return ineligible(workup);
    case "test_advised":
    case "awaiting_result":
      return nextTests(workup);
    case "refer":
    case "inconclusive":
      return noDiagnosis(workup);
    case "disputed":
      return disputed(workup);
    default:
      return diagnosis(workup);
  }
}

/**
 * The tests whose entry forms are shown in the advice panel.
 * @param {Workup} workup
 */
export const testsAskedFor = ({ session, editable }) => (editable ? session.display.asked_for : []);

/**
 * @param {string} kind @param {string} label @param {Content} title @param {...Content} children
 */
function panel(kind, label, title, ...children) {
  const heading = h("h2", { tabindex: -1 }, h("span.kicker", label), " ", title);
  return h(`section.card.advice.${kind}`, { "aria-label": "Advice" }, heading, children);
}

/** @param {Workup} workup @param {string} [shown] A sentence that has a place of its own. */
const reasons = ({ session, model }, shown = "") => [
  h("p.why", session.explanation.summary.replace(shown, "")),
  warningList(
    session.warnings.filter(({ code, message }) => code !== "red_flag" && message !== shown),
    model,
  ),
];

/** @param {Workup} workup */
function redFlag(workup) {
  const { session, model } = workup;
  const besides = h("p", h("b", adviceWords(session, model)));
  return panel("flag", "Red flag", flagWords(session), besides, reasons(workup));
}

/** @param {Session} session */
const flagWords = ({ display }) =>
  display.red_flags.map((message) => h("span.flag-words", message));

/**
 * The panel for a protocol's answer that the probabilities contradict. Both are shown together.
 * @param {Workup} workup
 */
function disputed(workup) {
  const { session, model } = workup;
  const { message } = session.warnings.find(({ code }) => code === "protocol_disagrees");
  return panel(
    "caution",
    "Check before you act",
    adviceWords(session, model),
    h("p", h("b", message)),
    reasons(workup, message),
  );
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
  const round = session.display.round;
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
    session.display.repeats
      .filter(({ test }) => round.includes(test))
      .map((repeat) =>
        h("p", round.length > 1 && `${model.testTitle(repeat.test)}. `, repeatTiming(repeat)),
      ),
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
  // Put "ruled out" in the title too, or the disease's name in large type reads as the diagnosis.
  const [kicker, title] = onlyRuledOut
    ? ["Ruled out", `${ruledOut} is ruled out`]
    : [disposition === "rule_in" ? "Ruled in" : "Diagnosis", model.diagnosisTitle(label)];
  return panel("diagnosed", kicker, title, facts, reasons(workup));
}

/** @param {Workup} workup */
function noDiagnosis(workup) {
  const { diagnosis, display } = workup.session;
  const wanted = diagnosis.unsettled_by;
  const [kicker, title] =
    display.advice === "refer"
      ? ["Refer", "A clinician must decide"]
      : ["Inconclusive", "No diagnosis can be given"];
  const otherwise = h("p.note", "Use your own judgement. A further result may still settle it.");
  return panel(
    "caution",
    kicker,
    title,
    reasons(workup, wanted?.message),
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
function closed(workup) {
  const { session, model } = workup;
  const { closed: closing, outcome } = session;
  const title = outcome
    ? `Confirmed: ${model.diagnosisTitle(outcome.diagnosis)}`
    : STATES[closing.reason][1];
  const counts = session.probabilities !== null && closing.reason !== "cancelled";
  const answer = session.diagnosis ? answerWords(session, model) : "It had not reached one.";
  if (session.display.state === "red_flag")
    return panel(
      "flag",
      "Red flag",
      flagWords(session),
      h(
        "p",
        h("b", "This patient needs a clinician. "),
        "The work-up was closed when its model was withdrawn.",
      ),
      withdrawalReason(session),
    );
  return panel(
    "closed",
    `Closed ${when(closing.at)}`,
    title,
    closing.note && h("p.given", closing.note),
    counts && h("p", h("b", "The model's answer. "), answer),
    session.display.advice === "ineligible" &&
      h("p", h("b", "Not eligible. "), session.explanation.summary),
    closing.reason !== "cancelled" && warningList(session.warnings, model),
    withdrawalReason(session),
  );
}
