// Shows the page that the address names. A patient's reference never goes in an address.

import { loadIdentity } from "./account.js";
import { landingAddress, loadBanner } from "./chart.js";
import { credential, followSignOut, launchId } from "./credential.js";
import { button, fill, h } from "./dom.js";
import { episodesPage } from "./episodes.js";
import { historyPage } from "./history.js";
import { modelsPage } from "./models.js";
import { monitoringPage } from "./monitoring.js";
import { arrive } from "./provider.js";
import { reportPage } from "./report.js";
import { sessionPage } from "./session.js";
import { signIn } from "./sign-in.js";
import { startPage } from "./start.js";
import { putBack } from "./unsaved.js";

// Titles are fixed, since a browser keeps them in its history.
/** @type {[RegExp, string, string, (visit: Visit) => Content | Promise<Content>][]} */
const PAGES = [
  [/^\/?$/, "start", "New work-up", startPage],
  [/^\/episodes$/, "episodes", "Episodes", episodesPage],
  [/^\/episodes\/([^/]+)$/, "episodes", "Work-up", sessionPage],
  [/^\/episodes\/([^/]+)\/history$/, "episodes", "History", historyPage],
  [/^\/models$/, "models", "Models", modelsPage],
  [/^\/models\/([^/]+)\/report$/, "models", "Report", reportPage],
  [/^\/models\/([^/]+)\/monitoring$/, "models", "Monitoring", monitoringPage],
  [/^/, null, "Not found", () => errorPage("There is no such page", "Check the address.")],
];

const main = document.querySelector("main");
let visit = new AbortController();
/** @type {import("./unsaved.js").Unsaved} */
let unsaved = null;

async function show() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [path, search] = location.hash.slice(1).split("?");
  const [pattern, section, title, page] = PAGES.find(([each]) => each.test(path));
  document.title = `${title} · workup`;
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.getAttribute("data-section") === section ? "page" : null;
  }
  // Clear the page at once, so that the previous patient is not shown under the next one's URL.
  fill(main, h("p.loading", "Loading…"));
  fill(document.getElementById("announcer"));
  let content;
  try {
    if (launchId() && !credential()) await signIn();
    unsaved ??= await loadIdentity();
    if (unsaved?.page && !location.hash) return location.replace(unsaved.page);
    await loadBanner();
    if (launchId() && !location.hash) return location.replace(await landingAddress());
    const name = decodeURIComponent(path.match(pattern)[1] ?? "");
    content = await page({ name, parameters: new URLSearchParams(search), signal });
  } catch (error) {
    content = errorPage("This page could not be shown", error.message, button("Try again", show));
  }
  if (signal.aborted) return;
  fill(main, content);
  scrollTo(0, 0);
  toContent();
  if (unsaved?.page === location.hash) putBack(unsaved.entries, signal);
  unsaved = null;
}

/** @param {string} title @param {string} why @param {Content} [action] */
const errorPage = (title, why, action) =>
  h("div.card.error-page", h("h1", { tabindex: -1 }, title), h("p", why), action);

const toContent = () => main.querySelector("h1")?.focus();

// Ignore the second half of a double click. By then the page may have been redrawn, with another
// test's button under the pointer.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button")))
      return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
addEventListener(
  "keydown",
  (event) => event.repeat && event.key === "Enter" && event.preventDefault(),
);

document.getElementById("skip").addEventListener("click", toContent);
await arrive();
await followSignOut();
addEventListener("hashchange", show);
addEventListener("outdated", show);
show();
