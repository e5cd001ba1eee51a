// A model's report, to read, print or download.

import { getText } from "./api.js";
import { alertBox, button, h } from "./dom.js";
import { noticeActivity } from "./idle.js";
import { loadModel } from "./model.js";
import { modelHead, switcher } from "./models.js";

/** @param {Visit} visit */
export async function reportPage({ name, parameters, signal }) {
  const model = await loadModel(name, parameters.get("version"));
  const price = Number(parameters.get("error_price") ?? model.detail.default_error_price);
  const [alert, forPrint] = [alertBox(), h("div.print-only")];
  const frame = h("iframe.report", {
    title: "Report and model card",
    sandbox: "allow-same-origin allow-modals",
    onload() {
      copyForPrint(frame.contentDocument, forPrint);
      noticeActivity(frame.contentDocument);
    },
  });

  // Fetched and then framed, since a frame's own request could not carry the credential.
  async function fetchReport() {
    const page = await getText("/models/{name}/report", {
      name,
      version: model.version,
      error_price: price,
    });
    const address = URL.createObjectURL(new Blob([page], { type: "text/html" }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
    return address;
  }

  // Fetched afresh, since the version may have been withdrawn while this page was open.
  async function download() {
    alert.textContent = "";
    try {
      h("a", {
        href: await fetchReport(),
        download: `${name}-${model.version.slice(0, 8)}-${price}-report.html`,
      }).click();
    } catch (error) {
      alert.textContent = error.message;
    }
  }

  frame.src = await fetchReport();
  const prices = model.detail.error_prices.map((each) => [
    model.reportLink(each),
    model.money(each),
    each === price,
  ]);
  const actions = [
    button("Print", () => frame.contentWindow.print()),
    button("Download", download),
  ];
  return [
    h(
      "div.screen-only",
      await modelHead(model, "report", signal, actions),
      alert,
      switcher("Error price", prices),
      frame,
    ),
    forPrint,
  ];
}

/**
 * Copies the report into the page for printing, as browsers print only a frame's visible part.
 * @param {Document} report @param {HTMLElement} host
 */
function copyForPrint(report, host) {
  const rules = [...report.styleSheets].flatMap((sheet) => [...sheet.cssRules]);
  const styles = new CSSStyleSheet();
  styles.replaceSync(rules.map((rule) => rule.cssText.replaceAll(":root", ":host")).join("\n"));
  const root = host.shadowRoot ?? host.attachShadow({ mode: "open" });
  root.adoptedStyleSheets = [styles];
  root.replaceChildren(document.importNode(report.body, true));
}
