// What a session's answer amounts to, in words. The API calls a best guess "diagnosed"; we never do.

import { chance, list } from "./words.js";

/** @type {Record<string, string>} */
export const CLOSINGS = {
  outcome: "Outcome recorded",
  cancelled: "Cancelled",
  abandoned: "Closed after a long silence",
  withdrawn: "Closed: its model was withdrawn",
};

/** @param {Answer} answer @param {string} kind */
export const warningsOf = (answer, kind) => answer.warnings.filter(({ code }) => code === kind);

/** @param {Answer} answer */
export const redFlags = (answer) => warningsOf(answer, "red_flag");

/**
 * Closing hides a session's status. Withdrawal apart, only ineligibility leaves no probabilities.
 * @param {Session} session
 */
export const wasIneligible = (session) =>
  session.probabilities === null &&
  !session.shadow &&
  !warningsOf(session, "model_withdrawn").length;

/**
 * The API calls a patient ineligible who is reported dead or merged, and would be sent for a test.
 * @param {Session} session
 */
export const isBarred = ({ status, identity }) =>
  status === "ineligible" && (identity.deceased || identity.merged);

/**
 * The tests to order now, or the one that is awaited.
 * @param {Api["NextTest"]} next
 */
export const roundOf = (next) =>
  next.minutes == null || next.pending ? [next.test] : [next.test, ...next.together];

/**
 * A session's state: its style and its name.
 * @param {Session} session @returns {Badge}
 */
export function stateOf(session) {
  const { closed, next, diagnosis } = session;
  if (closed) return ["closed", CLOSINGS[closed.reason] ?? "Closed"];
  if (session.shadow) return ["closed", "Silent trial"];
  if (redFlags(session).length) return ["flag", "Red flag"];
  if (isBarred(session)) return ["caution", "No advice"];
  if (session.status === "ineligible") return ["closed", "Not eligible"];
  if (next) return ["open", next.pending ? "Awaiting a result" : "Test advised"];
  if (diagnosis.disposition === "refer") return ["caution", "Refer"];
  if (!diagnosis.conclusive) return ["caution", "Inconclusive"];
  return [
    "diagnosed",
    { rule_in: "Ruled in", rule_out: "Ruled out" }[diagnosis.disposition] ?? "Diagnosed",
  ];
}

/**
 * The advice in one line.
 * @param {Answer} answer @param {Model} model
 */
export function answerWords(answer, model) {
  const flags = redFlags(answer).map(({ message }) => message);
  return flags.length ? `Red flag: ${flags.join(" · ")}` : adviceWords(answer, model);
}

/**
 * The advice apart from any red flag. A referral never names the model's guess.
 * @param {Answer} answer @param {Model} model
 */
export function adviceWords({ next, diagnosis, probabilities }, model) {
  if (next) {
    const tests = roundOf(next).map((test) => model.testTitle(test));
    return `${next.pending ? "Waiting for" : tests.length > 1 ? "Next tests" : "Next test"}: ${list(tests)}`;
  }
  if (!diagnosis) return "No advice";
  if (diagnosis.disposition === "refer") return "Refer: no diagnosis";
  if (!diagnosis.conclusive) return "Inconclusive: no diagnosis";
  const { positive } = model.catalogue;
  if (diagnosis.disposition === "rule_out" && model.labels.length === 2)
    return `Ruled out: ${model.diagnosisTitle(positive)} (${chance(probabilities[positive])} likely)`;
  const opening = diagnosis.disposition === "rule_in" ? "Ruled in" : "Diagnosis";
  return `${opening}: ${model.diagnosisTitle(diagnosis.label)} (${chance(diagnosis.probability)})`;
}
