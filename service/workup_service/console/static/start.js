// Begins a work-up: the model, its error price, the patient and what is already known.

import { mayWrite } from "./account.js";
import { answerWords, STATES } from "./answers.js";
import { at, get, post } from "./api.js";
import { budgetField, readBudget } from "./budget.js";
import { loadChart } from "./chart.js";
import { alertBox, card, fill, form, h, labelled, pageHead, radio, submitButton } from "./dom.js";
import { findingsForm } from "./findings-form.js";
import { loadModel } from "./model.js";
import { intendedUse } from "./parts.js";
import { fromRecord } from "./record.js";
import { mayBegin } from "./second-workup.js";
import { list, patientName, percent, plain, when } from "./words.js";

const RECENT = 6;
const SILENT = "In a silent trial: a work-up shows no advice and no red flag.";

/** @param {Visit} visit */
export async function startPage({ parameters, signal }) {
  if (!mayWrite()) {
    return pageHead(
      "New work-up",
      h("p.note", "Your role can read episodes and models, but cannot begin a work-up."),
    );
  }
  const [{ models }, chart] = await Promise.all([get("/models"), loadChart()]);
  const cardId = !chart && parameters.get("card");
  const named = cardId ? await get("/cards/{card}", { card: cardId }) : null;
  const { sessions } =
    chart ?? (await get("/sessions", { status: "awaiting_test", shadow: false, limit: RECENT }));
  if (!models.length) return pageHead("New work-up", h("p.note", "No model is in service."));

  const rest = h("div");
  // Kept, so that looking at another model loses nothing typed.
  const forms = new Map();
  let chosen = "";
  /** @param {Api["ModelSummary"]} model */
  async function choose({ name, version }) {
    chosen = name;
    fill(rest);
    try {
      if (!forms.has(name)) {
        const model = await loadModel(name, version);
        forms.set(name, startForm(model, chart && (await fromRecord(model)), named, signal));
      }
      if (chosen === name) fill(rest, forms.get(name));
    } catch (error) {
      fill(rest, fill(alertBox(), error.message));
    }
  }
  const asked = parameters.get("model");
  const first =
    models.length === 1
      ? models[0]
      : models.find((model) => (asked ? model.name === asked : model.default));
  const options = models.map((model) =>
    radio(
      { name: "model", value: model.name, checked: model === first, onchange: () => choose(model) },
      h("b", model.title ?? model.name),
      intendedUse(model),
      model.shadow && h("span.silent", SILENT),
    ),
  );
  if (first) await choose(first);
  const picker = card(
    "Model",
    h("div.options.stacked", { role: "radiogroup", "aria-label": "Model" }, options),
  );
  return [
    pageHead("New work-up", h("p.note", "Tests are advised until another is not worth its price.")),
    h(
      "div.with-side",
      { "data-resume": Boolean(chart && sessions.length) },
      h("div.stack", picker, rest),
      await inProgress(chart ? [...sessions, ...chart.closed] : sessions, chart),
    ),
  ];
}

/**
 * `record` is null outside a chart. `named` is the patient of the card whose link opened the page,
 * if any.
 * @param {Model} model @param {ChartRecord} record @param {Api["CardPatient"]} named
 * @param {AbortSignal} signal
 */
