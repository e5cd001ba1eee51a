// Asks for a key or token, and keeps it for as long as the tab is open.

import { form, h, labelled, setError, submitButton } from "./dom.js";

const SLOT = "workup.credential";

export const credential = () => sessionStorage.getItem(SLOT);

export function signOut() {
  sessionStorage.removeItem(SLOT);
  restart();
}

export function restart() {
  history.replaceState(null, "", location.pathname);
  location.reload();
}

let asking = null;

/** Resolves once there is a credential to try in place of `refused`. */
export async function signIn(refused) {
  if (credential() && credential() !== refused) return;
  sessionStorage.removeItem(SLOT);
  asking ??= new Promise((resolve) => ask(Boolean(refused), resolve)).finally(
    () => (asking = null),
  );
  await asking;
}

function ask(again, done) {
  const input = h("input", { type: "password", autocomplete: "off" });
  const field = labelled("API key or token", input, "It is forgotten when you close this tab.");
  field.error.setAttribute("role", "alert");
  const submit = async () => {
    const secret = input.value.trim().replace(/^Bearer\s+/i, "");
    const { identity, refusal } = await check(secret);
    if (refusal) {
      setError(field, refusal);
      return input.select();
    }
    sessionStorage.setItem(SLOT, secret);
    const signedIn = new CustomEvent("signed-in", { detail: identity, cancelable: true });
    if (!dispatchEvent(signedIn)) return;
    dialog.close();
    done();
  };
  const reason = again
    ? "Your key or token is no longer accepted. Sign in again to carry on where you were."
    : "This service holds patient records. Your administrator can give you a key.";
  const dialog = h(
    "dialog.sign-in",
    {
      "aria-labelledby": "sign-in",
      oncancel: (event) => event.preventDefault(),
      // A browser lets a second Escape close it regardless.
      onclose: () => (credential() ? dialog.remove() : dialog.showModal()),
    },
    h("img", { src: "console/icon.svg", alt: "", width: 40, height: 40 }),
    h("h2", { id: "sign-in" }, "Sign in to workup"),
    h("p.note", reason),
    form(submit, field.element, h("div.actions", submitButton("Sign in"))),
  );
  document.body.append(dialog);
  dialog.showModal();
}

async function check(secret) {
  const wrong = { refusal: "That key or token was not accepted." };
  if (!/^[!-~]+$/.test(secret)) return wrong;
  try {
    const response = await fetch("whoami", { headers: { Authorization: `Bearer ${secret}` } });
    if (response.status === 401) return wrong;
    const reply = await response.json();
    return response.ok ? { identity: reply } : { refusal: reply.detail };
  } catch {
    return { refusal: "The service did not answer. Try again." };
  }
}
