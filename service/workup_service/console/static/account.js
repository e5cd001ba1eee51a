// Who is signed in, and what they may do. The service enforces it; this only spares them refusals.

import { get } from "./api.js";
import { credential, restart, signOut } from "./credential.js";
import { button, fill, h } from "./dom.js";
import { signOutWhenIdle } from "./idle.js";

/** @type {Api["Identity"]} */
let identity = null;

export const mayWrite = () =>
  identity.roles.some((role) => role === "clinical" || role === "admin");

export async function loadIdentity() {
  if (identity) return;
  const [caller, { idle_minutes: minutes }] = await Promise.all([get("/whoami"), get("/sign-in")]);
  // The page is about to reload, and nothing may be drawn meanwhile.
  if (signOutWhenIdle(minutes)) await new Promise(() => {});
  setIdentity(caller);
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
  const parts = credential() ? [who, button("Sign out", () => signOut())] : h("span", "Local use");
  fill(document.getElementById("account"), parts);
}

addEventListener("signed-in", (event) => {
  if (!identity || identity.tenant === event.detail.tenant) return setIdentity(event.detail);
  // Neither the page nor a request that is waiting may pass from one tenant to another.
  event.preventDefault();
  restart();
});
