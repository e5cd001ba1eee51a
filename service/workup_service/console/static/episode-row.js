// One patient's row on the ward's board.

import { acknowledgedWords, adviceWords } from "./answers.js";
import { at } from "./api.js";
import { h } from "./dom.js";
import { doubtWords } from "./identity.js";
import { loadModel } from "./model.js";
import { repeatTiming, stateBadge } from "./parts.js";
import { own, patientName, when } from "./words.js";

export const HEADER = ["Patient", "Status", "Answer", "Waiting for", "Spent"];

/** @param {Session} session */
export async function episodeRow(session) {
  const model = await loadModel(session.model.name, session.model.version);
  const name = patientName(session);
  const waits = waitsOf(session, model);
  return [
    [
      h("a", { href: at`#/episodes/${session.id}` }, name),
      session.identifiers
        .filter(({ value }) => value !== name)
        .map(({ value }) => h("small", value)),
      h("small", model.title),
      h("small", when(session.created_at)),
    ],
    [stateBadge(session), !session.closed && h("small.doubt", doubtWords(session.identity))],
    answer(session, model),
    waits.length ? h("ul", waits) : h("span.none", "–"),
    model.money(session.cost.spent),
  ];
}

/** @param {Session} session @param {Model} model */
function answer(session, model) {
  const { outcome, closed, display, acknowledgement } = session;
  if (closed && display.state !== "red_flag")
    return [
      outcome ? `Confirmed: ${model.diagnosisTitle(outcome.diagnosis)}` : "–",
      display.advice === "ineligible" && h("small", "Not eligible"),
    ];
  const style = session.needs_acknowledgement ? "p.flag-words" : "p";
  return [
    display.red_flags.length
      ? display.red_flags.map((message) => h(style, message))
      : adviceWords(session, model),
    closed && h("small", "Its model was withdrawn"),
    acknowledgement && h("small", acknowledgedWords(session)),
  ];
}

/**
 * The board fills in each `time` with the length of the wait.
 * @param {Session} session @param {Model} model
 */
function waitsOf(session, model) {
  const { display, advised_at: advised } = session;
  /** @param {string} words @param {string} [since] */
  const wait = (words, since) => [
    words,
    " ",
    since && h("time.note", { datetime: since, title: when(since) }),
  ];
  const awaited = session.closed ? [] : session.pending;
  const tests = new Set([...display.round, ...awaited, ...display.repeats.map(({ test }) => test)]);
  const lines = [...tests].map((test) => {
    const title = model.testTitle(test);
    const repeat = display.repeats.find((each) => each.test === test);
    const toDo = model.detail.bedside.includes(test) ? "not entered" : "not ordered";
    const ordered = awaited.includes(test);
    if (display.to_cancel.includes(test))
      return h("span.flag-words", `${title}: contraindicated, cancel the order`);
    if (repeat)
      return [
        title,
        !ordered && repeat.timing !== "overdue" && ": not ordered",
        repeatTiming(repeat),
      ];
    return ordered
      ? wait(title, own(session.ordered_at, test))
      : wait(`${title}: ${toDo}`, advised);
  });
  return [...(session.needs_acknowledgement ? [wait("A clinician", advised)] : []), ...lines].map(
    (line) => h("li", line),
  );
}
