// Begins a work-up: the model, its error price, the patient and what is already known.

import { mayWrite } from "./account.js";
import { at, get, post } from "./api.js";
import {
  alertBox,
  card,
  fill,
  form,
  h,
  labelled,
  pageHead,
  radio,
  setError,
  submitButton,
} from "./dom.js";
import { findingsForm } from "./findings-form.js";
import { loadModel } from "./model.js";
import { EntryError, readNumber } from "./numbers.js";
import { intendedUse } from "./parts.js";
import { list, patientName, percent, plain, when } from "./words.js";

const RECENT = 6;

export async function startPage({ signal }) {
  if (!mayWrite()) {
    return pageHead(
      "New work-up",
      h("p.note", "Your role can read episodes and models, but cannot begin a work-up."),
    );
  }
  const [{ models }, { sessions }] = await Promise.all([
    get("models"),
    get("sessions", { status: "awaiting_test", limit: RECENT }),
  ]);
  if (!models.length) return pageHead("New work-up", h("p.note", "No model is in service."));

  const rest = h("div");
  // Kept, so that looking at another model loses nothing typed.
  const forms = new Map();
  let chosen;
  async function choose({ name, version }) {
    chosen = name;
    fill(rest);
    try {
      if (!forms.has(name)) forms.set(name, startForm(await loadModel(name, version), signal));
      if (chosen === name) fill(rest, forms.get(name));
    } catch (error) {
      fill(rest, fill(alertBox(), error.message));
    }
  }
  const only = models.length === 1;
  const options = models.map((model) =>
    radio(
      { name: "model", value: model.name, checked: only, onchange: () => choose(model) },
      h("b", model.title ?? model.name),
      intendedUse(model),
    ),
  );
  if (only) await choose(models[0]);
  const picker = card(
    "Model",
    h("div.options.stacked", { role: "radiogroup", "aria-label": "Model" }, options),
  );
  return [
    pageHead(
      "New work-up",
      h("p.note", "One test at a time, until another is not worth its price."),
    ),
    h("div.with-side", h("div.stack", picker, rest), inProgress(sessions)),
  ];
}

function startForm(model, signal) {
  const reference = labelled(
    "Patient reference (optional)",
    h("input", { type: "text", maxlength: 255 }),
    "The record system's id, not a name.",
  );
  const budget = labelled(
    "Budget (optional)",
    h("input", { type: "text", inputmode: "decimal" }),
    `The most that advice may spend. Every test together costs ${model.money(model.full_cost)}.`,
  );
  const prices = priceOptions(model);
  const known = findingsForm(model, model.columns);
  const alert = alertBox();
  let busy = false;

  async function begin() {
    alert.textContent = "";
    const entered = known.read();
    const limit = readBudget(budget);
    if (busy || !entered || limit === null) return;
    busy = true;
    try {
      const session = await post("sessions", {
        model: model.name,
        error_price: Number(prices.querySelector(":checked").value),
        patient_ref: reference.control.value.trim() || undefined,
        budget: limit,
        observations: Object.fromEntries(entered.observations),
      });
      if (!signal.aborted) location.hash = at`#/episodes/${session.id}`;
    } catch (error) {
      busy = false;
      if (!known.showProblem(error)) alert.textContent = error.message;
    }
  }

  const note = h("p.note", "Results given now are not charged.");
  const optional = h("p.note", "Leave blank what you do not know.");
  const cards = [
    card("Patient and settings", h("div.fields.pair", reference.element, budget.element), prices),
    card("Already known", note, known.element),
  ];
  return form(
    begin,
    h(
      "div.stack",
      cards,
      h("div.start-bar", h("div", alert, optional), submitButton("Start work-up")),
    ),
  );
}

/** Undefined if there is none, and null if it is wrong. */
function readBudget(field) {
  setError(field);
  if (!field.control.value.trim()) return undefined;
  try {
    const amount = readNumber(field.control.value);
    if (amount < 0) throw new EntryError("A budget cannot be below 0.");
    return amount;
  } catch (error) {
    setError(field, error.message);
    field.control.focus();
    return null;
  }
}

function priceOptions(model) {
  const options = model.error_prices.map((value) =>
    radio(
      { name: "error_price", value, checked: value === model.default_error_price },
      h("b", model.money(value)),
      model.heldOutFigures(value).map((figure) => h("small", figure)),
    ),
  );
  const measured = model.evaluation && " The figures are from patients held out of training.";
  const hint = h(
    "p.hint",
    "What one wrong diagnosis is taken to cost. A higher price orders more tests.",
    measured,
  );
  return h(
    "fieldset.field.prices",
    h("legend", "Error price"),
    h("div.options", options),
    hint,
    floorWords(model.floor),
  );
}

function floorWords(floor) {
  if (!floor) return null;
  const levels = ["sensitivity", "specificity"]
    .filter((measure) => floor[`min_${measure}`] !== null)
    .map((measure) => `${measure} at least ${plain(100 * floor[`min_${measure}`])}%`);
  return h(
    "p.hint",
    h("b", "Safety floor. "),
    `Each price has ${list(levels)}, with ${percent(floor.confidence)} confidence, for patients who follow the pathway.`,
  );
}

function inProgress(sessions) {
  const items = sessions.map((session) =>
    h(
      "li",
      h("a", { href: at`#/episodes/${session.id}` }, patientName(session)),
      h("small", session.next?.title),
      h("small", `${session.model.name} · ${when(session.updated_at)}`),
    ),
  );
  return card(
    "In progress",
    items.length ? h("ul.rows", items) : h("p.note", "No work-up is under way."),
  );
}
