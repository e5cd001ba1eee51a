// How likely each diagnosis is, how the last change moved that, and which findings weigh most.

import { bar, card, h } from "./dom.js";
import { chance, counted, list, own } from "./words.js";

const MOST_SHOWN = 5;
// Anything weaker would read "odds ×1.0".
const LEAST_WEIGHT = Math.log(1.05);

/** @param {Workup} workup */
export function probabilityPanel(workup) {
  const { session, model, previousProbabilities: earlier } = workup;
  const now = session.probabilities;
  const { positive } = model.catalogue;
  // With two diagnoses the order is fixed, so that the bars do not swap places.
  /** @param {string} label */
  const rank = (label) => (model.labels.length === 2 ? Number(label === positive) : now[label]);
  const rows = [...model.labels]
    .sort((a, b) => rank(b) - rank(a))
    .map((label) => row(model.diagnosisTitle(label), now[label], earlier?.[label] ?? now[label]));
  const rest = rows.splice(MOST_SHOWN);
  const panel = card(
    "Probabilities",
    session.diagnosis?.conclusive === false &&
      h("p.note", "These are estimates, and not a diagnosis."),
    leftOut(workup),
    h("ul.chances", rows),
    rest.length > 0 &&
      h("details", h("summary", `${rest.length} less likely`), h("ul.chances", rest)),
    evidence(workup),
  );
  panel.classList.add("probabilities");
  return panel;
}

/**
 * Notes the samples that the probabilities do not use, as a red flag or referral may rest on one.
 * @param {Workup} workup
 */
function leftOut({ session, model }) {
  const others = session.results
    .filter(({ unused_because: why }) => why === "outranked" || why === "outside_window")
    .map((result) => `${model.fullTitle(result.finding)} ${model.resultWords(result)}`);
  const words = others.length > MOST_SHOWN ? counted(others.length, "other result") : list(others);
  return others.length > 0 && h("p.unused", `These figures leave out ${words}.`);
}

/** @param {string} title @param {number} now @param {number} before */
function row(title, now, before) {
  const points = Math.round(100 * now) - Math.round(100 * before);
  const moved =
    points !== 0 && `${points > 0 ? "up" : "down"} ${counted(Math.abs(points), "point")}`;
  const level = bar(now);
  level.style.setProperty("--before", `${100 * before}%`);
  level.classList.toggle("moved", Boolean(moved));
  return h("li", h("span", title), h("small", moved), h("b", chance(now)), level);
}

/** @param {Workup} workup */
function evidence({ session, model }) {
  const items = session.explanation.evidence.filter(({ weight }) => weight >= LEAST_WEIGHT);
  if (!items.length) return null;
  // The scale is at least 1, or a weak finding would fill its bar when there is no stronger one.
  const scale = Math.max(1, ...items.map((item) => item.weight));
  /** @param {Api["Evidence"]} item @param {boolean} against */
  const line = ({ finding, title: given, weight }, against) => {
    const known = Object.hasOwn(session.observations, finding);
    // The findings of a large test are weighed together, under its name.
    const title = known ? model.fullTitle(finding) : given;
    const derived = own(session.derived, finding);
    const words = known
      ? model.valueWords(finding, session.observations[finding])
      : derived !== undefined && model.derivedWords(finding, derived);
    const value = words && h("span.note", `${title.endsWith("?") ? "" : ":"} ${words}`);
    return h(
      "li",
      h("span", title, value),
      h("small", `odds ${oddsWords(Math.exp(against ? -weight : weight))}`),
      bar(weight / scale),
    );
  };
  /** @param {{heading: string, label: string, against?: boolean}} side */
  const side = ({ heading, label, against }) => {
    const lines = items.filter((item) => item.favours === label).map((item) => line(item, against));
    return h(
      "div",
      h("h3", heading),
      lines.length ? h("ul", lines) : h("p.note", "Nothing of weight so far."),
    );
  };
  return h("div.evidence", sides(model, items).map(side));
}

/** @param {number} factor */
function oddsWords(factor) {
  if (factor > 100) return "over ×100";
  if (factor < 0.01) return "under ×0.01";
  return `×${factor.toFixed(factor < 1 ? 2 : factor < 10 ? 1 : 0)}`;
}

/**
 * The service weighs each finding between the leading diagnosis and its nearest rival.
 * @param {Model} model @param {Api["Evidence"][]} items
 */
function sides(model, items) {
  const { positive } = model.catalogue;
  if (positive !== null && model.labels.length === 2) {
    const title = model.diagnosisTitle(positive);
    return [
      { heading: `For ${title}`, label: positive },
      {
        heading: `Against ${title}`,
        label: model.labels.find((label) => label !== positive),
        against: true,
      },
    ];
  }
  const favoured = new Set(items.map((item) => item.favours));
  return [...favoured].map((label) => ({ heading: `For ${model.diagnosisTitle(label)}`, label }));
}
