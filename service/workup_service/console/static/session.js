// One patient's work-up. This holds the session and sends changes; the panels only draw it.

import { mayWrite } from "./account.js";
import { advicePanel, testsAskedFor } from "./advice.js";
import { answerWords, STATES } from "./answers.js";
import { at, get, post } from "./api.js";
import { raiseButton } from "./budget.js";
import { changeWords } from "./changes.js";
import { closingButtons } from "./closing.js";
import { launchId } from "./credential.js";
import {
  alertBox,
  announce,
  dialogOnShow,
  factList,
  fill,
  focusFirst,
  h,
  pageHead,
} from "./dom.js";
import { identityPanel } from "./identity.js";
import { loadModel } from "./model.js";
import { noteButton } from "./note.js";
import { showFlagsInDialogs, showNewsInDialog } from "./notices.js";
import { otherTestsPanel } from "./other-tests.js";
import { intendedUse, stateBadge } from "./parts.js";
import { loadFlowchart, pathwayPanel } from "./pathway.js";
import { keepFresh } from "./polling.js";
import { probabilityPanel } from "./probabilities.js";
import { watchRecord } from "./record.js";
import { resultsPanel } from "./results.js";
import { overtakenWords, unsavedPanels } from "./test-form.js";
import { counted, patientName } from "./words.js";

const STALE = ["revision_mismatch", "session_closed"];

/**
 * The forms of the last work-up shown, kept so that visiting its History loses no typed values.
 * @type {{id?: string, drafts?: Map<string, FindingsForm>}}
 */
let kept = {};

/** @param {Visit} visit */
export async function sessionPage({ name: id, signal }) {
  const session = await get("/sessions/{id}", { id });
  const model = await loadModel(session.model.name, session.model.version);
  const flowchart = await loadFlowchart(model, session.error_price);
  if (signal.aborted) return null;
  if (kept.id !== id) kept = { id, drafts: new Map() };
  const workup = new Workup(session, model, flowchart, kept.drafts);
  signal.addEventListener("abort", () => showFlagsInDialogs([]));
  keepFresh(signal, () => workup.refresh());
  if (launchId()) watchRecord(workup, signal);
  return workup.element;
}

export class Workup {
  element = h("div");
  alert = alertBox();
  news = h("div.news", { role: "status" });
  record = h("div.from-record");
  // Set by `watchRecord`, in a chart.
  readRecord = () => {};
  /** @type {Session["probabilities"]} */
  previousProbabilities = null;
  busy = false;

  /**
   * `drafts` holds the forms by test, so that drawing the page again loses nothing typed.
   * @param {Session} session @param {Model} model @param {HTMLElement | string} flowchart
   * @param {Map<string, FindingsForm>} drafts
   */
  constructor(session, model, flowchart, drafts) {
    this.drafts = drafts;
    this.session = session;
    this.model = model;
    this.flowchart = flowchart;
    this.draw();
  }

  get editable() {
    return mayWrite() && !this.session.closed;
  }

  fetch() {
    return get("/sessions/{id}", { id: this.session.id });
  }

  /**
   * Run one request at a time. A failure goes to its field in `fields`, or else to `alert`.
   * @template T
   * @param {() => Promise<T>} request
   * @param {Sending} [sending]
   */
  async attempt(request, { alert = this.alert, fields } = {}) {
    if (this.busy) return;
    this.busy = true;
    this.element.classList.add("busy");
    alert.textContent = this.alert.textContent = "";
    try {
      return await request();
    } catch (error) {
      if (STALE.includes(error.code)) await this.catchUp(alert);
      else if (!fields?.showProblem(error)) alert.textContent = error.message;
    } finally {
      this.busy = false;
      this.element.classList.remove("busy");
    }
  }

  /**
   * Send one change, and call `saved` before showing its answer.
   * @template {Verb} V
   * @param {V} verb
   * @param {Sent<`/sessions/{id}/${V}`>} body
   * @param {Sending} [sending]
   */
  send(verb, body, { saved, ...failure } = {}) {
    return this.attempt(async () => {
      const session = await post(`/sessions/{id}/${verb}`, body, this.session);
      saved?.();
      this.news.textContent = "";
      if (this.element.isConnected) dialogOnShow()?.close();
      this.show(session);
    }, failure);
  }

