// One patient's work-up. This holds the session and sends changes; the panels only draw it.

import { mayWrite } from "./account.js";
import { advicePanel } from "./advice.js";
import { at, get, post } from "./api.js";
import { closingButtons } from "./closing.js";
import { alertBox, announce, factList, fill, h, pageHead } from "./dom.js";
import { loadModel } from "./model.js";
import { otherTestsPanel } from "./other-tests.js";
import { intendedUse, stateBadge } from "./parts.js";
import { loadFlowchart, pathwayPanel } from "./pathway.js";
import { probabilityPanel } from "./probabilities.js";
import { resultsPanel } from "./results.js";
import { answerWords, counted, patientName, stateOf } from "./words.js";

const POLL_MS = 15_000;
const CHANGED = "This work-up was changed elsewhere, and is now shown as it stands.";
const STALE = ["revision_mismatch", "session_closed"];

export async function sessionPage({ name: id, signal }) {
  const session = await get(at`sessions/${id}`);
  const model = await loadModel(session.model.name, session.model.version);
  const flowchart = await loadFlowchart(model, session.error_price);
  const workup = new Workup(session, model, flowchart);
  workup.watch(signal);
  return workup.element;
}

class Workup {
  element = h("div");
  notice = alertBox();
  // Forms by test, so that drawing the page again loses nothing typed.
  drafts = new Map();
  previousProbabilities = null;
  busy = false;

  constructor(session, model, flowchart) {
    Object.assign(this, { session, model, flowchart, path: at`sessions/${session.id}` });
    this.draw();
  }

  get editable() {
    return mayWrite() && !this.session.closed;
  }

  /** Send one change. A refusal goes to its field in `fields` if it has one, or else to `alert`. */
  async send(verb, body, { alert = this.notice, fields, saved } = {}) {
    if (this.busy) return;
    this.busy = true;
    this.element.classList.add("busy");
    alert.textContent = this.notice.textContent = "";
    try {
      const session = await post(`${this.path}/${verb}`, body, this.session.revision);
      saved?.();
      this.show(session);
    } catch (error) {
      if (STALE.includes(error.code)) await this.catchUp();
      else if (!fields?.showProblem(error)) alert.textContent = error.message;
    } finally {
      this.busy = false;
      this.element.classList.remove("busy");
    }
  }

  async catchUp() {
    const refused = "Your last change was not saved.";
    try {
      this.show(await get(this.path));
      this.notice.textContent = `${CHANGED} ${refused} Make it again if it still applies.`;
    } catch {
      document.querySelector("main dialog")?.close();
      this.notice.textContent = `${refused} This work-up was changed elsewhere: reload the page.`;
    }
    this.notice.scrollIntoView({ block: "nearest" });
  }

  /** Results also arrive from the laboratory and from other tabs. */
  watch(signal) {
    const timer = setInterval(() => this.session.pending.length && this.refresh(), POLL_MS);
    signal.addEventListener("abort", () => clearInterval(timer));
    document.addEventListener("visibilitychange", () => this.refresh(), { signal });
  }

  async refresh() {
    // An open dialog must be judged against the revision that it was opened on.
    const idle = () => !this.busy && !document.hidden && !document.querySelector("dialog[open]");
    const latest = idle() && (await get(this.path).catch(() => null));
    if (!latest || !idle() || latest.revision < this.session.revision) return;
    if (latest.revision === this.session.revision && latest.status === this.session.status) return;
    const focused = document.activeElement;
    this.show(latest);
    if (focused.isConnected) focused.focus();
    this.notice.textContent = CHANGED;
  }

  show(session) {
    // A late reply must not disturb the page of the next patient.
    if (!this.element.isConnected) return;
    document.querySelector("main dialog")?.close();
    this.previousProbabilities = this.session.probabilities;
    this.session = session;
    this.draw();
    this.element.querySelector(".advice h2").focus();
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
    const left = [
      advicePanel(this),
      resultsPanel(this),
      advised && this.editable && otherTestsPanel(this),
    ];
    const right = advised && [probabilityPanel(this), pathwayPanel(this)];
    fill(
      this.element,
      this.head(),
      h("p.use", intendedUse(model)),
      this.notice,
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
      ...session.identifiers.map(({ system, value }) => [system, value]),
    ]);
    const history = h("a.button", { href: at`#/episodes/${session.id}/history` }, "History");
    return pageHead(patientName(session), facts, history, mayWrite() && closingButtons(this));
  }
}
