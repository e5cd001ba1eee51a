// The key or token with which this tab calls the service, and the end of it.

import { forget, recall, remember } from "./tab.js";

// A launch's address names it. Frames of one tab share their storage, so without that a frame in
// one patient's chart could reload with the sign-in of another's.
export const launchId = () => new URLSearchParams(location.search).get("chart");

const stored = recall("credential");
let secret = stored?.launch === launchId() ? stored.secret : null;

export const credential = () => secret;

/** @param {string} text */
export function setCredential(text) {
  secret = text;
  remember("credential", { secret, launch: launchId() });
  forget("user.");
  remember("user.active", Date.now());
}

/** Forget a credential that the service refused, but not a later launch's in its place. */
export function dropCredential() {
  if (recall("credential")?.secret === secret) forget("credential");
  secret = null;
}

/**
 * Tell the service that a sign-in is over. If it cannot be told, the sign-in expires unused.
 * @param {string} ended
 */
export function endSignIn(ended) {
  const headers = { Authorization: `Bearer ${ended}` };
  if (ended) fetch("sign-in/end", { method: "POST", headers, keepalive: true }).catch(() => {});
}

/**
 * `why` is shown to the next person.
 * @param {string} [why]
 */
export function signOut(why) {
  endSignIn(secret);
  dropCredential();
  forget("user.");
  if (why) remember("notice", why);
  // The provider may still know the last user, and must ask who is there.
  if (launchId() === null) localStorage.setItem("workup.signed-out", "yes");
  restart();
}

export const isRestarting = () => document.body.hidden;

export function restart() {
  document.body.hidden = true;
  history.replaceState(null, "", location.pathname + location.search);
  location.reload();
}

// Back can bring a whole page out of the browser's cache, as it was before a sign-out.
addEventListener("pageshow", (event) => {
  if (!event.persisted) return;
  document.body.hidden = true;
  location.reload();
});
