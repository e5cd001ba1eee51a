// Signs out a console that nobody is using. Only a person's input counts as use, and polling does not.

import { credential, endSignIn, leave, noteUse } from "./credential.js";
import { recall } from "./tab.js";
import { counted } from "./words.js";

const CHECK_MS = 5_000;
// How often activity is reported. The service allows for it: see _REPORTING_DELAY in
// console_tokens.py.
const REPORT_MS = 60_000;

/** @type {number} */
let minutes = null;
let reportedAt = 0;

/** @param {number} limit */
export function signOutWhenIdle(limit) {
  minutes = limit;
  return signOutIfIdle();
}

/** The time of last use survives a reload, so that reloading cannot revive an idle tab. */
function signOutIfIdle() {
  if (!credential() || !minutes || Date.now() - recall("user.active") < minutes * 60_000)
    return false;
  endSignIn(credential());
  leave(`You were signed out after ${counted(minutes, "minute")} without use.`);
  minutes = null;
  return true;
}

function used() {
  if (signOutIfIdle()) return;
  noteUse();
  if (!credential() || Date.now() - reportedAt < REPORT_MS) return;
  reportedAt = Date.now();
  const headers = { Authorization: `Bearer ${credential()}` };
  fetch("sign-in/renew", { method: "POST", headers }).catch(() => (reportedAt = 0));
}

/** @param {Document} page */
export function noticeActivity(page) {
  for (const kind of ["pointerdown", "keydown", "wheel", "input"])
    page.addEventListener(kind, used, { capture: true, passive: true });
}

noticeActivity(document);
setInterval(signOutIfIdle, CHECK_MS);
document.addEventListener("visibilitychange", signOutIfIdle);
