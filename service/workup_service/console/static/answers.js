// The words for the state that the service gives a session. See formats/display.py.

import { chance, clockTime, list, when } from "./words.js";

/** @type {Record<Api["DisplayState"], Badge>} */
export const STATES = {
  red_flag: ["flag", "Red flag"],
  test_advised: ["open", "Test advised"],
  awaiting_result: ["open", "Awaiting a result"],
  ruled_out: ["diagnosed", "Ruled out"],
  ruled_in: ["diagnosed", "Ruled in"],
  diagnosed: ["diagnosed", "Diagnosed"],
  disputed: ["caution", "Model disagrees"],
  refer: ["caution", "Refer"],
  inconclusive: ["caution", "Inconclusive"],
  no_advice: ["caution", "No advice"],
  ineligible: ["closed", "Not eligible"],
  silent_trial: ["closed", "Silent trial"],
  outcome: ["closed", "Outcome recorded"],
  cancelled: ["closed", "Cancelled"],
  abandoned: ["closed", "Closed after a long silence"],
  withdrawn: ["closed", "Closed: its model was withdrawn"],
};

/**
 * The advice in one line.
 * @param {Answer} answer @param {Model} model
 */
export function answerWords(answer, model) {
  const flags = answer.display.red_flags;
  return flags.length ? `Red flag: ${flags.join(" · ")}` : adviceWords(answer, model);
}

/**
 * The advice apart from any red flag. A referral never names the model's guess.
 * @param {Answer} answer @param {Model} model
 */
export function adviceWords({ display, diagnosis, probabilities }, model) {
  const tests = list(display.round.map((test) => model.testTitle(test)));
  const [, name] = STATES[display.advice];
  const { positive } = model.catalogue;
  switch (display.advice) {
    case "test_advised":
      return `${display.round.length > 1 ? "Next tests" : "Next test"}: ${tests}`;
    case "awaiting_result":
      return `Waiting for: ${tests}`;
    case "refer":
    case "inconclusive":
      return `${name}: no diagnosis`;
    case "disputed":
      return `The protocol says ${protocolAnswer(diagnosis, model)}, and the model disagrees`;
    case "ruled_out":
      if (model.labels.length === 2)
        return `${name}: ${model.diagnosisTitle(positive)} (${chance(probabilities[positive])} likely)`;
      break;
    case "ruled_in":
    case "diagnosed":
      break;
    default:
      return name;
  }
  const opening = display.advice === "ruled_in" ? name : "Diagnosis";
  return `${opening}: ${model.diagnosisTitle(diagnosis.label)} (${chance(diagnosis.probability)})`;
}

/** @param {Api["Conclusion"]} diagnosis @param {Model} model */
const protocolAnswer = ({ disposition, label }, model) =>
  disposition === "rule_out" ? "“ruled out”" : `“${model.diagnosisTitle(label)}”`;

/**
 * When to take a repeat's sample.
 * @param {Api["RepeatTiming"]} repeat
 */
export function timingWords({ timing, not_before: from, not_after: until }) {
  const today = new Date().toDateString();
  const [start, end] = [from, until].map((time) =>
    new Date(time).toDateString() === today ? clockTime(time) : when(time),
  );
  return {
    not_yet: `Not yet due: take the sample between ${start} and ${end}`,
    due: `Due now: take the sample by ${end}`,
    closing: `Due now: take the sample by ${end}, or it will be too late`,
    overdue: `Overdue: no result of a sample taken between ${start} and ${end}`,
  }[timing];
}

/** @param {Session} session */
export function acknowledgedWords({ acknowledgement, display }) {
  const { at, actor, actor_name: name } = acknowledgement;
  const isOnShow = ["red_flag", "refer", "inconclusive", "disputed"].includes(display.state);
  const opening = isOnShow ? "Acknowledged" : "An earlier red flag or referral was acknowledged";
  return `${opening} by ${name ?? actorWords(actor)}, ${when(at)}`;
}

/** @param {string} actor */
export const actorWords = (actor) =>
  actor === "local" ? "a local user" : actor?.replace(/^(cli|jwt):/, "");
