// Keeps a page fresh: results, orders and withdrawals also come from elsewhere.

// Chosen by hand: prompt enough for a result, and each look leaves a row in the audit trail.
const POLL_MS = 15_000;

/**
 * Calls `refresh` now and then, and on returning to the tab, until `signal` ends the page.
 * @param {AbortSignal} signal @param {() => unknown} refresh
 */
export function keepFresh(signal, refresh) {
  if (signal.aborted) return;
  const look = () => document.hidden || refresh();
  const timer = setInterval(look, POLL_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener("visibilitychange", look, { signal });
}

/**
 * Has the whole page drawn again once `load` gives something other than what is `shown`.
 * @param {AbortSignal} signal @param {unknown} shown @param {() => Promise<unknown>} load
 */
export function redrawOnChange(signal, shown, load) {
  keepFresh(signal, async () => {
    const latest = await load().catch(() => shown);
    if (!signal.aborted && JSON.stringify(latest) !== JSON.stringify(shown))
      dispatchEvent(new Event("outdated"));
  });
}
