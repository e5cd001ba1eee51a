// One version of a model, with look-ups into its catalogue.

import { at, get, query } from "./api.js";
import { money, percent, plain, SIGNS, unitName } from "./words.js";

/** @type {Partial<Api["CatalogueFinding"]>} */
const UNDESCRIBED = { choices: {}, conversions: {} };
/** @type {Record<string, string>} */
const YES_OR_NO = { yes: "1", no: "0" };
const BARE_LABEL = /^(.|\d+|yes|no|true|false)$/i;

/** @type {Map<string, Promise<Model>>} */
const loaded = new Map();

/**
 * Loads a version of a model, or its current version if none is given.
 * @param {string} name @param {string} version
 */
export function loadModel(name, version) {
  const load = async () =>
    new Model(/** @type {ModelDetail} */ (await get("/models/{name}", { name, version })));
  if (!version) return load();
  const key = `${version} ${name}`;
  if (!loaded.has(key)) {
    loaded.set(key, load());
    loaded.get(key).catch(() => loaded.delete(key));
  }
  return loaded.get(key);
}

// Names are kept in Maps: in a plain object, a finding called "constructor" would hit a built-in.
export class Model {
  /** @param {ModelDetail} detail */
  constructor(detail) {
    const { tests, diagnoses } = detail.catalogue;
    this.name = detail.name;
    this.version = detail.version;
    this.title = detail.title ?? detail.name;
    this.catalogue = detail.catalogue;
    this.detail = detail;
    this.tests = new Map(
      tests.map((test) => [test.name, { ...test, title: test.title || test.name }]),
    );
    this.findings = new Map(Object.entries(detail.findings));
    this.testOf = new Map(
      [...this.tests.values()].flatMap((test) => test.columns.map((name) => [name, test])),
    );
    this.yesOrNo = new Set(detail.yes_or_no);
    this.columns = tests.flatMap((test) => test.columns);
    this.labels = Object.keys(diagnoses);
  }

  /** @param {string} name */
  finding(name) {
    const finding = this.findings.get(name) ?? UNDESCRIBED;
    const test = this.testOf.get(name);
    const alone = test?.columns.length === 1 && (test.name === name || test.title !== test.name);
    const sentAsNumber = this.yesOrNo.has(name);
    return {
      ...finding,
      name,
      title: finding.title || (alone ? test.title : name),
      choices: sentAsNumber ? YES_OR_NO : finding.choices,
      sentAsNumber,
    };
  }

  /**
   * A finding's title for use outside its test's form. A bare code is shown with its question.
   * @param {string} name
   */
  fullTitle(name) {
    const [{ title }, test] = [this.finding(name), this.testOf.get(name)];
    const isPart = test && test.title !== test.name && title.startsWith(`${test.name}.`);
    return isPart ? `${test.title} ${title.slice(test.name.length + 1)}` : title;
  }

  /** @param {string} name */
  testTitle(name) {
    return this.tests.get(name).title;
  }

  /**
   * A bare code such as 1 says nothing without its column's name.
   * @param {string} label
   */
  diagnosisTitle(label) {
    const { diagnoses, label: column } = this.catalogue;
    return diagnoses[label].title || (BARE_LABEL.test(label) ? `${column} = ${label}` : label);
  }

  /** @param {number} amount */
  money(amount) {
    return money(amount, this.detail.currency);
  }

  /** @param {number} errorPrice */
  nodes(errorPrice) {
    return this.detail.pathways.find((pathway) => pathway.error_price === errorPrice).nodes;
  }

  /**
   * What held-out patients can expect at this error price, if that was measured.
   * @param {number} errorPrice
   */
  heldOutFigures(errorPrice) {
    const point = this.detail.evaluation?.points.find((each) => each.error_price === errorPrice);
    if (!point) return [];
    return [
      `${percent(point.accuracy.value)} accurate`,
      point.sensitivity && `${percent(point.sensitivity.value)} sensitive`,
      `${this.money(point.mean_cost.value)} a patient`,
    ].filter(Boolean);
  }

  /** @param {number} errorPrice */
  reportLink(errorPrice) {
    return (
      at`#/models/${this.name}/report` + query({ version: this.version, error_price: errorPrice })
    );
  }

  /**
   * A value or a bound, in `unit` or else the catalogue's.
   * @param {string} name @param {Reading | Reading["value"]} reading @param {string} [unit]
   */
  valueWords(name, reading, unit) {
    const { value, comparator } = asReading(reading);
    const finding = this.finding(name);
    if (value === null) return finding.blank_is_result ? "blank" : "not obtained";
    if (finding.sentAsNumber && !comparator) return choiceNamed(finding, value) ?? String(value);
    if (typeof value !== "number" || (!unit && choicesOf(finding).length)) return String(value);
    return [SIGNS[comparator], plain(value), unitName(unit ?? finding.unit)]
      .filter(Boolean)
      .join("\u00a0");
  }

  /**
   * A value as it was `entered`, followed by its conversion to the catalogue's unit or category.
   * @param {string} name @param {Reading | Reading["value"]} reading @param {Reading} entered
   */
  enteredWords(name, reading, entered) {
    const used = this.valueWords(name, reading);
    const given = entered?.unit ? this.valueWords(name, entered, entered.unit) : used;
    return given === used ? used : `${given} (${used})`;
  }

  /** @param {Result} result */
  resultWords(result) {
    if (result.unused_because === "unreadable") return "could not be read";
    if (result.not_measured) return "not obtained";
    return this.enteredWords(result.finding, result, result.original);
  }

  /**
   * Whether a test is a repeat, or has one.
   * @param {Test} test
   */
  isTimed({ name, repeats }) {
    return Boolean(repeats) || [...this.tests.values()].some((test) => test.repeats === name);
  }

  /** @param {string} name @param {Session["derived"][string]} value */
  derivedWords(name, value) {
    const amount = typeof value === "number" ? plain(value, 6) : value.text;
    return `${amount}\u00a0${unitName(this.finding(name).unit)}`.trim();
  }

  /**
   * Replaces the quoted names in a message with the titles that a clinician knows.
   * @param {string} message
   */
  withTitles(message) {
    return message.replace(/'([^']+)'/g, (quoted, name) => {
      if (this.findings.has(name)) return this.finding(name).title;
      return this.tests.get(name)?.title ?? quoted;
    });
  }
}

/**
 * The API gives a plain value bare, and a bound as an object.
 * @param {Reading | Reading["value"]} reading @returns {Reading}
 */
export const asReading = (reading) =>
  typeof reading !== "object" ? { value: reading } : (reading ?? { value: null });

/**
 * One name for each of a categorical finding's codes. A numeric finding has no choices.
 * @param {Finding} finding
 */
export function choicesOf(finding) {
  /** @type {Map<string, string>} */
  const names = new Map();
  for (const [name, code] of Object.entries(finding.choices))
    if (!names.has(code)) names.set(code, name);
  return [...names.values()];
}

/** @param {Finding} finding */
export const isYesOrNo = (finding) =>
  choicesOf(finding)
    .map((name) => name.toLowerCase())
    .sort()
    .join() === "no,yes";

/**
 * The choice that a name or a code stands for.
 * @param {Finding} finding @param {Reading["value"]} text
 */
export function choiceNamed(finding, text) {
  /** @param {string} each */
  const same = (each) => each.toLowerCase() === String(text).toLowerCase();
  const match = Object.entries(finding.choices).find((spellings) => spellings.some(same));
  return match && choicesOf(finding).find((name) => finding.choices[name] === match[1]);
}
