// Every result so far with its time, which of them the model reads, and the tests that are awaited.

import { openAddition, openCorrection } from "./corrections.js";
import { button, card, h } from "./dom.js";
import { badge, repeatTiming } from "./parts.js";
import { openTest } from "./test-dialog.js";
import { counted, takenWords, UNUSED } from "./words.js";

const MOST_LISTED = 8;

/** @param {Workup} workup */
export function resultsPanel(workup) {
  const { session, model } = workup;
  // A test of which nothing was obtained is listed as unavailable.
  const results = session.results.filter(
    ({ used, finding }) => !used || Object.hasOwn(session.observations, finding),
  );
  /** @param {Result} result */
  const testOf = (result) => model.testOf.get(result.finding).name;
  const names = new Set([
    ...session.cost.charges.map((charge) => charge.test),
    ...results.map(testOf),
    ...session.pending,
    // A lapsed repeat test is listed only if it had been advised or ordered.
    ...session.unavailable.filter((test) => !session.display.needless.includes(test)),
  ]);
  const rows = [...names].map((name) =>
    row(
      workup,
      model.tests.get(name),
      results.filter((result) => testOf(result) === name),
    ),
  );
  const panel = card(
    "Results",
    rows.length
      ? h("ul.rows", rows, derivedRows(workup))
      : h("p.note", "Nothing has been entered yet."),
  );
  panel.classList.add("results");
  return panel;
}

/**
 * One test's results, grouped by their time, oldest first. A group has each finding at most once.
 * @param {Result[]} results
 */
function samplesOf(results) {
  /** @param {Result} result */
  const time = (result) => Date.parse(result.observed_at ?? result.presumed_at) || 0;
  /** @type {Result[][]} */
  const samples = [];
  for (const result of results) {
    const sample = samples.find(
      (each) =>
        time(each[0]) === time(result) && each.every(({ finding }) => finding !== result.finding),
    );
    if (sample) sample.push(result);
    else samples.push([result]);
  }
  return samples.sort((a, b) => time(a[0]) - time(b[0]));
}

/** @param {Workup} workup @param {Test} test @param {Result[]} results */
function row(workup, test, results) {
  const { session, model, editable } = workup;
  const samples = samplesOf(results);
  const charge = session.cost.charges.find((each) => each.test === test.name);
  const repeat = session.display.repeats.find((each) => each.test === test.name);
  const pending = session.pending.includes(test.name);
  const declined = session.unavailable.includes(test.name) && repeat?.timing !== "overdue";
  /** @param {string} text @param {() => unknown} act @param {string} [which] */
  const action = (text, act, which) =>
    editable &&
    button(text, act, {
      class: "link",
      "aria-label": `${text}: ${test.title}${which ? `, ${which}` : ""}`,
    });
  const restore = () => workup.send("observe", { available: [test.name] });
  const lines = samples.map((sample) =>
    h(
      "div.sample",
      h("div", valueList(model, test, sample, results), h("small.taken", takenWords(sample[0]))),
      action(
        "Correct",
        () => openCorrection(workup, test, sample),
        samples.length > 1 && takenWords(sample[0]),
      ),
    ),
  );
  const actions = [
    samples.length > 0 && !test.repeats && action("Add result", () => openAddition(workup, test)),
    (pending || repeat) && action("Enter result", () => openTest(workup, test.name)),
    pending && action("Cancel order", restore),
    declined && action("Make available", restore),
  ];
  return h(
    "li",
    h("b", test.title),
    h(
      "div",
      lines,
      pending && badge("open", "Ordered"),
      declined && badge("closed", "Declined or unavailable"),
      repeat && h("p", repeatTiming(repeat)),
      !samples.length && !pending && !declined && !repeat && badge("closed", "Retracted"),
    ),
    h("span.charge", charge && (charge.prior ? "no charge" : model.money(charge.cost))),
    h("div.row-actions", actions),
  );
}

/** @param {Model} model @param {Test} test @param {Result[]} sample @param {Result[]} all */
function valueList(model, test, sample, all) {
  const lines = sample.map((result) => {
    const { title } = model.finding(result.finding);
    const hasRival = all.some((each) => each !== result && each.finding === result.finding);
    return h(
      "p",
      title !== test.title && h("span.note", `${title}: `),
      model.resultWords(result),
      result.used
        ? hasRival && [" ", badge("open", "In use")]
        : h("small.unused", `Not used: ${UNUSED[result.unused_because]}`),
    );
  });
  if (lines.length <= MOST_LISTED) return lines;
  return h("details", h("summary", counted(lines.length, "finding")), lines);
}

/** @param {Workup} workup */
const derivedRows = ({ session, model }) =>
  Object.entries(session.derived).map(([name, value]) =>
    h(
      "li",
      h("b", model.finding(name).title),
      h(
        "div",
        h("p", model.derivedWords(name, value)),
        h("small.taken", "worked out from the results in use"),
      ),
    ),
  );