function startForm(model, record, named, signal) {
  const patientRef = named?.patient_ref;
  const reference = labelled(
    patientRef ? "Patient reference" : "Patient reference (optional)",
    h("input", { type: "text", maxlength: 255, value: patientRef, readonly: Boolean(patientRef) }),
    patientRef ? "The patient whose card you opened." : "The record system's id, not a name.",
  );
  const budget = budgetField("Budget (optional)", model);
  // A barcode scanner ends with Enter, which must not start a work-up with nothing filled in.
  enterMovesOn(reference.control, budget.control);
  const prices = priceOptions(model);
  // Repeat tests are left out, because each needs its own time and this form has only one.
  const known = findingsForm(
    model,
    model.columns.filter((name) => !model.testOf.get(name).repeats),
  );
  enterMovesOn(budget.control, known.element.querySelector("input, select"));
  const alert = alertBox();
  let busy = false;
  // The reference already checked for open work-ups, so that a retry does not warn of its own.
  /** @type {string} */
  let cleared;

  async function begin() {
    alert.textContent = "";
    const entered = known.read();
    const limit = readBudget(budget);
    if (busy || !entered || limit === null) return;
    alert.textContent = record?.clash(entered.observations) ?? "";
    if (alert.textContent) return;
    busy = true;
    try {
      const patient = reference.control.value.trim();
      busy = cleared === patient || (await mayBegin(patient));
      if (!busy) return;
      cleared = patient;
      /** @type {Api["ChartSession"]} */
      const opening = {
        model: model.name,
        error_price: Number(
          [...prices.querySelectorAll("input")].find((input) => input.checked).value,
        ),
        patient_ref: patient || undefined,
        identifiers: named?.identifiers,
        ...record?.choice(),
        budget: limit,
        observations: Object.fromEntries(entered.observations),
      };
      const session = await post(record ? "/chart/sessions" : "/sessions", opening);
      if (!signal.aborted) location.hash = at`#/episodes/${session.id}`;
    } catch (error) {
      busy = false;
      if (error.code === "revision_mismatch") await record.load();
      if (!known.showProblem(error)) alert.textContent = error.message;
    }
  }

  const note = h("p.note", "Results given now are not charged.");
  const optional = h("p.note", "Leave blank what you do not know.");
  const cards = [
    record && card("Results in the record", record.element),
    card(
      record ? "Settings" : "Patient and settings",
      h("div.fields.pair", !record && reference.element, budget.element),
      prices,
    ),
    card("Already known", note, known.element),
  ];
  return form(
    begin,
    h(
      "div.stack",
      cards,
      h(
        "div.start-bar",
        h("div", alert, model.detail.shadow ? h("p.silent", SILENT) : optional),
        submitButton("Start work-up"),
      ),
    ),
  );
}

/** @param {HTMLElement} control @param {HTMLElement} next */
function enterMovesOn(control, next) {
  control.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    next.focus();
  });
}

/** @param {Model} model */
function priceOptions(model) {
  const options = model.detail.error_prices.map((value) =>
    radio(
      { name: "error_price", value, checked: value === model.detail.default_error_price },
      h("b", model.money(value)),
      model.heldOutFigures(value).map((figure) => h("small", figure)),
    ),
  );
  const measured =
    model.detail.evaluation && " The figures are from patients held out of training.";
  const hint = h(
    "p.hint",
    "What a wrong diagnosis is taken to cost; a model may count some as several. A higher price usually orders more tests.",
    measured,
  );
  return h(
    "fieldset.field.prices",
    h("legend", "Error price"),
    h("div.options", options),
    hint,
    floorWords(model.detail.floor),
  );
}

/** @param {ModelDetail["floor"]} floor */
function floorWords(floor) {
  if (!floor) return null;
  const least = { sensitivity: floor.min_sensitivity, specificity: floor.min_specificity };
  const levels = Object.entries(least)
    .filter(([, level]) => level !== null)
    .map(([measure, level]) => `${measure} at least ${plain(100 * level)}%`);
  return h(
    "p.hint",
    h("b", "Safety floor. "),
    `Each price has ${list(levels)}, with ${percent(floor.confidence)} confidence, for patients who follow the pathway.`,
  );
}

/** @param {Session[]} sessions @param {Api["ChartView"]} chart */
async function inProgress(sessions, chart) {
  /** @param {Session} session */
  const item = async (session) => {
    const model = await loadModel(session.model.name, session.model.version);
    return h(
      "li",
      h("a", { href: at`#/episodes/${session.id}` }, chart ? model.title : patientName(session)),
      h("small", session.closed ? STATES[session.display.state][1] : answerWords(session, model)),
      h("small", `${session.model.name} · ${when(session.updated_at)}`),
    );
  };
  const items = await Promise.all(sessions.map(item));
  return card(
    chart ? "This patient's work-ups" : "In progress",
    items.length ? h("ul.rows", items) : h("p.note", "No work-up is under way."),
  );
}
