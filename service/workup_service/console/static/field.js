// The control for one finding: a number with its unit, a choice, or a choice by measurement.
// Each has `state` (empty if blank), `set` (from text), `restore` (from a reported value), `read`
// (the value to send), and `parts` for errors.

import { h, labelled, newId, radio, select } from "./dom.js";
import { choiceNamed, choicesOf, isYesOrNo } from "./model.js";
import { EntryError, readQuantity } from "./numbers.js";
import { capitalised, plain, SIGNS, unitName } from "./words.js";

const MOST_BUTTONS = 6;
const NOT_KNOWN = "(not known)";

/**
 * With `buttons`, a few choices are shown side by side. Yes and No are always shown as buttons.
 * @param {Finding} finding @param {{buttons: boolean}} style
 */
export function findingField(finding, { buttons }) {
  const field = valueField(finding, buttons || isYesOrNo(finding));
  return finding.blank_is_result ? withBlank(finding, field) : field;
}

/** @param {Finding} finding @param {boolean} buttons */
function valueField(finding, buttons) {
  const names = choicesOf(finding);
  if (!names.length) return numberField(finding.title, finding, finding.conversions);
  // "Not known" is sent as null. If a blank counts as a result, it only clears the choice instead.
  const options = [
    ...names.map((name) => [name, capitalised(name)]),
    [finding.blank_is_result ? "" : NOT_KNOWN, "Not known"],
  ];
  const choice =
    buttons && names.length <= MOST_BUTTONS
      ? buttonField(finding, options)
      : menuField(finding, options);
  return finding.threshold ? withMeasurement(finding, choice) : choice;
}

/**
 * @param {string} title
 * @param {Partial<Finding>} limits
 * @param {Finding["conversions"]} conversions
 * @returns {Field}
 */
function numberField(title, limits, conversions) {
  const units = [limits.unit, ...Object.keys(conversions)];
  const input = h("input", { type: "text", spellcheck: "false", autocapitalize: "off" });
  const options = units.map((unit) => [unit, unitName(unit)]);
  const menu =
    units.length > 1 && select(options, limits.unit, { "aria-label": `Unit of ${title}` });
  const suffix =
    menu || (limits.unit && h("span.unit", { "aria-hidden": "true" }, unitName(limits.unit)));
  const parts = labelled(title, input, "", h("div.quantity", input, suffix));
  const unit = () => (menu ? menu.value : limits.unit);
  const showLimits = () => {
    parts.note.textContent = limitWords(
      limits,
      unit(),
      unit() === limits.unit ? {} : conversions[unit()],
    );
  };
  parts.element.addEventListener("change", showLimits);
  showLimits();
  return {
    element: parts.element,
    parts,
    state: () => input.value.trim() && `${input.value.trim()} ${unit() ?? ""}`.trim(),
    set: (text) => (input.value = text),
    restore({ value, comparator, unit: given }) {
      if (value === null) return;
      input.value = `${SIGNS[comparator] ?? ""}${value}`;
      if (!given || !menu) return;
      // A laboratory may spell a unit in another way than the catalogue does.
      if (!units.includes(given)) menu.append(h("option", { value: given }, unitName(given)));
      menu.value = given;
      showLimits();
    },
    read(always = false) {
      const quantity = readQuantity(input.value);
      return always || unit() !== limits.unit ? { ...quantity, unit: unit() } : quantity;
    },
  };
}

/**
 * @param {Partial<Finding>} limits
 * @param {string} unit
 * @param {Partial<Api["CatalogueConversion"]>} conversion
 */
function limitWords({ min, max }, unit, conversion) {
  if (!conversion) return `In ${unitName(unit)}`;
  const { factor = 1, offset = 0 } = conversion;
  /** @param {number} limit */
  const shown = (limit) => plain((limit - offset) / factor, factor === 1 ? 12 : 3);
  let range = "";
  if (min != null && max != null) range = `Possible: ${shown(min)} to ${shown(max)}`;
  else if (min != null) range = `At least ${shown(min)}`;
  else if (max != null) range = `At most ${shown(max)}`;
  else if (unit) range = "In";
  return `${range} ${unitName(unit)}`.trim();
}

