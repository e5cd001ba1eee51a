// The key or token with which this tab calls the service, and signing out.

import { forget, recall, remember } from "./tab.js";
import { lockAway } from "./unsaved.js";

// All tabs share these two storage keys. SIGNED_OUT changes at each sign-out. LAST_USE is when
// someone who signed in through the provider last used a tab that is still open.
const SIGNED_OUT = "workup.signed-out";
const LAST_USE = "workup.last-use";
// Chosen by hand: time enough to follow a link to a new tab.
const SAME_PERSON_MS = 60_000;

// The launch's id is in its URL. Frames of one tab share their storage, so without the id a frame
// in one patient's chart could reload with the sign-in for another patient.
export const launchId = () => new URLSearchParams(location.search).get("chart");

/**
 * `key` encrypts unsaved values, and `signedOut` marks the last sign-out before this sign-in.
 * @type {{secret?: string, launch?: string, signedOut?: string, byProvider?: boolean, key?: number[]}}
 */
let held = recall("credential")?.launch === launchId() ? recall("credential") : {};

export const credential = () => held.secret;

/** @param {string} secret */
export function setCredential(secret, byProvider = false) {
  held = { secret, launch: launchId(), signedOut: localStorage.getItem(SIGNED_OUT), byProvider };
  remember("credential", held);
  forget("user.");
  noteUse();
}

/** @param {number[]} key */
export function setKeyForUnsaved(key) {
  held.key = key;
  if (isStored()) remember("credential", held);
}

/** False once a later launch, in another frame of this tab, has taken this one's place. */
const isStored = () => Boolean(held.secret) && recall("credential")?.secret === held.secret;

/** Whether the page may be showing something that the service gave to a user. */
export const wasAdmitted = () => Boolean(held.secret || held.key);

export function noteUse() {
  remember("user.active", Date.now());
  if (held.byProvider) localStorage.setItem(LAST_USE, String(Date.now()));
}

/** Only if another tab is in use can the provider's remembered login be trusted as this user's. */
export const isUsedInAnotherTab = () =>
  Date.now() - Number(localStorage.getItem(LAST_USE)) < SAME_PERSON_MS;

export const forgetUse = () => localStorage.removeItem(LAST_USE);

export function dropCredential() {
  if (isStored()) {
    forget("credential");
    forget("user.");
  }
  if (held.byProvider) forgetUse();
  held = {};
}

/**
 * Tell the service that a sign-in is over. If it cannot be told, the sign-in expires unused.
 * @param {string} ended
 */
export function endSignIn(ended) {
  const headers = { Authorization: `Bearer ${ended}` };
  if (ended) fetch("sign-in/end", { method: "POST", headers, keepalive: true }).catch(() => {});
}

/** Ends the sign-in of every tab in this browser. */
export function signOut() {
  localStorage.setItem(SIGNED_OUT, String(Math.random()));
  forgetUse();
  endSignIn(credential());
  leave();
}

/**
 * Empties the page for whoever comes next, and shows them `why`. It never resolves, so that a
 * caller that awaits it draws nothing more.
 * @param {string} [why]
 */
export async function leave(why) {
  if (!document.body.hidden) {
    document.body.hidden = true;
    const { key } = held;
    dropCredential();
    if (why) remember("notice", why);
    // A page that is served without TLS cannot encrypt, and then keeps nothing.
    if (why && key && crypto.subtle) await lockAway(key).catch(reportError);
    history.replaceState(null, "", location.pathname + location.search);
    location.reload();
  }
  await new Promise(() => {});
}

/** Signs out if another tab has. Also called on load, since a sleeping tab misses events. */
export async function followSignOut() {
  if (!credential() || held.signedOut === localStorage.getItem(SIGNED_OUT)) return;
  endSignIn(credential());
  await leave("You were signed out in another tab.");
}

addEventListener("storage", followSignOut);
document.addEventListener("visibilitychange", followSignOut);
addEventListener("pagehide", () => held.byProvider && forgetUse());

// Back can bring a whole page out of the browser's cache, as it was before a sign-out.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  document.body.hidden = true;
  location.reload();
});
