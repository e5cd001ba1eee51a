// Numbers, times and states as a clinician reads them.

export const SIGNS = { "<": "<", "<=": "≤", ">=": "≥", ">": ">" };

const UNIT_NAMES = new Map([
  ["a", "years"],
  ["mo", "months"],
  ["wk", "weeks"],
  ["d", "days"],
  ["mm[Hg]", "mmHg"],
]);

/** @param {string} unit */
export const unitName = (unit) => UNIT_NAMES.get(unit) ?? unit ?? "";

/**
 * A number with no thousands separators, which many readers would take for a decimal comma.
 * @param {number} value
 */
export const plain = (value, digits = 12) => String(Number(value.toPrecision(digits)));

/** @param {number} count @param {string} noun */
export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} amount @param {string} currency */
export function money(amount, currency) {
  const cents = Number.isInteger(amount) ? 0 : 2;
  const digits =
    amount > 0 && amount < 0.1
      ? { maximumSignificantDigits: 2 }
      : { minimumFractionDigits: cents, maximumFractionDigits: cents };
  const name = currency === "unit" && amount !== 1 ? "units" : currency;
  return `${amount.toLocaleString("en", digits)}\u00a0${name}`;
}

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/**
 * A probability is never shown as certain.
 * @param {number} share
 */
export const chance = (share) => (share < 0.01 ? "<1%" : share > 0.99 ? ">99%" : percent(share));

/** @param {string} time */
export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * With the month in words, which nobody can misread. FHIR allows a bare year or month too.
 * @param {string} date
 */
export const birthDate = (date) =>
  date.length < 10
    ? date
    : new Date(date).toLocaleDateString(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** @param {string} time */
export const clockTime = (time) =>
  new Date(time).toLocaleTimeString(undefined, { timeStyle: "short" });

/** @param {number} minutes */
export function duration(minutes) {
  const whole = Math.round(minutes);
  const [days, hours] = [Math.floor(whole / 1440), Math.floor(whole / 60) % 24];
  const parts = days
    ? [
        [days, "d"],
        [hours, "h"],
      ]
    : [
        [hours, "h"],
        [whole % 60, "min"],
      ];
  return (
    parts
      .filter(([count]) => count)
      .map((part) => part.join("\u00a0"))
      .join("\u00a0") || "0\u00a0min"
  );
}

/**
 * Both times are the service's, since a ward computer's clock may be wrong.
 * @param {string} time @param {string} now
 */
export const since = (time, now) =>
  `for\u00a0${duration(Math.max(0, Date.parse(now) - Date.parse(time)) / 60_000)}`;

/** @param {string[]} names */
export const list = (names) => new Intl.ListFormat("en-GB").format(names);

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {Session} session */
export const patientName = (session) =>
  session.patient_ref ?? session.identifiers[0]?.value ?? `Episode ${session.id.slice(-6)}`;

/**
 * Looks up an own property. A plain look-up would find a built-in for a name such as "constructor".
 * @type {<T>(entries: Record<string, T>, name: string) => T}
 */
export const own = (entries, name) => (Object.hasOwn(entries, name) ? entries[name] : undefined);

/** @type {Record<Api["Unused"], string>} */
export const UNUSED = {
  outranked: "another result counts",
  before_work_up: "from before this work-up",
  too_old: "past its age limit",
  outside_window: "outside every repeat's window",
  unreadable: "ask the laboratory for it",
};

/**
 * A result with only a date shows that day in every time zone.
 * @param {Result} result
 */
export function takenWords({
  observed_on: day,
  observed_at: taken,
  presumed_at: presumed,
  source,
}) {
  if (day) return birthDate(day);
  if (taken) return when(taken);
  return presumed && `${source === "typed" ? "entered" : "received"} ${when(presumed)}`;
}
