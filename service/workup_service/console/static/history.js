// Everything that was reported and advised in one episode, oldest first.

import { answerWords, CLOSINGS, warningsOf } from "./answers.js";
import { at, get } from "./api.js";
import { launchId } from "./credential.js";
import { factList, h, pageHead } from "./dom.js";
import { doubtWords } from "./identity.js";
import { loadModel } from "./model.js";
import { badge, stateBadge, warningList, withdrawalReason } from "./parts.js";
import { counted, list, patientName, when } from "./words.js";

const MOST_LISTED = 15;
/** @type {Record<string, string>} */
const KINDS = {
  created: "Work-up begun",
  observed: "Reported",
  merged: "Records merged",
  ...CLOSINGS,
};
const EFFECTS = {
  corrected: "· corrected from",
  replaced: "· a later result than",
  ignored: "· not used, in favour of",
};

/** @param {Visit} visit */
export async function historyPage({ name: id }) {
  const [session, { events }] = await Promise.all([
    get("/sessions/{id}", { id }),
    get("/sessions/{id}/events", { id }),
  ]);
  const model = await loadModel(session.model.name, session.model.version);
  const facts = factList([
    ["Status", stateBadge(session)],
    ["Model", model.title],
    ["Version", h("code", model.version)],
    ["Spent", model.money(session.cost.spent)],
  ]);
  const back = h("a.button", { href: at`#/episodes/${id}` }, "Back to the work-up");
  const standing = new Map();
  const withdrawn = warningsOf(session, "model_withdrawn");
  return [
    pageHead(launchId() ? "History" : `History: ${patientName(session)}`, facts, back),
    warningList(withdrawn, model),
    withdrawalReason(session),
    h(
      "ol.card.timeline",
      events.map((event) => entry(event, model, standing)),
    ),
  ];
}

/**
 * `standing` holds each finding's value before the event, and is brought up to date.
 * @param {Api["EventView"]} event
 * @param {Model} model
 * @param {Map<string, Api["ReportedValue"]>} standing
 */
function entry(event, model, standing) {
  const advice = event.recommendation;
  const lines = valueLines(event, model, standing);
  const corrects = lines.length > 0 && lines.every((line) => line.matches(".correction"));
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
        corrects ? "Corrected" : (KINDS[event.kind] ?? event.kind),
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
          h("b", answerWords(advice, model)),
          h("p.note", advice.explanation.summary),
        ),
      advice && warningList(advice.warnings, model),
    ),
  );
}

/** @param {string} actor */
const actorWords = (actor) =>
  actor === "local" ? "A local user" : actor?.replace(/^(cli|jwt):/, "");

/**
 * @param {Api["EventView"]} event
 * @param {Model} model
 * @param {Map<string, Api["ReportedValue"]>} standing
 */
function valueLines(event, model, standing) {
  /** @param {string} name @param {Api["ReportedValue"]} result */
  const words = (name, result) =>
    (result.not_measured ? "not obtained" : model.enteredWords(name, result, result.original)) +
    (result.observed_at ? `, taken ${when(result.observed_at)}` : "");
  /** @param {string} name @param {...Content} content */
  const line = (name, ...content) => h("p", `${model.fullTitle(name)}: `, content);
  const reported = Object.entries(event.observations).map(([name, result]) => {
    const earlier = standing.get(name);
    const effect = earlier && effectOn(earlier, result, event, name);
    if (result.value !== null && effect !== "ignored") standing.set(name, result);
    const note = effect && h("span.note", ` ${EFFECTS[effect]} ${words(name, earlier)}`);
    const element = line(name, h("b", words(name, result)), note);
    element.classList.toggle("correction", effect === "corrected");
    return element;
  });
  const retracted = event.retract
    .filter((name) => standing.has(name) && (event.observations[name]?.value ?? null) === null)
    .map((name) => {
      const earlier = standing.get(name);
      standing.delete(name);
      return line(name, h("b", "retracted"), h("span.note", ` · it was ${words(name, earlier)}`));
    });
  return [...reported, ...retracted];
}

/**
 * What a second value for one finding did. Only one with a later time is another measurement.
 * @param {Api["ReportedValue"]} earlier
 * @param {Api["ReportedValue"]} result
 * @param {Api["EventView"]} event
 * @param {string} name
 */
function effectOn(earlier, result, event, name) {
  const retracted = event.retract.includes(name);
  if (result.value === null) return retracted ? null : "ignored";
  /** @param {Api["Caution"]} warning */
  const older = ({ code, finding }) => code === "older_result_ignored" && finding === name;
  if (event.recommendation?.warnings.some(older)) return "ignored";
  /** @param {keyof Api["ReportedValue"]} field */
  const same = (field) => JSON.stringify(result[field]) === JSON.stringify(earlier[field]);
  if (same("value") && same("comparator") && same("original") && same("observed_at")) return null;
  return retracted || !result.observed_at || same("observed_at") ? "corrected" : "replaced";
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
