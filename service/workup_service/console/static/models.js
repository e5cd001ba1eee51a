// The models in service, and each one's report.

import { at, get, getText } from "./api.js";
import { button, card, factList, h, pageHead } from "./dom.js";
import { loadModel } from "./model.js";
import { badge, intendedUse } from "./parts.js";
import { list, money } from "./words.js";

export async function modelsPage() {
  const { models } = await get("models");
  const note = models.length ? "Those with which a work-up can begin." : "No model is in service.";
  return [pageHead("Models", h("p.note", note)), h("div.stack", models.map(summary))];
}

function summary(model) {
  const link = (page, text) =>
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
    h("div.actions", link("report", "Report"), link("monitoring", "Monitoring")),
  );
}

/** The heading of a model's pages, with the tabs between them. */
export function modelHead(model, current, ...actions) {
  const tab = (page, text) =>
    h(
      "a",
      {
        href: at`#/models/${model.name}/${page}?version=${model.version}`,
        "aria-current": page === current && "page",
      },
      text,
    );
  const note = h(
    "p.note",
    "Version ",
    h("code", model.version),
    " ",
    model.withdrawn && badge("caution", "Withdrawn"),
  );
  return [
    pageHead(model.title, note, actions),
    h(
      "nav.tabs",
      { "aria-label": "Model" },
      tab("report", "Report"),
      tab("monitoring", "Monitoring"),
    ),
  ];
}

/** Links of which one is current. `choices` are [address, text, whether it is]. */
export const switcher = (label, choices) =>
  h(
    "nav.switcher",
    { "aria-label": label },
    h("span.note", label),
    choices.map(([href, text, current]) =>
      h("a", { href, "aria-current": current && "true" }, text),
    ),
  );

export async function reportPage({ name, parameters, signal }) {
  const model = await loadModel(name, parameters.get("version"));
  const price = Number(parameters.get("error_price") ?? model.default_error_price);
  // Fetched and then framed, since a frame's own request could not carry the credential.
  const page = await getText(at`models/${name}/report`, {
    version: model.version,
    error_price: price,
  });
  const address = URL.createObjectURL(new Blob([page], { type: "text/html" }));
  signal.addEventListener("abort", () => URL.revokeObjectURL(address));
  const frame = h("iframe.report", {
    title: "Report and model card",
    sandbox: "allow-same-origin allow-modals",
    src: address,
  });
  const download = h("a.button", { href: address, download: `${name}-report.html` }, "Download");
  const prices = model.error_prices.map((each) => [
    model.reportLink(each),
    model.money(each),
    each === price,
  ]);
  return [
    modelHead(
      model,
      "report",
      button("Print", () => frame.contentWindow.print()),
      download,
    ),
    switcher("Error price", prices),
    frame,
  ];
}