  /** @param {HTMLElement} alert */
  async catchUp(alert) {
    let remedy = "Make it again if it still applies.";
    try {
      this.showNews(await this.fetch());
    } catch {
      remedy = "Reload the page.";
    }
    const place = alert.closest("dialog[open]") ? alert : this.alert;
    place.textContent = `Your last change was not saved, since this work-up was changed elsewhere. ${remedy}`;
    place.scrollIntoView({ block: "nearest" });
  }

  async refresh() {
    const latest = await this.fetch();
    if (this.busy || latest.revision < this.session.revision) return;
    // Compare the whole session, because withdrawing a model changes it without a new revision.
    if (JSON.stringify(latest) === JSON.stringify(this.session)) return;
    const focused = document.activeElement;
    this.showNews(latest);
    if (focused instanceof HTMLElement && focused.isConnected) focused.focus();
  }

  /**
   * Shows a change made elsewhere. An open dialog keeps its typed values, and shows the change.
   * @param {Session} session
   */
  showNews(session) {
    if (!this.element.isConnected) return;
    const words = changeWords(this.session, session, this.model) + overtakenWords(this, session);
    // New results can change a test's rules and fields, so its dialog closes and its typed values
    // move to the page. The flowchart's dialog closes too, as it would show the old step.
    if (dialogOnShow()?.matches(".of-test, .large")) dialogOnShow().close();
    this.show(session);
    this.news.textContent = words;
    showNewsInDialog(words);
  }

  /** @param {Session} session */
  show(session) {
    // A late reply must not disturb the page of the next patient.
    if (!this.element.isConnected) return;
    this.previousProbabilities = this.session.probabilities;
    this.session = session;
    this.draw();
    focusFirst(this.element, ".advice h2");
    const warnings = session.warnings.length
      ? `${counted(session.warnings.length, "warning")}.`
      : "";
    announce(
      `${session.closed ? STATES[session.closed.reason][1] : answerWords(session, this.model)}. ${warnings}`,
    );
  }

  draw() {
    const { session, model } = this;
    const flags = session.display.red_flags;
    showFlagsInDialogs(flags);
    const advised = session.probabilities !== null && session.closed?.reason !== "cancelled";
    // These panels can change the advice, so they go above it. Only a red flag goes higher.
    const first = [identityPanel(this), this.editable && this.record];
    const left = [
      advicePanel(this),
      flags.length ? first : null,
      unsavedPanels(this, testsAskedFor(this)),
      resultsPanel(this),
      advised && this.editable && otherTestsPanel(this),
    ];
    const right = advised && [probabilityPanel(this), pathwayPanel(this)];
    fill(
      this.element,
      this.head(),
      h("p.use", intendedUse(model.detail)),
      this.alert,
      this.news,
      flags.length ? null : first,
      h("div.workup", h("div.stack", left), right && h("div.stack", right)),
    );
  }

  head() {
    const { session, model } = this;
    const { spent, budget } = session.cost;
    const facts = factList([
      ["Status", stateBadge(session)],
      ["Model", h("a", { href: model.reportLink(session.error_price) }, model.title)],
      ["Error price", model.money(session.error_price)],
      ["Spent", model.money(spent)],
      budget !== null && ["Budget", model.money(budget)],
      // In a chart, the banner says who the patient is.
      ...(launchId() ? [] : session.identifiers.map(({ system, value }) => [system, value])),
    ]);
    const history = h("a.button", { href: at`#/episodes/${session.id}/history` }, "History");
    return pageHead(
      launchId() ? "Work-up" : patientName(session),
      facts,
      mayWrite() &&
        session.probabilities !== null &&
        session.closed?.reason !== "cancelled" &&
        noteButton(this),
      history,
      raiseButton(this),
      mayWrite() && closingButtons(this),
    );
  }
}
