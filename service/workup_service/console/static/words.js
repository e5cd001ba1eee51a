// Numbers, times and states as a clinician reads them.

export const SIGNS = { "<": "<", "<=": "≤", ">=": "≥", ">": ">" };

const UNIT_NAMES = new Map([
  ["a", "years"],
  ["mo", "months"],
  ["wk", "weeks"],
  ["d", "days"],
  ["mm[Hg]", "mmHg"],
]);

export const unitName = (unit) => UNIT_NAMES.get(unit) ?? unit ?? "";

/** With no separators, which half the world would read as a decimal comma. */
export const plain = (value, digits = 12) => String(Number(value.toPrecision(digits)));

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export function money(amount, currency) {
  const cents = Number.isInteger(amount) ? 0 : 2;
  const digits =
    amount > 0 && amount < 0.1
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: cents, maximumFractionDigits: cents };
  const name = currency === "unit" && amount !== 1 ? "units" : currency;
  return `${amount.toLocaleString("en", digits)}\u00a0${name}`;
}

export const percent = (share) => `${Math.round(100 * share)}%`;

/** A probability is never shown as certain. */
export const chance = (share) => (share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : percent(share));

export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const list = (names) => new Intl.ListFormat("en-GB").format(names);

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const patientName = (session) =>
  session.patient_ref ?? session.identifiers[0]?.value ?? `Episode ${session.id.slice(-6)}`;

export const CLOSINGS = {
  outcome: "Outcome recorded",
  cancelled: "Cancelled",
  abandoned: "Closed after a long silence",
  withdrawn: "Closed: its model was withdrawn",
};

/** A session's state: its style and its name. The API calls a best guess "diagnosed"; we never do. */
export function stateOf(session) {
  if (session.closed) return ["closed", CLOSINGS[session.closed.reason] ?? "Closed"];
  if (session.status === "ineligible") return ["closed", "Not eligible"];
  if (session.next) return ["open", session.next.pending ? "Awaiting a result" : "In progress"];
  return session.diagnosis.conclusive ? ["diagnosed", "Diagnosed"] : ["caution", "Inconclusive"];
}

/** The advice in one line. */
export function answerWords(answer, model) {
  const { next, diagnosis } = answer;
  if (next) return `${next.pending ? "Waiting for" : "Next test"}: ${next.title}`;
  if (!diagnosis) return "No advice";
  if (!diagnosis.conclusive) return "Inconclusive: no diagnosis";
  return `Diagnosis: ${model.diagnosisTitle(diagnosis.label)} (${chance(diagnosis.probability)})`;
}
