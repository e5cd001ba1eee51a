// Who is signed in, and their roles. The service enforces roles, and the console only hides what
// would be refused.

import { get } from "./api.js";
import { credential, setKeyForUnsaved, signOut } from "./credential.js";
import { button, fill, h } from "./dom.js";
import { signOutWhenIdle } from "./idle.js";
import { unlock } from "./unsaved.js";

/** @type {Api["Identity"]} */
let identity = null;

export const mayWrite = () =>
  identity.roles.some((role) => role === "clinical" || role === "admin");

/** Loads who is signed in. The first call returns any unsaved values from their last sign-in. */
export async function loadIdentity() {
  if (identity) return null;
  const [caller, { idle_minutes: minutes }, { key }] = await Promise.all([
    get("/whoami"),
    get("/sign-in"),
    get("/sign-in/key"),
  ]);
  setKeyForUnsaved(key);
  // The page is about to reload, and nothing may be drawn meanwhile.
  if (signOutWhenIdle(minutes)) await new Promise(() => {});
  setIdentity(caller);
  return unlock(key);
}

/** @param {Api["Identity"]} caller */
function setIdentity(caller) {
  identity = caller;
  const role = mayWrite() ? caller.roles.join(", ") : "read only";
  const who = h(
    "span",
    h("b", caller.person ?? caller.name),
    h("small", `${caller.tenant} · ${role}`),
  );
  const parts = credential() ? [who, button("Sign out", signOut)] : h("span", "Local use");
  fill(document.getElementById("account"), parts);
}
