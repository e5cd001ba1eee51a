// The list of what a patient's record holds, in which a clinician ticks what the work-up may use.

import { h } from "./dom.js";
import { warningList } from "./parts.js";
import { birthDate, when } from "./words.js";

/**
 * Each of `items` is ticked unless its id is in `unticked`, which follows the clinician's changes.
 * @param {Model} model @param {Api["Offer"]} offer @param {Api["Item"][]} items
 * @param {Set<string>} unticked
 */
export function offerList(model, offer, items, unticked) {
  const rows = items.map((item) => {
    const onchange = () => (box.checked ? unticked.delete(item.id) : unticked.add(item.id));
    /** @type {HTMLInputElement} */
    const box = h("input", { type: "checkbox", checked: true, onchange });
    box.checked = !unticked.has(item.id);
    return h("li", h("label.check", box, itemWords(model, item)), replacing(model, item));
  });
  const unused = offer.unused.map(({ finding, message }) =>
    h("li", `${finding ? model.finding(finding).title : "An item"}: ${model.withTitles(message)}`),
  );
  return [
    warningList(offer.warnings, model),
    rows.length > 0 && h("ul.rows.record", rows),
    unused.length > 0 &&
      h("details", h("summary", "In the record, but not usable"), h("ul.note", unused)),
  ];
}

/**
 * The ids to accept and to leave out. Only items that were shown are in either list.
 * @param {Api["Item"][]} shown @param {Set<string>} unticked @returns {Api["Acceptance"]}
 */
export function choiceOf(shown, unticked) {
  const ids = shown.map((item) => item.id);
  return {
    accept: ids.filter((id) => !unticked.has(id)),
    leave_out: ids.filter((id) => unticked.has(id)),
  };
}

/** @param {Model} model @param {Api["Item"]} item */
export function itemWords(model, { kind, name, result }) {
  if (!result) {
    const state = kind === "ordered" ? "on order" : "order cancelled";
    return h("span", `${model.testTitle(name)}: `, h("b", state));
  }
  const { title, from_patient: demographic } = model.finding(name);
  let value = "a result that cannot be read";
  if (kind !== "unreadable") value = model.enteredWords(name, result, result.original);
  if (kind === "retracted") value += ", taken back in the record";
  let time = demographic ? "from the patient's details" : "undated";
  if (result.observed_at) time = when(result.observed_at);
  if (result.observed_on) time = birthDate(result.observed_on);
  return [h("span", `${title}: `, h("b", value)), h("small", time)];
}

/** @param {Model} model @param {Api["Item"]} item */
export const replacing = (model, { name, replaces }) =>
  replaces &&
  h("p.replaces", `It would be used in place of the typed ${model.valueWords(name, replaces)}.`);
