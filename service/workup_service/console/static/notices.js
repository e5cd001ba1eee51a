// What must be seen even while a dialog covers the page: a red flag, a new result, a stale page.

import { dialogNotices, dialogOnShow, fill, h } from "./dom.js";

const flags = h("div", { role: "alert" });
const news = h("div.news", { role: "status" });
const stale = h("div.stale", { role: "alert" });
fill(dialogNotices, stale, flags, news);

/** @param {string} words */
export function showStale(words) {
  // Write only changed text, or a screen reader would repeat it at every refresh.
  for (const place of [document.getElementById("stale"), stale])
    if (place.textContent !== words) place.textContent = words;
}

/** @param {string[]} messages */
export function showFlagsInDialogs(messages) {
  fill(
    flags,
    messages.map((message) => h("p.flag-banner", h("b", "Red flag. "), message)),
  );
}

/** @param {string} words */
export function showNewsInDialog(words) {
  const dialog = dialogOnShow();
  if (!dialog?.open) return;
  news.textContent = words;
  dialog.scrollTo(0, 0);
  dialog.addEventListener("close", () => fill(news));
}
