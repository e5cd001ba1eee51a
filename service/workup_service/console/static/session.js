// One patient's work-up. This holds the session and sends changes; the panels only draw it.

import { mayWrite } from "./account.js";
import { advicePanel, testsAskedFor } from "./advice.js";
import { answerWords, redFlags, stateOf } from "./answers.js";
import { at, get, post } from "./api.js";
import { raiseButton } from "./budget.js";
import { changeWords } from "./changes.js";
import { closingButtons } from "./closing.js";
import { launchId } from "./credential.js";
import { alertBox, announce, closeDialog, factList, fill, focusFirst, h, pageHead } from "./dom.js";
import { identityPanel } from "./identity.js";
import { loadModel } from "./model.js";
import { otherTestsPanel } from "./other-tests.js";
import { intendedUse, stateBadge } from "./parts.js";
import { loadFlowchart, pathwayPanel } from "./pathway.js";
import { keepFresh } from "./polling.js";
import { probabilityPanel } from "./probabilities.js";
import { offerRecord } from "./record.js";
import { resultsPanel } from "./results.js";
import { unsavedPanels } from "./test-form.js";
import { counted, patientName } from "./words.js";

const STALE = ["revision_mismatch", "session_closed"];

/** @param {Visit} visit */
export async function sessionPage({ name: id, signal }) {
  const session = await get("/sessions/{id}", { id });
  const model = await loadModel(session.model.name, session.model.version);
  const flowchart = await loadFlowchart(model, session.error_price);
  const workup = new Workup(session, model, flowchart);
  keepFresh(signal, () => workup.refresh());
  workup.readRecord();
  return workup.element;
}

export class Workup {
  element = h("div");
  alert = alertBox();
  news = h("div.news", { role: "status" });
  record = h("div.from-record");
  /**
   * Forms by test, so that drawing the page again loses nothing typed.
   * @type {Map<string, FindingsForm>}
   */
  drafts = new Map();
  /** @type {Session["probabilities"]} */
  previousProbabilities = null;
  busy = false;

  /** @param {Session} session @param {Model} model @param {HTMLElement | string} flowchart */
  constructor(session, model, flowchart) {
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

  readRecord() {
    if (launchId() && this.editable) offerRecord(this, this.record);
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
      if (STALE.includes(error.code)) await this.catchUp();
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
      this.show(session);
    }, failure);
  }

  async catchUp() {
    const refused = "Your last change was not saved, since this work-up was changed elsewhere.";
    try {
      this.showNews(await this.fetch());
      this.alert.textContent = `${refused} Make it again if it still applies.`;
    } catch {
      closeDialog();
      this.alert.textContent = `${refused} Reload the page.`;
    }
    this.alert.scrollIntoView({ block: "nearest" });
  }

  async refresh() {
    // An open dialog must be judged against the revision that it was opened on.
    const idle = () => !this.busy && !document.querySelector("dialog[open]");
    const latest = idle() && (await this.fetch().catch(/** @returns {null} */ () => null));
    if (!latest || !idle() || latest.revision < this.session.revision) return;
    // Not by revision alone: withdrawing a model changes what a session shows at once.
    if (JSON.stringify(latest) === JSON.stringify(this.session)) return;
    const focused = document.activeElement;
    this.showNews(latest);
    if (focused instanceof HTMLElement && focused.isConnected) focused.focus();
  }

  /** @param {Session} session */
  showNews(session) {
    const words = changeWords(this.session, session, this.model);
    this.show(session);
    this.news.textContent = words;
  }

  /** @param {Session} session */
  show(session) {
    // A late reply must not disturb the page of the next patient.
    if (!this.element.isConnected) return;
    closeDialog();
    this.previousProbabilities = this.session.probabilities;
    this.session = session;
    this.draw();
    focusFirst(this.element, ".advice h2");
    const warnings = session.warnings.length
      ? `${counted(session.warnings.length, "warning")}.`
      : "";
    announce(
      `${session.closed ? stateOf(session)[1] : answerWords(session, this.model)}. ${warnings}`,
    );
  }

  draw() {
    const { session, model } = this;
    const advised = session.probabilities !== null && session.closed?.reason !== "cancelled";
    // These bear on the advice, and so stand above it, unless it is a red flag.
    const first = [identityPanel(this), this.editable && this.record];
    const left = [
      advicePanel(this),
      redFlags(session).length ? first : null,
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
      redFlags(session).length ? null : first,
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
      history,
      raiseButton(this),
      mayWrite() && closingButtons(this),
    );
  }
}
