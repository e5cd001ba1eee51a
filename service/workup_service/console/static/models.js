// The models in service, and the heading that a model's pages share.

import { at, get } from "./api.js";
import { launchId } from "./credential.js";
import { card, factList, h, pageHead } from "./dom.js";
import { badge, intendedUse } from "./parts.js";
import { redrawOnChange } from "./polling.js";
import { list, money, when } from "./words.js";

/** @type {Record<Api["Release"]["state"], Badge>} */
const STATES = {
  in_service: ["open", "In service"],
  earlier: ["closed", "Replaced"],
  rolled_back: ["closed", "Rolled back"],
  retired: ["closed", "Retired"],
  withdrawn: ["caution", "Withdrawn"],
};

// A launch from a chart may not read monitoring, whose figures come from other patients.
const pages = () => [["report", "Report"], ...(launchId() ? [] : [["monitoring", "Monitoring"]])];

/** @param {Visit} visit */
export async function modelsPage({ signal }) {
  const { models } = await get("/models");
  redrawOnChange(signal, models, async () => (await get("/models")).models);
  const note = models.length ? "Those with which a work-up can begin." : "No model is in service.";
  return [pageHead("Models", h("p.note", note)), h("div.stack", models.map(summary))];
}

/** @param {Api["ModelSummary"]} model */
function summary(model) {
  /** @param {string[]} page */
  const link = ([page, text]) =>
    h(
      "a.button",
      { href: at`#/models/${model.name}/${page}`, "aria-label": `${text} of ${model.name}` },
      text,
    );
  return card(
    model.title ?? model.name,
    h("p", intendedUse(model)),
    factList([
      ["Name", model.name],
      ["Version", h("code", model.version)],
      ["Error prices", list(model.error_prices.map((price) => money(price, model.currency)))],
    ]),
    h("div.actions", pages().map(link)),
  );
}

/**
 * The heading of a model's pages: its version's state, and the ways to other pages and versions.
 * @param {Model} model
 * @param {string} current
 * @param {AbortSignal} signal
 * @param {Content} [actions]
 */
export async function modelHead(model, current, signal, actions) {
  const releases = async () =>
    (await get("/models/{name}/versions", { name: model.name })).versions;
  const versions = await releases();
  const { state, withdrawn_reason: reason } = versions.find(
    ({ version }) => version === model.version,
  );
  redrawOnChange(signal, versions, releases);
  /** @param {string} page @param {string} version */
  const address = (page, version) => at`#/models/${model.name}/${page}?version=${version}`;
  /** @param {string[]} page */
  const tab = ([page, text]) =>
    h(
      "a",
      { href: address(page, model.version), "aria-current": page === current && "page" },
      text,
    );
  const note = h("p.note", "Version ", h("code", model.version), " ", badge(...STATES[state]));
  const others = versions.map((each) => [
    address(current, each.version),
    `${when(each.deployed_at)} · ${each.version.slice(0, 6)} · ${STATES[each.state][1]}`,
    each.version === model.version,
  ]);
  return [
    pageHead(model.title, note, actions),
    state === "withdrawn" &&
      h(
        "ul.warnings.withdrawn",
        h("li", `This version was withdrawn. Do not rely on it. Reason: ${reason}`),
      ),
    h("nav.tabs", { "aria-label": "Model" }, pages().map(tab)),
    others.length > 1 && switcher("Version", others),
  ];
}

/**
 * A row of links. Each of `choices` is [address, text, whether it is the current page].
 * @param {string} label @param {(string | boolean)[][]} choices
 */
export const switcher = (label, choices) =>
  h(
    "nav.switcher",
    { "aria-label": label },
    h("span.note", label),
    choices.map(([href, text, current]) =>
      h("a", { href, "aria-current": current && "true" }, text),
    ),
  );
