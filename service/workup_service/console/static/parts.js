// Small pieces that several pages show.

import { STATES, timingWords } from "./answers.js";
import { h } from "./dom.js";

/** @param {Api["ModelSummary"]} model */
export const intendedUse = (model) =>
  h(
    "span.intended-use",
    h("b", "Intended use. "),
    model.intended_use ?? "Its catalogue does not state one.",
  );

/** @param {string} kind @param {string} text */
export const badge = (kind, text) => h(`span.badge.${kind}`, text);

/** @param {Session} session */
export const stateBadge = (session) => badge(...STATES[session.display.state]);

/** @param {Api["RepeatTiming"]} repeat */
export const repeatTiming = (repeat) => h(`span.timing.${repeat.timing}`, timingWords(repeat));

/** @param {Api["Caution"][]} warnings @param {Model} model */
export const warningList = (warnings, model) =>
  warnings.length > 0 &&
  h(
    "ul.warnings",
    { "aria-label": "Warnings" },
    warnings.map(({ code, message }) =>
      code === "red_flag" ? h("li.flag", message) : h("li", model.withTitles(message)),
    ),
  );

/** @param {Session} session */
export const withdrawalReason = ({ withdrawn_reason: reason }) =>
  reason && h("p.given", h("b", "Why the model was withdrawn. "), reason);