/** @param {Finding} finding @param {string[][]} options */
function menuField(finding, options) {
  const menu = select([["", "–"], ...options.filter(([value]) => value)]);
  const parts = labelled(finding.title, menu);
  return choiceField(
    finding,
    parts,
    () => menu.value,
    (name) => (menu.value = name),
  );
}

/** @param {Finding} finding @param {string[][]} options */
function buttonField(finding, options) {
  const group = newId();
  const error = h("p.error", { id: newId() });
  const buttons = options.map(([value, text]) => radio({ name: group, value }, text));
  const element = h(
    isYesOrNo(finding) ? "fieldset.field.yes-or-no" : "fieldset.field.wide",
    { "aria-describedby": error.id },
    h("legend", finding.title),
    h("div.options", buttons),
    error,
  );
  const inputs = [...element.querySelectorAll("input")];
  const chosen = () => inputs.find((input) => input.checked)?.value ?? "";
  /** @param {string} name */
  const choose = (name) => {
    for (const input of inputs) input.checked = input.value === name;
  };
  return choiceField(finding, { element, control: inputs[0], error }, chosen, choose);
}

/**
 * @param {Finding} finding
 * @param {Labelled} parts
 * @param {() => string} chosen
 * @param {(name: string) => unknown} choose
 * @returns {Field}
 */
function choiceField(finding, parts, chosen, choose) {
  return {
    element: parts.element,
    parts,
    state: chosen,
    read() {
      if (chosen() === NOT_KNOWN) return { value: null };
      return { value: finding.sentAsNumber ? Number(finding.choices[chosen()]) : chosen() };
    },
    restore: ({ value }) => choose(value === null ? NOT_KNOWN : choiceNamed(finding, value)),
    set(text) {
      const name = text && choiceNamed(finding, text);
      if (name === undefined) throw new EntryError(`${finding.title} has no choice “${text}”.`);
      choose(name);
    },
  };
}

/**
 * Adds a measurement field, which the service turns into a choice. Filling one clears the other.
 * @param {Finding} finding @param {Field} choice @returns {Field}
 */
function withMeasurement(finding, choice) {
  const measured = numberField("Or the measured value", finding.threshold, finding.conversions);
  choice.element.addEventListener("input", () => measured.set(""));
  measured.parts.control.addEventListener("input", () => choice.set(""));
  return {
    element: h(
      "div.either",
      { role: "group", "aria-label": finding.title },
      choice.element,
      measured.element,
    ),
    parts: measured.parts,
    state: () => measured.state() || choice.state(),
    read: () => (measured.state() ? measured.read(true) : choice.read()),
    restore(entry) {
      (entry.unit ? measured : choice).restore(entry);
      measured.parts.control.autofocus = Boolean(entry.unit);
    },
    set(text) {
      choice.set(text);
      measured.set("");
    },
  };
}

/**
 * An empty field means "not known yet", so a blank that is a result must be ticked as one.
 * @param {Finding} finding @param {Field} field @returns {Field}
 */
function withBlank(finding, field) {
  const blank = h("input", {
    type: "checkbox",
    "aria-label": `${finding.title}: blank, as a result`,
  });
  blank.addEventListener("input", () => field.set(""));
  field.element.addEventListener("input", () => (blank.checked = false));
  const box = h("label.check", blank, "Blank, as a result");
  return {
    element: h("div.or-blank", field.element, box),
    parts: field.parts,
    state: () => (blank.checked ? "(blank)" : field.state()),
    read: () => (blank.checked ? { value: null } : field.read()),
    restore(entry) {
      if (entry.value === null) blank.checked = true;
      else field.restore(entry);
    },
    set(text) {
      field.set(text);
      blank.checked = false;
    },
  };
}
