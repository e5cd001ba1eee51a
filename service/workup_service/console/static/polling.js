// Keeps a page fresh: results, orders and withdrawals also come from elsewhere.

import { showStale } from "./notices.js";
import { clockTime } from "./words.js";

// Chosen by hand: soon enough for a result, but not more often, as each poll is audited.
export const POLL_MS = 15_000;

/**
 * Calls `refresh` at intervals, and on returning to the tab, until `signal` aborts. While
 * refreshing fails, the page shows since when it has been out of date.
 * @param {AbortSignal} signal @param {() => Promise<unknown>} refresh
 */
export function keepFresh(signal, refresh) {
  if (signal.aborted) return;
  let [freshAt, looking] = [new Date(), false];
  async function look() {
    if (document.hidden || looking) return;
    looking = true;
    let words = "";
    try {
      await refresh();
      freshAt = new Date();
    } catch (error) {
      const cause = error.code === "no_answer" ? "The service does not answer." : error.message;
      words = `This page is out of date: nothing since ${clockTime(freshAt.toISOString())} is shown. ${cause}`;
    }
    looking = false;
    if (!signal.aborted) showStale(words);
  }
  const timer = setInterval(look, POLL_MS);
  signal.addEventListener("abort", () => {
    clearInterval(timer);
    showStale("");
  });
  document.addEventListener("visibilitychange", look, { signal });
}

/**
 * Redraws the whole page when `load` returns something different from `shown`.
 * @param {AbortSignal} signal @param {unknown} shown @param {() => Promise<unknown>} load
 */
export function redrawOnChange(signal, shown, load) {
  keepFresh(signal, async () => {
    const latest = await load();
    if (!signal.aborted && JSON.stringify(latest) !== JSON.stringify(shown))
      dispatchEvent(new Event("outdated"));
  });
}
