// What the record system holds on a launched patient. Nothing is used until a clinician accepts it.

import { get } from "./api.js";
import { alertBox, button, card, fill, form, h, submitButton } from "./dom.js";
import { warningList } from "./parts.js";
import { when } from "./words.js";

/**
 * The record's items, each ticked to begin with. `offer` is the service's reply.
 * @param {Model} model @param {Api["Offer"]} offer
 */
function recordList(model, offer) {
  const boxes = new Map(
    offer.items.map((item) => [item, h("input", { type: "checkbox", checked: true })]),
  );
  const rows = [...boxes].map(([item, box]) =>
    h("li", h("label.check", box, itemWords(model, item))),
  );
  const unused = offer.unused.map(({ finding, message }) =>
    h("li", `${finding ? model.finding(finding).title : "An item"}: ${model.withTitles(message)}`),
  );
  return {
    element: [
      warningList(offer.warnings, model),
      rows.length > 0 && h("ul.rows.record", rows),
      unused.length > 0 &&
        h("details", h("summary", "In the record, but not usable"), h("ul.note", unused)),
    ],
    accepted: () => offer.items.filter((item) => boxes.get(item).checked),
  };
}

/** @param {Model} model @param {Api["Item"]} item */
function itemWords(model, { kind, name, result }) {
  if (kind === "ordered") return h("span", `${model.testTitle(name)}: `, h("b", "on order"));
  const { title, from_patient: demographic } = model.finding(name);
  if (kind === "retracted") return h("span", `${title}: `, h("b", "taken back in the record"));
  const undated = demographic ? "from the patient's details" : "undated";
  return [
    h("span", `${title}: `, h("b", model.enteredWords(name, result, result.original))),
    h("small", result.observed_at ? when(result.observed_at) : undated),
  ];
}

/**
 * For a work-up under way: fills `place` with whatever the record has that the work-up lacks.
 * @param {Workup} workup @param {HTMLElement} place @returns {Promise<unknown>}
 */
async function offerRecord(workup, place) {
  const again = () => offerRecord(workup, place);
  /** @type {Api["Offer"]} */
  let offer;
  try {
    offer = await get("/sessions/{id}/record", { id: workup.session.id });
  } catch (error) {
    return fill(
      place,
      card("In the record", fill(alertBox(), error.message), button("Try again", again)),
    );
  }
  if (!offer.items.length && !offer.warnings.length) return fill(place);
  const [list, alert] = [recordList(workup.model, offer), alertBox()];
  const dismiss = () => fill(place);
  const accept = () => {
    const body = { accept: list.accepted().map((item) => item.id) };
    workup.send("record", body, { alert, saved: dismiss });
  };
  const actions = [
    offer.items.length > 0
      ? submitButton("Accept what is ticked")
      : offer.warnings.some(({ code }) => code !== "incomplete_record") &&
        submitButton("Note this on the work-up"),
    button("Look again", again),
    button("Not now", dismiss),
  ];
  const note = h("p.note", "The advice does not use these until you accept them.");
  fill(
    place,
    card("New in the record", note, form(accept, list.element, alert, h("div.actions", actions))),
  );
}

/** @param {Workup} workup @param {AbortSignal} signal */
export function watchRecord(workup, signal) {
  workup.readRecord = () => {
    if (workup.editable && !signal.aborted) offerRecord(workup, workup.record);
  };
  workup.readRecord();
}

/**
 * For a new work-up. A record that cannot be read must not stop it, nor pass for an empty one.
 * @param {Model} model @returns {Promise<ChartRecord>}
 */
export async function fromRecord(model) {
  const element = h("div.findings");
  /** @type {() => Api["Item"][]} */
  let accepted = () => [];
  async function load() {
    try {
      const offer = await get("/chart/record", { model: model.name });
      const list = recordList(model, offer);
      const note = offer.items.length
        ? "What is ticked is used, and is not charged."
        : "It has none that this model uses.";
      fill(element, h("p.note", note), list.element);
      accepted = list.accepted;
    } catch (error) {
      fill(element, fill(alertBox(), error.message), button("Try again", load));
      accepted = () => [];
    }
  }
  await load();
  return {
    element,
    load,
    choice: () => ({ accept: accepted().map((item) => item.id) }),
    clash(typed) {
      const twice = accepted().find(({ kind, name }) => kind === "result" && typed.has(name));
      return twice && `${model.finding(twice.name).title} is both typed and ticked. Keep one.`;
    },
  };
}
