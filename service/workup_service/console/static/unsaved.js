// Keeps the page and its typed values over the end of a sign-in. They are encrypted with a key that
// the service gives only to the same person, so the next user of the computer gets neither.

import { h } from "./dom.js";
import { forget, recall, remember } from "./tab.js";

// Chosen by hand: parts of a page, such as the record's results, are drawn a moment after the rest.
const PATIENCE_MS = 3_000;
const LOOK_MS = 100;

/**
 * A control's place on the page, its label, its value, and that value in words.
 * @typedef {{place: string, label: string, value: string | boolean, words: string}} Entry
 * @typedef {{page: string, entries: Entry[]}} Unsaved
 */

/** @param {number[]} key */
const cipherKey = (key) =>
  crypto.subtle.importKey("raw", new Uint8Array(key), "AES-GCM", false, ["encrypt", "decrypt"]);

/** @param {number[]} key */
export async function lockAway(key) {
  /** @type {Unsaved} */
  const unsaved = { page: location.hash, entries: controls().filter(isChanged).map(entryOf) };
  const iv = crypto.getRandomValues(new Uint8Array(12));
  const text = new TextEncoder().encode(JSON.stringify(unsaved));
  const locked = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await cipherKey(key), text);
  remember("unsaved", { iv: [...iv], locked: [...new Uint8Array(locked)] });
}

/**
 * Decrypts the values saved in this tab. Null if there are none, or they are someone else's.
 * @param {number[]} key @returns {Promise<Unsaved>}
 */
export async function unlock(key) {
  const kept = recall("unsaved");
  if (!kept) return null;
  try {
    const cipher = { name: "AES-GCM", iv: new Uint8Array(kept.iv) };
    const locked = new Uint8Array(kept.locked);
    const text = await crypto.subtle.decrypt(cipher, await cipherKey(key), locked);
    forget("unsaved");
    return JSON.parse(new TextDecoder().decode(text));
  } catch {
    return null;
  }
}

/**
 * Types the entries in again, and lists those whose field is no longer on the page.
 * @param {Entry[]} entries @param {AbortSignal} signal
 */
export async function putBack(entries, signal) {
  if (!entries.length) return;
  const words = "Your sign-in had ended. What you had entered is back, and is not saved yet.";
  const [main, back] = [document.querySelector("main"), h("p", words)];
  main.prepend(h("div.news", { role: "status" }, back));
  const notice = back.parentElement;
  main.addEventListener("submit", () => back.remove(), { signal });
  let waiting = entries;
  for (let waited = 0; waiting.length && waited < PATIENCE_MS; waited += LOOK_MS) {
    if (signal.aborted) return;
    waiting = waiting.filter((entry) => !enter(entry));
    await new Promise((done) => setTimeout(done, LOOK_MS));
  }
  const lines = waiting.map((entry) => h("li", entry.words));
  if (lines.length) notice.append("Enter these again, if they still apply:", h("ul", lines));
}

/** @returns {Control[]} */
const controls = () => [...document.querySelector("main").querySelectorAll(SELECTOR)];
const SELECTOR = /** @type {"input"} */ ("input, select, textarea");

/** @param {Control} control @returns {control is HTMLInputElement & {type: "radio" | "checkbox"}} */
const isTick = (control) => control.type === "radio" || control.type === "checkbox";

/** @param {Control} control */
function isChanged(control) {
  if (control instanceof HTMLSelectElement) {
    const initial = [...control.options].findIndex((option) => option.defaultSelected);
    return control.selectedIndex > -1 && control.selectedIndex !== Math.max(initial, 0);
  }
  if (!isTick(control)) return control.value !== control.defaultValue;
  const { checked, defaultChecked, type } = control;
  return checked !== defaultChecked && (checked || type === "checkbox");
}

/** @param {Control} control @returns {Entry} */
function entryOf(control) {
  const heading = control.closest("dialog, section")?.querySelector("h2")?.textContent;
  const group = control.closest("fieldset, [role=group]");
  const groupName = group?.querySelector(":scope > legend")?.textContent ?? group?.ariaLabel;
  const name = control.ariaLabel ?? control.labels[0]?.textContent;
  const label = [groupName, name].filter(Boolean).join(": ");
  if (isTick(control)) {
    const words = control.checked ? label : `${label} (not ticked)`;
    return { place: heading, label, value: control.checked, words };
  }
  const shown = control instanceof HTMLSelectElement && control.selectedOptions[0]?.textContent;
  const words = `${label}: ${shown || control.value}`;
  return { place: heading, label, value: control.value, words };
}

/**
 * Restores one value, but only if exactly one control has its label. Returns false otherwise.
 * @param {Entry} entry
 */
function enter({ place, label, value }) {
  const [control, ...others] = controls().filter((each) => {
    const found = entryOf(each);
    return found.place === place && found.label === label;
  });
  if (!control || others.length) return false;
  if (isTick(control)) control.checked = Boolean(value);
  else control.value = String(value);
  for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind, { bubbles: true }));
  return isTick(control) || control.value === value;
}
