// Reads a launched patient's record. None of its values is used until a clinician accepts it.

import { get, post } from "./api.js";
import { alertBox, button, card, fill, form, h, submitButton } from "./dom.js";
import { choiceOf, itemWords, offerList, replacing } from "./offer.js";
import { POLL_MS } from "./polling.js";
import { counted } from "./words.js";

/** Orders and unreadable results are taken in at once. Results and retractions need acceptance. */
const isFact = (/** @type {Api["Item"]} */ { kind }) => kind !== "result" && kind !== "retracted";

/**
 * Reads the record for a new work-up. A failed read is shown as such, and does not block the start.
 * @param {Model} model @returns {Promise<ChartRecord>}
 */
export async function fromRecord(model) {
  const element = h("div.findings");
  const unticked = new Set();
  /** @type {Api["Item"][]} */
  let shown = [];
  async function load() {
    try {
      const offer = await get("/chart/record", { model: model.name });
      shown = offer.items.filter(({ kind }) => kind !== "unreadable");
      const note = shown.length
        ? "What is ticked is used, and is not charged."
        : "It has none that this model uses.";
      fill(element, h("p.note", note), offerList(model, offer, shown, unticked));
    } catch (error) {
      fill(element, fill(alertBox(), error.message), button("Try again", load));
      shown = [];
    }
  }
  await load();
  return {
    element,
    load,
    choice: () => choiceOf(shown, unticked),
    clash(typed) {
      const twice = shown.find(
        ({ id, kind, name }) => kind === "result" && !unticked.has(id) && typed.has(name),
      );
      return twice && `${model.finding(twice.name).title} is both typed and ticked. Keep one.`;
    },
  };
}

/**
 * Keeps up the panel of results that the record has and the work-up lacks, until `signal` aborts.
 * @param {Workup} workup @param {AbortSignal} signal
 */
export function watchRecord(workup, signal) {
  const panel = new RecordPanel(workup);
  workup.readRecord = () => {
    if (workup.editable && !signal.aborted && !document.hidden) panel.look();
  };
  const timer = setInterval(workup.readRecord, POLL_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", workup.readRecord, { signal });
  workup.readRecord();
}

class RecordPanel {
  alert = alertBox();
  unticked = new Set();
  // Each order or unreadable result is sent once, so that a failure is not retried for ever.
  sentFacts = new Set();
  // The last offer as JSON. The panel is drawn again only when it changes.
  drawn = "";
  looks = 0;

  /** @param {Workup} workup */
  constructor(workup) {
    this.workup = workup;
  }

  async look() {
    const { workup } = this;
    const look = ++this.looks;
    try {
      const offer = await get("/sessions/{id}/record", { id: workup.session.id });
      if (look !== this.looks) return;
      if (JSON.stringify(offer) !== this.drawn) this.draw(offer);
      await this.takeFacts(offer.items.filter(isFact).map((item) => item.id));
    } catch (error) {
      if (look !== this.looks || this.drawn === error.message) return;
      this.drawn = error.message;
      const again = button("Try again", () => this.look());
      fill(workup.record, card("In the record", fill(alertBox(), error.message), again));
    }
  }

  /** @param {string[]} ids */
  async takeFacts(ids) {
    const { workup } = this;
    if (workup.busy || ids.every((id) => this.sentFacts.has(id))) return;
    const session = await post("/sessions/{id}/record", {}, { id: workup.session.id });
    this.sentFacts = new Set(ids);
    const focused = document.activeElement;
    if (session.revision > workup.session.revision) workup.showNews(session);
    else workup.draw();
    if (focused instanceof HTMLElement && focused.isConnected) focused.focus();
    await this.look();
    this.sentFacts.clear();
  }

  /** @param {Api["Acceptance"]} choice */
  async send(choice) {
    const { workup, alert } = this;
    const save = async () => {
      try {
        workup.show(await post("/sessions/{id}/record", choice, { id: workup.session.id }));
        workup.news.textContent = "";
      } catch (error) {
        if (error.code !== "revision_mismatch") throw error;
        alert.textContent = error.message;
      }
    };
    await workup.attempt(save, { alert });
    await this.look();
  }

  /** @param {Api["Offer"]} offer */
  draw(offer) {
    this.drawn = JSON.stringify(offer);
    const items = offer.items.filter((item) => !isFact(item));
    const isNews = items.length > 0 || offer.warnings.length > 0;
    fill(this.workup.record, this.alert, isNews && this.news(offer, items), this.leftOut(offer));
  }

  /** @param {Api["Offer"]} offer @param {Api["Item"][]} items */
  news(offer, items) {
    const putOff = () => {
      const words = `The advice does not use ${counted(items.length, "item")} in the record. `;
      const show = button("Show", () => this.draw(offer));
      panel.replaceWith(items.length ? h("p.put-off", words, show) : "");
    };
    const actions = [
      items.length > 0
        ? submitButton("Accept what is ticked")
        : offer.warnings.some(({ code }) => code !== "incomplete_record") &&
          submitButton("Note this on the work-up"),
      button("Not now", putOff),
    ];
    /** @type {HTMLElement} */
    const panel = card(
      "New in the record",
      h("p.note", "The advice does not use these until you accept them."),
      form(
        () => this.send(choiceOf(items, this.unticked)),
        offerList(this.workup.model, offer, items, this.unticked),
        h("div.actions", actions),
      ),
    );
    return panel;
  }

  /** @param {Api["Offer"]} offer */
  leftOut({ left_out: items }) {
    const { model } = this.workup;
    const rows = items.map((item) => {
      const label = `Use ${model.finding(item.name).title} after all`;
      const use = button("Use it", () => this.send({ accept: [item.id] }), { "aria-label": label });
      return h("li", h("div.check", itemWords(model, item), use), replacing(model, item));
    });
    const summary = h("summary", `${counted(items.length, "result")} in the record left out`);
    return items.length > 0 && h("details.left-out", summary, h("ul.rows.record", rows));
  }
}
