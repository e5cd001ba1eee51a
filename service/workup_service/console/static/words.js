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

/** With the month in words, which nobody can misread. FHIR allows a bare year or month too. */
export const birthDate = (date) =>
  date.length < 10
    ? date
    : new Date(date).toLocaleDateString(undefined, { dateStyle: "medium", timeZone: "UTC" });

export const clockTime = (time) =>
  new Date(time).toLocaleTimeString(undefined, { timeStyle: "short" });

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

/** Both times are the service's, since a ward computer's clock may be wrong. */
export const since = (time, now) =>
  `for\u00a0${duration(Math.max(0, new Date(now) - new Date(time)) / 60_000)}`;

export const list = (names) => new Intl.ListFormat("en-GB").format(names);

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const patientName = (session) =>
  session.patient_ref ?? session.identifiers[0]?.value ?? `Episode ${session.id.slice(-6)}`;
